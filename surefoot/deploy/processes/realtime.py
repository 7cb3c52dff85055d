"""Running a loop on time: its priority, its core, its memory and its deadlines."""

import ctypes
import gc
import math
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from surefoot.deploy.link.network import Network

if TYPE_CHECKING:
    from surefoot.deploy.link.endpoints import Link


class Placement(NamedTuple):
    priority: int  # SCHED_FIFO, 1 to 99
    core: int  # index into the cores that this process may use


# The guard and its watchdog get different cores, so that neither can starve the other.
# All stay below 50, where a real-time kernel runs the network card's interrupts.
GUARD = Placement(priority=48, core=-1)
WATCHDOG = Placement(priority=46, core=-2)
POLICY = Placement(priority=45, core=-2)
SUPERVISOR = Placement(priority=44, core=-2)
# A virtual robot that is behind makes up its steps without sleeping. On a shared core, its own or
# another run's, it would starve a policy beneath it while the guard went on counting. It is beneath
# the supervisor too, which may hold the interpreter that the policy waits for.
VIRTUAL_ROBOT = Placement(priority=43, core=-1)
LISTENER = Placement(priority=42, core=-2)

_CORES = sorted(os.sched_getaffinity(0))
_MCL_CURRENT, _MCL_ONFAULT = 1, 4  # from sys/mman.h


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
def realtime_link(network: Network, placement: Placement) -> Iterator["Link"]:
    """A link whose threads, and its caller, have real-time priority only while they need it."""
    from surefoot.deploy.link.endpoints import Link  # late: `doctor` runs where DDS does not load

    # Joining a domain and leaving Python each take long enough to starve another run's loops,
    # so both happen at ordinary priority.
    before, cores = _threads(), os.sched_getaffinity(0)
    with Link(network) as link:
        # Where that is permitted, no page that a loop has used goes back to the disk.
        ctypes.CDLL(None).mlockall(_MCL_CURRENT | _MCL_ONFAULT)
        for thread in (0, *(_threads() - before)):
            go_realtime(placement, thread)
        try:
            yield link
        finally:
            os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
            os.sched_setaffinity(0, cores)


def _threads() -> set[int]:
    return {int(task.name) for task in Path("/proc/self/task").iterdir()}


class ThreadTimes:
    """Linux's account of some threads, which tells why a tick was late.

    If they computed, the delay is ours. If they waited for a core, other programs had it. If they
    did neither, the computer itself stood still.
    """

    def __init__(self, threads: Iterable[threading.Thread]) -> None:
        paths = (Path(f"/proc/self/task/{thread.native_id}/schedstat") for thread in threads)
        self._files = [os.open(path, os.O_RDONLY) for path in paths if path.exists()]
        self._computed, self._queued = 0.0, 0.0
        self.since_last()

    def since_last(self) -> tuple[float, float]:
        """The s that this process computed, and the s that the threads waited for a core."""
        computed, queued = time.process_time(), 0.0
        for file in self._files:
            with suppress(ProcessLookupError):  # a supervisor that failed
                queued += int(os.pread(file, 64, 0).split()[1]) / 1e9
        times = computed - self._computed, max(queued - self._queued, 0.0)
        self._computed, self._queued = computed, queued
        return times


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
