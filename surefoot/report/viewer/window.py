"""The page that a browser gets, and its server."""

import contextlib
import io
import ipaddress
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from typing import Any

import viser
from websockets.asyncio import server
from websockets.http11 import Request, Response

from surefoot.errors import InputError
from surefoot.report.viewer.panel import STYLE, panel
from surefoot.report.viewer.stage import Stage
from surefoot.trials.header import Header
from surefoot.trials.tables import Table

USUAL_PORT = 8080

Respond = Callable[[server.ServerConnection, Request], Response | None]

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?", re.ASCII)
# viser takes its colours from the address, and not from the system.
_ENTRANCE = """<!DOCTYPE html><script>
location.replace(matchMedia("(prefers-color-scheme: dark)").matches ? "?darkMode" : "?lightMode");
</script>"""


class _UnsharedServer(viser.ViserServer):
    def request_share_url(self, *_: Any, **__: Any) -> None:
        """Any page could ask viser to publish it through a relay on the internet."""


class Window:
    """One scene and one panel, which every browser that connects shares."""

    def __init__(self, host: str, port: int | None) -> None:
        """With no `port`, it takes the first free one from `USUAL_PORT`."""
        _require_address(host, port or 0)
        no_banner = contextlib.redirect_stdout(io.StringIO())
        with no_banner, admitting_only_own_page(host):
            self.server = _UnsharedServer(
                host, USUAL_PORT if port is None else port, "Surefoot", False
            )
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


@contextmanager
def admitting_only_own_page(host: str) -> Iterator[None]:
    """Keeps other web pages from a viser server that starts meanwhile. It has no option for this.

    A browser lets any page open a websocket to any port, even on loopback. There are three ways in:

    - directly, which the request's Origin gives away;
    - under the page's own host name, pointed at this computer (DNS rebinding), which its Host does;
    - by opening our page with `?websocket=` set to a server of its own, whose scripts viser would
      run. So our page may connect to nothing but its own server.
    """
    serve, computer = server.serve, socket.gethostname().lower()
    names = {"localhost", host.lower(), computer, f"{computer}.local"}

    def guarded(*arguments: Any, process_request: Respond, **options: Any) -> server.serve:
        respond = partial(_respond, names, process_request)
        return serve(*arguments, process_request=respond, **options)

    server.serve = guarded  # type: ignore[assignment, misc]
    try:
        yield
    finally:
        server.serve = serve  # type: ignore[misc]


def _respond(
    names: set[str], serve_file: Respond, connection: server.ServerConnection, request: Request
) -> Response | None:
    """None lets a websocket open."""
    host, origin = (", ".join(request.headers.get_all(key)).lower() for key in ("Host", "Origin"))
    if not _is_ours(host, names):
        advice = "Open the viewer by IP address, or start it with --host and this name.\n"
        return connection.respond(HTTPStatus.FORBIDDEN, advice)
    if origin not in ("", f"http://{host}", f"https://{host}"):  # only browsers send one
        return connection.respond(HTTPStatus.FORBIDDEN, "Only the viewer's own page may connect.\n")
    response = serve_file(connection, request)
    if response and request.path == "/":
        response = connection.respond(HTTPStatus.OK, _ENTRANCE)
        del response.headers["Content-Type"]
        response.headers["Content-Type"] = "text/html"
    if response:
        response.headers["Content-Security-Policy"] = (
            "connect-src 'self' data: blob:; frame-ancestors 'none'"
        )
    return response


def _is_ours(host: str, names: set[str]) -> bool:
    """Nobody else can point an IP address at this computer. A tunnel may change the port."""
    if not (parts := _HOST.fullmatch(host)):
        return False
    name = parts[1] or parts[2]
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name in names
    return True
