"""The page that a browser gets, and its server."""

import contextlib
import io
import socket
from typing import Any

import viser

from surefoot.errors import InputError
from surefoot.report.viewer.admission import admitting_only_own_page
from surefoot.report.viewer.panel import STYLE, panel
from surefoot.report.viewer.stage import Stage
from surefoot.trials.header import Header
from surefoot.trials.tables import Table

USUAL_PORT = 8080


class _Server(viser.ViserServer):
    def request_share_url(self, *_: Any, **__: Any) -> None:
        """Any page could ask viser to publish it through a relay on the internet."""


class Window:
    """One scene and one panel, which every browser that connects shares."""

    def __init__(self, host: str, port: int | None) -> None:
        """With no `port`, it takes the first free one from `USUAL_PORT`."""
        _require_address(host, port or 0)
        no_banner = contextlib.redirect_stdout(io.StringIO())
        with no_banner, admitting_only_own_page(host):
            self.server = _Server(host, USUAL_PORT if port is None else port, "Surefoot", False)
        self.port = self.server.get_port()
        self.gui = gui = self.server.gui
        gui.configure_theme(control_width="large", show_logo=False, show_share_button=False)
        gui.main_panel.dock_right()
        self.stage = Stage(self.server)
        self._header: Header | None = None
        gui.add_html(STYLE, order=3e6)
        self.panel = gui.add_html("", order=1e6)  # below any controls
        self._follow = gui.add_checkbox("Follow the robot", True, order=2e6)

    @property
    def watched(self) -> bool:
        # `get_clients` leaves out a page until it has drawn its scene.
        return bool(self.server._websock_server._live_connections)

    def begin(self, header: Header) -> None:
        self._header = header
        self.stage.begin(header)

    def show(self, recent: Table | None, notice: str = "") -> None:
        """`recent` is as for `panel`."""
        with self.server.atomic():
            if recent is not None and len(recent):
                self.stage.show(recent, self._follow.value)
            self.panel.content = panel(self._header, recent, notice)
        self.server.flush()

    def close(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            self.server.stop()


def _require_address(host: str, port: int) -> None:
    """viser would take another port in silence, and wait for ever on a host that is not ours."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except (OSError, UnicodeError, TypeError) as error:
        raise InputError(
            f"cannot serve on {host}, port {port or USUAL_PORT}: {error}. --host takes an address "
            "of this computer, and --port a free port."
        ) from None
