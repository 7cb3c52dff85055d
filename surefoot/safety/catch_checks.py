"""The limit on the catch: a robot that keeps stumbling, or never settles, stops walking."""

from collections import deque

from surefoot.safety.faults import Fault
from surefoot.safety.modes import WALKING, Mode
from surefoot.safety.timing import Debounce

MAX_CATCHES, WINDOW = 4, 15.0  # the fourth catch within so many seconds ends the walk
LONGEST_CATCH = 6.0  # s
LONGEST_WAIT = 1.5  # s from the start of a catch
_CAUGHT = 1 << Fault.CAUGHT


class CatchChecks:
    """Counts the catches that the controller reports."""

    def __init__(self) -> None:
        self._began: deque[float] = deque(maxlen=MAX_CATCHES)
        self._too_long = Debounce(LONGEST_CATCH)
        self._time = self._caught_at = 0.0
        self._caught = False

    @property
    def recovering(self) -> bool:
        """Whether the catcher should have the legs: to hold them now would undo the catch."""
        return self._caught and self._time - self._caught_at < LONGEST_WAIT

    def step(self, faults: int, mode: Mode, dt: float) -> int:
        """The faults, as bits, that follow from the controller's. Only a walk has a limit."""
        self._time += dt
        caught, walking = faults & _CAUGHT != 0, mode == WALKING
        if caught and not self._caught:
            self._caught_at = self._time
            self._began.append(self._time)
        if not walking:
            self._began.clear()
        self._caught = caught
        often = len(self._began) == MAX_CATCHES and self._began[-1] - self._began[0] < WINDOW
        too_long = self._too_long.exceeded(caught and walking, dt)
        return (too_long or often) << Fault.REPEATED_CATCHES
