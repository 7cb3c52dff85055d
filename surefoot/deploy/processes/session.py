"""A run, as one of the launcher's children sees it."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import Any, NamedTuple

from surefoot.deploy.ipc.exchange import Exchange
from surefoot.deploy.ipc.latch import Latch
from surefoot.deploy.link.network import Network
from surefoot.deploy.mission import Mission
from surefoot.errors import with_traceback
from surefoot.safety.faults import Fault
from surefoot.trials.channels import TOPICS

ALARMS: dict[int, Fault] = {
    signal.SIGINT: Fault.OPERATOR_STOP,
    signal.SIGQUIT: Fault.OPERATOR_STOP,
    signal.SIGTSTP: Fault.OPERATOR_STOP,
    signal.SIGTERM: Fault.HANG_UP,
    signal.SIGHUP: Fault.HANG_UP,
}


@contextmanager
def signals_as_alarms(raise_alarm: Callable[[Fault], None]) -> Iterator[None]:
    """The signals that would end or suspend a process stop the robot instead."""
    before = {each: signal.signal(each, lambda got, _: raise_alarm(ALARMS[got])) for each in ALARMS}
    try:
        yield
    finally:
        for number, usual in before.items():
            signal.signal(number, usual)


class Orders(NamedTuple):
    """What every child is told first. File descriptors follow: the latch's, then each ring's."""

    mission: Mission
    network: Network
    launcher_pid: int


class Session:
    """A child's view of the run."""

    def __init__(self, connection: Connection, orders: Orders) -> None:
        self._connection = connection
        self._launcher_pid = orders.launcher_pid
        self.mission, self.network = orders.mission, orders.network
        self.latch = Latch(recv_handle(connection), recv_handle(connection))
        rings: dict[str, int] = {topic: recv_handle(connection) for topic in TOPICS}
        self.exchange = Exchange(rings, orders.mission.policy)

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
        self.report(error, "A control loop")

    def report(self, error: BaseException, culprit: str) -> None:
        """Pass an error to the launcher, for the log and the user."""
        with suppress(ConnectionError):
            self._connection.send(with_traceback(error, culprit))


def serve(run: Callable[[Session, Any], None], connection: Connection) -> None:
    """Take orders. `run` gets the session and that child's own argument."""
    with suppress(EOFError):  # the launcher left before the start
        orders, argument = connection.recv()
        session = Session(connection, orders)
        with signals_as_alarms(session.latch.raise_alarm):
            try:
                run(session, argument)
            except (EOFError, ConnectionError):
                session.latch.end()
            except Exception as error:
                session.fail(error)
