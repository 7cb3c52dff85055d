"""The envelope around the velocity command, whichever supervisor proposed it."""

import math

import numpy as np

from surefoot.arrays import Array
from surefoot.safety.config import HARDWARE_SPEED_CAP, SafetyConfig

# The allowed correction shrinks to nothing as the operator's command falls below these
# (m/s, m/s, rad/s), so that a touch of the stick is never turned into a brisk walk.
FULL_CORRECTION_AT = np.array([0.3, 0.3, 0.5])


class Envelope:
    """`low` and `high` bound each axis: the policy's trained range, within the speed cap."""

    def __init__(self, config: SafetyConfig, low: Array, high: Array, hardware: bool) -> None:
        self.max_speed = config.max_speed or (HARDWARE_SPEED_CAP if hardware else math.inf)
        cap = np.array([self.max_speed, self.max_speed, math.inf])
        # Zero is always allowed, so that the robot can stop whatever the policy was trained on.
        self.low = np.clip(low, -cap, 0.0)
        self.high = np.clip(high, 0.0, cap)
        self._max_correction = np.array(config.max_correction)
        self._lifted = not config.envelope and not hardware

    def cap(self, command: Array) -> Array:
        """`command` within the ranges and the speed cap."""
        capped = np.minimum(np.maximum(command, self.low), self.high)
        speed = math.hypot(capped[0], capped[1])
        if speed > self.max_speed:
            capped[:2] *= self.max_speed / speed
        return capped

    def apply(self, wanted: Array, proposed: Array, proposed_for: Array) -> Array:
        """What the policy is told, given what a supervisor `proposed_for` an earlier command."""
        if not np.isfinite(proposed).all():
            return self.cap(wanted)
        if self._lifted and wanted.any():
            return proposed
        # Where the operator has eased off since, follow at once and not at the supervisor's pace.
        eased = (wanted - proposed_for) * proposed_for < 0
        proposed = proposed + eased * (wanted - proposed_for)
        reach = self._max_correction * min((np.abs(wanted) / FULL_CORRECTION_AT).max(), 1.0)
        return self.cap(np.minimum(np.maximum(proposed, wanted - reach), wanted + reach))
