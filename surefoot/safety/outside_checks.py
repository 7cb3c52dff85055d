"""Whether a policy's outside observations can be trusted: fresh, and a scan true to the legs."""

import numpy as np

from surefoot.arrays import Array
from surefoot.safety.faults import Fault
from surefoot.safety.timing import Debounce

UNDERFOOT = 0.35  # m from the base's origin, within which the feet stand
SCAN_TOLERANCE = 0.15  # m: half a stand's height, so zeros, a wrong sign or a wrong origin fail
MISMATCH_TIME = 0.3  # s; shorter than the stand before a walk, longer than a stumble


class OutsideCheck:
    """The two rules for outside observations:

    age <= timeout
    min |scan - height| <= SCAN_TOLERANCE, over the scan's points that are underfoot
    """

    def __init__(self, timeout: float, scan_points: Array | None) -> None:
        self._timeout = timeout
        points = np.zeros((0, 2)) if scan_points is None else scan_points
        self._underfoot = np.flatnonzero(np.hypot(*points.T) <= UNDERFOOT)
        self._mismatch = Debounce(MISMATCH_TIME)

    def agrees(self, values: Array, height: float) -> bool:
        """`values` begin with the scan. `height` is the base's above the feet, by the legs."""
        errors = np.abs(values[self._underfoot] - height)
        return not errors.size or bool(errors.min() <= SCAN_TOLERANCE)

    def faults(self, age: float, agrees: bool, dt: float) -> int:
        stale = not age <= self._timeout
        wrong = self._mismatch.exceeded(not agrees, dt)
        return stale << Fault.OUTSIDE_STALE | wrong << Fault.SCAN_MISMATCH


class StaleExcuse:
    """Leaves out `OUTSIDE_STALE` while the robot is told to stay, and for a moment after.

    A program stops feeding while it waits in `stop`, or once it has called `finish`. The fault's
    only response would be to slow to a stand, which the robot is doing already.
    """

    def __init__(self, timeout: float) -> None:
        self._timeout, self._left = timeout, 0.0

    def step(self, faults: int, staying: bool, dt: float) -> int:
        self._left = self._timeout if staying else self._left - dt
        return faults & ~(1 << Fault.OUTSIDE_STALE) if self._left > 0 else faults
