"""What every browser is shown: the scene, the panel, and a pulse that proves them fresh."""

import contextlib
import html
import io
import time
from collections.abc import Callable
from typing import Any

import viser

from surefoot.report.viewer.panel import encodable, panel
from surefoot.report.viewer.serving import USUAL_PORT, require_address, serving_own_page
from surefoot.report.viewer.stage import Stage
from surefoot.trials.header import Header
from surefoot.trials.tables import Table

_PULSE_PERIOD = 0.25  # s


class _UnsharedServer(viser.ViserServer):
    def request_share_url(self, *_: Any, **__: Any) -> None:
        """Any page could ask viser to publish it through a relay on the internet."""


class Window:
    """One scene and one panel, which every browser that connects shares."""

    def __init__(self, host: str, port: int | None) -> None:
        """With no `port`, it takes the first free one from `USUAL_PORT`."""
        require_address(host, port or 0)
        self.seek: Callable[[float], None] = lambda _: None  # called on the server's thread
        no_banner = contextlib.redirect_stdout(io.StringIO())
        with no_banner, serving_own_page(host, lambda to: self.seek(to)):
            self.server = _UnsharedServer(
                host, USUAL_PORT if port is None else port, "Surefoot", False
            )
        self.port = self.server.get_port()
        self.gui = gui = self.server.gui
        gui.configure_theme(control_width="large", show_logo=False, show_share_button=False)
        gui.main_panel.dock_right()
        self.stage = Stage(self.server)
        self._header: Header | None = None
        self._title, self._pulsed = "Surefoot", 0.0
        self._pulse = gui.add_html("", order=3e6)
        self.panel = gui.add_html("", order=1e6)  # below any controls
        self._follow = gui.add_checkbox("Follow the robot", True, order=0.9e6)

    @property
    def watched(self) -> bool:
        # `get_clients` leaves out a page until it has drawn its scene.
        return bool(self.server._websock_server._live_connections)

    def begin(self, header: Header, name: str = "") -> None:
        """`name` is the log's. With none, the run is live."""
        self._header = header
        self._title = f"{name or f'Live: {header.policy_name}'} \N{MIDDLE DOT} Surefoot"
        self.stage.begin(header)

    def show(self, recent: Table | None, notice: str = "", is_old: bool = False) -> None:
        """The arguments are as for `panel`."""
        with self.server.atomic():
            if recent is not None and len(recent):
                self.stage.show(recent)
            self.panel.content = panel(self._header, recent, notice, is_old)
        self.server.flush()

    def keep_up(self) -> None:
        """Call it for each frame, also when there is nothing new to show."""
        self.stage.follow(self._follow.value)
        if (now := time.monotonic()) >= self._pulsed + _PULSE_PERIOD:
            self._pulsed, title = now, html.escape(encodable(self._title))
            self._pulse.content = (
                f'<i id="pulse" data-sent="{1e3 * now:.0f}" data-title="{title}"></i>'
            )

    def close(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            self.server.stop()
