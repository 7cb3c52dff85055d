"""Starting a run's processes, from the launcher's side and from the child's."""

import os
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, NamedTuple

from surefoot.deploy.exchange import Exchange
from surefoot.deploy.latch import Latch
from surefoot.deploy.link.network import Network
from surefoot.deploy.mission import Mission
from surefoot.errors import SurefootError
from surefoot.safety.faults import Fault

EXIT_GRACE = 2.0  # s for a child to leave by itself before it is killed


class Orders(NamedTuple):
    """What every child is told first."""

    mission: Mission
    network: Network
    ring_fds: dict[str, int]
    latch_fd: int
    latch_path: Path
    launcher_pid: int


class Child:
    """The launcher's handle on `python -m module`."""

    def __init__(self, module: str, fds: list[int]) -> None:
        self.name = module.rpartition(".")[2].removesuffix("_process")
        self._connection, theirs = Pipe()
        # In memory: a child must never wait for a terminal, nor get its signals.
        self._output = os.fdopen(os.memfd_create("output"), "w+", errors="replace")
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=[theirs.fileno(), *fds],
                start_new_session=True,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            )

    def send(self, message: object) -> None:
        with suppress(ConnectionError):  # its death is noticed, and explained, elsewhere
            self._connection.send(message)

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


class Session:
    """A child's view of the run."""

    def __init__(self, connection: Connection, orders: Orders) -> None:
        self._connection = connection
        self._launcher_pid = orders.launcher_pid
        self.mission, self.network = orders.mission, orders.network
        self.exchange = Exchange(orders.ring_fds, orders.mission.policy)
        self.latch = Latch(orders.latch_fd, orders.latch_path)

    @property
    def orphaned(self) -> bool:
        return os.getppid() != self._launcher_pid

    def await_start(self) -> None:
        """Report that all is compiled and warm, and wait until the robot may be driven."""
        self._connection.send(None)
        self.exchange.epoch = self._connection.recv()

    def fail(self, error: BaseException) -> None:
        """Stop the robot, and pass the cause to the launcher."""
        self.latch.raise_alarm(Fault.SOFTWARE_ERROR)
        if not isinstance(error, SurefootError):
            trace = "".join(traceback.format_exception(error))[-8000:]  # never fills the pipe
            error = SurefootError(f"A control loop failed:\n{trace}")
        with suppress(ConnectionError):
            self._connection.send(error)


def serve(run: Callable[[Session, Any], None]) -> None:
    """A child's main function. `run` gets the session and that child's own argument."""
    connection = Connection(int(sys.argv[1]))
    with suppress(EOFError):  # the launcher left before the start
        orders, argument = connection.recv()
        session = Session(connection, orders)
        with session.latch.catching_signals():
            try:
                run(session, argument)
            except (EOFError, ConnectionError):
                session.latch.end()
            except Exception as error:
                session.fail(error)
