"""Running a loop on time: its priority, its core, its memory and its deadlines."""

import gc
import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from surefoot.deploy.link.endpoints import Link
from surefoot.deploy.link.network import Network


class Placement(NamedTuple):
    priority: int  # SCHED_FIFO, 1 to 99
    core: int  # index into the cores that this process may use


# The guard and its watchdog get different cores, so that neither can starve the other.
# All stay below 50, where a real-time kernel runs the network card's interrupts.
GUARD = Placement(priority=48, core=-1)
VIRTUAL_ROBOT = Placement(priority=47, core=-1)
WATCHDOG = Placement(priority=46, core=-2)
POLICY = Placement(priority=45, core=-2)
SUPERVISOR = Placement(priority=44, core=-2)
LISTENER = Placement(priority=43, core=-2)

_CORES = sorted(os.sched_getaffinity(0))


def go_realtime(placement: Placement, thread: int = 0) -> bool:
    """Raise a thread (0 is the caller) and those it starts later. False if not permitted."""
    # Later collections then skip all that was imported, and take microseconds.
    gc.freeze()
    with suppress(PermissionError, ProcessLookupError):
        os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(placement.priority))
        # Without priority, pinning would only stop the thread from leaving a busy core.
        os.sched_setaffinity(thread, {_CORES[placement.core % len(_CORES)]})
        return True
    return False


@contextmanager
def realtime_link(network: Network, placement: Placement) -> Iterator[Link]:
    # Joining a domain and leaving Python each take long enough to starve another run's loops,
    # so both happen at ordinary priority.
    before, cores = _threads(), os.sched_getaffinity(0)
    with Link(network) as link:
        for thread in (0, *(_threads() - before)):
            go_realtime(placement, thread)
        try:
            yield link
        finally:
            os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
            os.sched_setaffinity(0, cores)


def _threads() -> set[int]:
    return {int(task.name) for task in Path("/proc/self/task").iterdir()}


class Scheduler:
    """Ticks at `start + n * period`, so that errors never add up to drift.

    A tick that comes more than half a period late would be followed too closely by the next one.
    That one is skipped, and counted in `overruns`: a late loop never catches up in a burst.
    """

    def __init__(
        self,
        period: float,
        start: float | None = None,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self._period = period
        self._clock = clock
        self._sleep = sleep
        self._start = clock() if start is None else start
        self._index = max(math.ceil((clock() - self._start) / period), 0)
        self.overruns = 0  # deadlines skipped
        self.lateness = 0.0  # s by which the last tick followed its deadline

    def retime(self, period: float) -> None:
        """Tick at this period from the last deadline on."""
        if period != self._period:
            self._start += (self._index - 1) * self._period
            self._period, self._index = period, 1

    def wait(self) -> float:
        """Sleep until the next deadline and return the time of waking."""
        deadline = self._start + self._index * self._period
        while (now := self._clock()) < deadline:
            self._sleep(deadline - now)
        self.lateness = now - deadline
        skipped = math.floor(self.lateness / self._period + 0.5)
        self.overruns += skipped
        self._index += 1 + skipped
        return now
