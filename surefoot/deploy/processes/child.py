"""Starting and ending a run's processes. It imports little, so that they can start early."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Pipe
from multiprocessing.reduction import send_handle

from surefoot.errors import SurefootError

GUARD, CONTROLLER = f"{__package__}.guard_process", f"{__package__}.controller_process"
_MAIN = f"{__package__}.child_main"
EXIT_GRACE = 2.0  # s for a child to leave by itself before it is killed


class Child:
    """The launcher's handle on a process that calls `module.run`."""

    def __init__(self, module: str) -> None:
        self.name = module.rpartition(".")[2].removesuffix("_process")
        self._connection, theirs = Pipe()
        # In memory: a child must never wait for a terminal, nor get its signals.
        self._output = os.fdopen(os.memfd_create("output"), "w+", errors="replace")
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", _MAIN, module, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            )

    def send(self, message: object, fds: Iterable[int] = ()) -> None:
        with suppress(ConnectionError):  # its death is noticed, and explained, elsewhere
            self._connection.send(message)
            for fd in fds:
                send_handle(self._connection, fd, self.process.pid)

    def await_ready(self) -> None:
        try:
            error = self._connection.recv()
        except (EOFError, ConnectionError):
            self.process.wait()
            self._output.seek(0)
            error = SurefootError(f"The {self.name} process died starting:\n{self._output.read()}")
        if error:
            raise error

    def end(self, grace: float = EXIT_GRACE) -> SurefootError | None:
        """Make sure that the process is gone. Returns the error that it reported, if any."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(grace)
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        error = None
        with self._connection, self._output, suppress(EOFError, ConnectionError):
            error = self._connection.recv() if self._connection.poll() else None
        return error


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
