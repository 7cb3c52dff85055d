"""Fixed-rate scheduling on absolute deadlines."""

import math
import time
from collections.abc import Callable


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
