"""The estimator's result, and the clock that it runs by."""

from typing import NamedTuple

from surefoot.arrays import Array
from surefoot.go2.state import PERIOD, ticks_between

HEALTHY = 0.5  # below this health the velocity should not be acted on


class Estimate(NamedTuple):
    """The body's motion at one state."""

    velocity: Array  # (3,) of the base origin in the base frame, m/s
    contacts: Array  # (4,) 0 to 1
    height: float  # of the base above the ground under the stance feet, m
    health: float  # 0 to 1


LONGEST_STEP = 0.1  # s; one sample says nothing about a longer gap


class StateClock:
    """A stopwatch on the states' ticks."""

    def __init__(self) -> None:
        self._last: tuple[int, float] | None = None

    def elapsed(self, tick: int, now: float) -> float:
        """By the robot's clock, which is free of the link's jitter, unless it stops or jumps."""
        last, self._last = self._last, (tick, now)
        if last is None:
            return PERIOD
        elapsed = ticks_between(last[0], tick) / 1000
        if 0 < elapsed <= LONGEST_STEP:
            return elapsed
        return min(max(now - last[1], 1e-6), LONGEST_STEP)
