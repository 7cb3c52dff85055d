"""The viewer's web server: viser's, with our own page, and closed to every other page."""

import ipaddress
import re
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from importlib.resources import files
from typing import Any

from websockets.asyncio import server
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response

from surefoot.errors import InputError

Respond = Callable[[server.ServerConnection, Request], Response | None]
Converse = Callable[[server.ServerConnection], Awaitable[None]]

USUAL_PORT = 8080
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?", re.ASCII)


def require_address(host: str, port: int) -> None:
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
def serving_own_page(host: str, seek: Callable[[float], None]) -> Iterator[None]:
    """Has a viser server that starts meanwhile serve our page, and admit no other.

    viser has no options for this. `seek` is given each time, in s, that the timeline asks for.

    A browser lets any page open a websocket to any port, even on loopback. There are three ways in:

    - directly, which the request's Origin gives away;
    - under the page's own host name, pointed at this computer (DNS rebinding), which its Host does;
    - by opening our page with `?websocket=` set to a server of its own, whose scripts viser would
      run. So our page may connect to nothing but its own server.
    """
    serve, computer = server.serve, socket.gethostname().lower()
    names = {"localhost", host.lower(), computer, f"{computer}.local"}

    def guarded(
        visers: Converse, *arguments: Any, process_request: Respond, **options: Any
    ) -> server.serve:
        respond = partial(_respond, names, process_request)
        return serve(
            partial(_converse, visers, seek), *arguments, process_request=respond, **options
        )

    server.serve = guarded  # type: ignore[assignment, misc]
    try:
        yield
    finally:
        server.serve = serve  # type: ignore[misc]


async def _converse(
    visers: Converse, seek: Callable[[float], None], connection: server.ServerConnection
) -> None:
    if not connection.request or connection.request.path != "/seek":
        await visers(connection)
        return
    with suppress(ConnectionClosed):
        async for text in connection:
            with suppress(ValueError):  # a number that is half typed
                seek(float(text))


def _page() -> str:
    """viser's, with our style and script."""
    visers = files("viser").joinpath("client/build/index.html").read_text("utf-8")
    style, script = (files(__package__).joinpath(f"page.{x}").read_text() for x in ("css", "js"))
    ours = f'<style>{style}</style><p id="stalled" role="alert"></p><script>{script}</script>'
    return f"{ours}</body>".join(visers.rsplit("</body>", 1))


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
    if response and request.path.partition("?")[0] in ("/", "/index.html"):
        response = connection.respond(HTTPStatus.OK, _page())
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
