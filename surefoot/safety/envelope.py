"""The envelope around the velocity command, whichever supervisor proposed it."""

import math

import numpy as np

from surefoot.arrays import Array
from surefoot.safety.config import HARDWARE_SPEED_CAP, SafetyConfig

# The allowed correction shrinks to nothing as the operator's command falls below these
# (m/s, m/s, rad/s), so that a touch of the stick is never turned into a brisk walk.
FULL_CORRECTION_AT = np.array([0.3, 0.3, 0.5])
TOLD_CAP_RANGE = 0.5, 1.5  # of the speed cap: policies walk at 0.7 to 1.2 of what they are told
OVERSPEED = 1.02  # of the cap, so that a supervisor which holds the cap itself is left alone
GOVERNOR_GAIN = 2.0  # 1/s
SPEED_SMOOTHING = 0.25  # s


class Envelope:
    """The bounds on the command.

    `low` and `high` bound what the operator may want: the trained range, within the speed cap.
    What the policy is told may exceed the cap, as far as the robot's speed does not.
    """

    def __init__(self, config: SafetyConfig, low: Array, high: Array, hardware: bool) -> None:
        self.max_speed = config.max_speed or (HARDWARE_SPEED_CAP if hardware else math.inf)
        cap = np.array([self.max_speed, self.max_speed, config.max_yaw_rate or math.inf])
        # Zero is always allowed, so that the robot can stop whatever the policy was trained on.
        self.trained_low, self.trained_high = np.minimum(low, 0.0), np.maximum(high, 0.0)
        self.low, self.high = np.maximum(self.trained_low, -cap), np.minimum(self.trained_high, cap)
        self._told_cap = self.max_speed  # m/s
        self._ground_velocity = np.zeros(2)
        self._max_correction = np.array(config.max_correction)
        self._lifted = not config.envelope and not hardware

    def cap(self, command: Array) -> Array:
        """`command` within the ranges and the speed cap."""
        return _within(command, self.low, self.high, self.max_speed)

    def govern(self, velocity: Array | None, dt: float) -> None:
        """Adjust the cap on what is told. `velocity` is the estimate, or None if untrusted.

        d(told cap)/dt = GOVERNOR_GAIN (OVERSPEED max_speed - speed over the ground)
        """
        if velocity is None or math.isinf(self.max_speed):
            self._told_cap = min(self._told_cap, self.max_speed)
            return
        self._ground_velocity += (velocity[:2] - self._ground_velocity) * (dt / SPEED_SMOOTHING)
        spare = OVERSPEED * self.max_speed - math.hypot(*self._ground_velocity)
        least, most = TOLD_CAP_RANGE
        told_cap = self._told_cap + GOVERNOR_GAIN * spare * dt
        self._told_cap = min(max(told_cap, least * self.max_speed), most * self.max_speed)

    def tell(self, command: Array) -> Array:
        """`command` as the policy may be told it."""
        return _within(command, self.trained_low, self.trained_high, self._told_cap)

    def apply(self, wanted: Array, proposed: Array, proposed_for: Array) -> Array:
        """What the policy is told, given what a supervisor `proposed_for` an earlier command."""
        if not np.isfinite(proposed).all():
            return self.tell(wanted)
        if self._lifted and wanted.any():
            return proposed
        # Where the operator has eased off since, follow at once and not at the supervisor's pace.
        eased = (wanted - proposed_for) * proposed_for < 0
        proposed = proposed + eased * (wanted - proposed_for)
        reach = self._max_correction * min((np.abs(wanted) / FULL_CORRECTION_AT).max(), 1.0)
        return self.tell(np.minimum(np.maximum(proposed, wanted - reach), wanted + reach))


def _within(command: Array, low: Array, high: Array, max_speed: float) -> Array:
    bounded = np.minimum(np.maximum(command, low), high)
    speed = math.hypot(bounded[0], bounded[1])
    if speed > max_speed:
        bounded[:2] *= max_speed / speed
    return bounded
