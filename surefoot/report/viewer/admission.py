"""Keeps other web pages in the user's browser from reading the run.

A browser lets any page open a websocket to any port, loopback included. There are three ways in:

- directly, which the request's Origin gives away;
- under the page's own host name, pointed at this computer (DNS rebinding), which its Host does;
- by opening our page with `?websocket=` set to a server of its own, whose scripts viser would run.
  So our page may connect to nothing but its own server.
"""

import ipaddress
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from typing import Any

from websockets.asyncio import server
from websockets.http11 import Request, Response

Respond = Callable[[server.ServerConnection, Request], Response | None]

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?", re.ASCII)
# viser takes its colours from the address, and not from the system.
_ENTRANCE = """<!DOCTYPE html><script>
location.replace(matchMedia("(prefers-color-scheme: dark)").matches ? "?darkMode" : "?lightMode");
</script>"""


@contextmanager
def admitting_only_own_page(host: str) -> Iterator[None]:
    """For a viser server that starts meanwhile. It has no option for this."""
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
