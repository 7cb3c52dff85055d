"""The socket of `run --listen`. No client can make it wait."""

import json
import os
import selectors
import socket
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from surefoot.deploy.programs.address import VARIABLE, peer_is_this_user, socket_path
from surefoot.deploy.programs.calls import Call, describe_run, describe_state, obey
from surefoot.deploy.programs.command_input import CommandInput
from surefoot.errors import InputError
from surefoot.go2.state import PERIOD

MAX_CLIENTS = 32
MAX_CALL_BYTES = 2**19
IDLE_AFTER = 1.0  # s on the wall clock, after which a silent client no longer holds up the others
_PATIENCE = 0.1  # s between looks at whether a waiting lockstep run was interrupted


@dataclass(eq=False)
class _Client:
    connection: socket.socket
    unread: bytes = b""
    caller: Hashable = None  # who made the last call: this client, and one of its threads
    reply: dict[str, Any] = field(default_factory=dict)  # begun, and not yet sent
    due: float | None = None  # when to send it
    answered: float = field(default_factory=time.monotonic)


def _bind(path: Path) -> socket.socket:
    server = socket.socket(socket.AF_UNIX)
    try:
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(path)) == 0:
                raise InputError(
                    f"--listen: another run listens at {path}. End it, or set {VARIABLE} to "
                    "another path for this run and its clients."
                )
        if path.is_socket():  # left by a run that was killed
            path.unlink()
        os.fchmod(server.fileno(), 0o600)  # the file that `bind` makes inherits this
        server.bind(str(path))
    except BaseException as error:
        server.close()
        if isinstance(error, OSError):
            raise InputError(
                f"--listen: no socket can be made at {path} ({error.strerror or error}). Set "
                f"{VARIABLE} to a short, unused path."
            ) from None
        raise
    server.listen(MAX_CLIENTS)
    return server


class Listener:
    """The server of `surefoot.client`, for this user's processes alone."""

    def __init__(self, commands: CommandInput, lockstep: bool = False) -> None:
        self._commands, self._lockstep = commands, lockstep
        self.path = Path(socket_path())
        self._server = _bind(self.path)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._server, selectors.EVENT_READ)
        self._clients: list[_Client] = []
        self._driver: _Client | None = None  # who sent the last velocity
        self._greeted = False

    def serve(self, timeout: float) -> float:
        """Answer the calls that come within `timeout`. Returns the CPU seconds that it took."""
        ready = self._selector.select(min(timeout, self._commands.flush()))
        began = time.thread_time()
        for key, _ in ready:
            self._accept() if key.data is None else self._read(key.data)
        return time.thread_time() - began

    def hold(self, interrupted: Callable[[], object]) -> None:
        """Between the steps of a lockstep run: return once every client waits for its clock.

        A call takes at least one step, so that a program which only polls sees time pass.
        """
        if (newest := self._commands.newest()) is None:
            return
        now = self._commands.port.now()
        for client in self._clients.copy():
            if client.due is not None and client.due <= now + 1e-9:
                self._answer(client)
        self.serve(0.0)
        while not (self._everyone_waits() or self._commands.finished or interrupted()):
            self.serve(_PATIENCE)
        held = (newest[0].stopped or newest[0].paused) and not self._commands.pending
        if not self._clients and (held or not self._commands.mission.planned):
            self._commands.finish()  # or the clock would race on for ever
        self._commands.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.path.unlink(missing_ok=True)
        for client in self._clients.copy():
            self._drop(client)
        self._selector.close()
        self._server.close()

    def _everyone_waits(self) -> bool:
        busy = [client.answered for client in self._clients if client.due is None]
        if not busy:
            return self._greeted
        return len(busy) < len(self._clients) and time.monotonic() > max(busy) + IDLE_AFTER

    def _accept(self) -> None:
        connection, _ = self._server.accept()
        if len(self._clients) >= MAX_CLIENTS or not peer_is_this_user(connection):
            connection.close()
            return
        connection.setblocking(False)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MAX_CALL_BYTES)
        self._clients.append(client := _Client(connection))
        self._selector.register(connection, selectors.EVENT_READ, client)

    def _read(self, client: _Client) -> None:
        received = b""
        with suppress(OSError):
            received = client.connection.recv(MAX_CALL_BYTES)
        *lines, client.unread = (client.unread + received).split(b"\n")
        # A second call before the answer follows an interrupted one. More is not our client.
        if not received or len(client.unread) > MAX_CALL_BYTES or len(lines) > 8:
            self._drop(client)
            return
        for line in lines:
            if client in self._clients:
                self._take(client, line)

    def _take(self, client: _Client, line: bytes) -> None:
        try:
            call = Call.model_validate_json(line)
        except ValidationError:
            self._drop(client)
            return
        self._greeted, client.reply = True, {"id": call.id}
        client.caller = client, call.thread
        if call.call == "drive":
            self._driver = client
        try:
            obey(call, client.caller, self._commands)
        except InputError as error:
            client.reply["error"] = str(error)
        self._commands.flush()
        if call.call == "hello":
            client.reply |= describe_run(self._commands, self._lockstep)
        if self._lockstep:
            client.due = self._commands.port.now() + max(call.wait, PERIOD)
        else:
            self._answer(client)

    def _answer(self, client: _Client) -> None:
        client.due, client.answered = None, time.monotonic()
        try:
            reply = json.dumps(client.reply | describe_state(self._commands, client.caller))
            client.connection.sendall(reply.encode() + b"\n")
        except OSError:  # it has gone, or does not read
            self._drop(client)

    def _drop(self, client: _Client) -> None:
        self._selector.unregister(client.connection)
        client.connection.close()
        self._clients.remove(client)
        if client is self._driver:
            self._commands.withdraw()
