"""The one way to start and end a process. It imports little, so that they can start early."""

import os
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import Any

from surefoot.deploy.ipc.memory import memory_file
from surefoot.errors import SurefootError

GUARD, CONTROLLER = f"{__package__}.guard_process", f"{__package__}.controller_process"
LISTENER = "surefoot.deploy.programs.serving"
ROS_BRIDGE = "surefoot.deploy.ros.bridge_process"
_MAIN = f"{__package__}.child_main"
EXIT_GRACE = 2.0  # s for a child to leave by itself before it is killed


class Child:
    """A parent's handle on a process, and the connection to it.

    A process of a run is a module with `run(session, argument)`. Any other has `main(connection)`.
    One that sets `BINDS_KERNELS` has numba loaded before its orders come.
    """

    def __init__(self, module: str, python: Path | str = sys.executable, **variables: str) -> None:
        """`variables` are added to its environment."""
        self.name = module.rpartition(".")[2].removesuffix("_process")
        self.connection, theirs = Pipe()
        # In memory: a child must never wait for a terminal, nor get its signals.
        self._output = os.fdopen(memory_file("output"), "w+", errors="replace")
        with theirs:
            self.process = subprocess.Popen(
                [python, "-P", "-m", _MAIN, module, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1", **variables},
            )

    @property
    def last_words(self) -> str:
        """The end of what it has printed."""
        self._output.seek(0)
        return "".join(self._output.readlines()[-20:])

    def send(self, message: object, fds: Iterable[int] = ()) -> None:
        with suppress(ConnectionError):  # its death is noticed, and explained, elsewhere
            self.connection.send(message)
            for fd in fds:
                send_handle(self.connection, fd, self.process.pid)

    def answer(self, doubt: str = "") -> Any:
        """Its next message, which is raised if it is an error. `doubt` is said if it dies."""
        try:
            message = self.connection.recv()
        except (EOFError, ConnectionError):
            status = self.process.wait()
            message = SurefootError(
                f"The {self.name} process died with status {status}. {doubt}\n{self.last_words}"
            )
        if isinstance(message, SurefootError):
            raise message
        return message

    def end(self, grace: float = EXIT_GRACE) -> list[SurefootError]:
        """Make sure that the process is gone. Returns the errors that it reported."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(grace)
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        unread = []
        with self.connection, closing(self._output), suppress(EOFError, OSError):
            while self.connection.poll():
                unread.append(self.connection.recv())
        return [each for each in unread if isinstance(each, SurefootError)]


def exit_with_parent(connection: Connection) -> None:
    """In a child with nothing to save: end at once when the parent hangs up or dies."""
    hang_up = select.poll()
    hang_up.register(connection, select.POLLHUP)
    threading.Thread(target=lambda: hang_up.poll() and os._exit(0), daemon=True).start()


@contextmanager
def head_start(*modules: str) -> Iterator[dict[str, Child]]:
    """Let children load their libraries while this process loads its own. They wait for orders.

    The launcher takes those that it uses out of the dictionary. The others are ended.
    """
    children = {module: Child(module) for module in modules}
    try:
        yield children
    finally:
        for child in children.values():
            child.end(grace=0.0)
