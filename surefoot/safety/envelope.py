"""The limits on the velocity command: its range, its speed and its acceleration."""

import math
from operator import truediv

import numpy as np

from surefoot.arrays import Array
from surefoot.safety.config import HARDWARE_SPEED_CAP, SafetyConfig
from surefoot.safety.machine import ModeMachine

# The allowed correction shrinks to nothing as the operator's command falls below these
# (m/s, m/s, rad/s), so that a touch of the stick is never turned into a brisk walk.
FULL_CORRECTION_AT = 0.3, 0.3, 0.5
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
        self._ground_velocity = 0.0, 0.0
        self._max_correction = config.max_correction
        self._lifted = not config.envelope and not hardware

    def cap(self, command: Array) -> Array:
        """`command` within the ranges and the speed cap."""
        return _within(command.tolist(), self.low, self.high, self.max_speed)

    def govern(self, velocity: Array | None, dt: float) -> None:
        """Adjust the cap on what is told. `velocity` is the estimate, or None if untrusted.

        d(told cap)/dt = GOVERNOR_GAIN (OVERSPEED max_speed - speed over the ground)
        """
        if velocity is None or math.isinf(self.max_speed):
            self._told_cap = min(self._told_cap, self.max_speed)
            return
        (x, y), (vx, vy), share = self._ground_velocity, velocity[:2].tolist(), dt / SPEED_SMOOTHING
        self._ground_velocity = x + (vx - x) * share, y + (vy - y) * share
        spare = OVERSPEED * self.max_speed - math.hypot(*self._ground_velocity)
        least, most = TOLD_CAP_RANGE
        told_cap = self._told_cap + GOVERNOR_GAIN * spare * dt
        self._told_cap = min(max(told_cap, least * self.max_speed), most * self.max_speed)

    def tell(self, command: Array) -> Array:
        """`command` as the policy may be told it."""
        return _within(command.tolist(), self.trained_low, self.trained_high, self._told_cap)

    def apply(self, wanted: Array, proposed: Array, proposed_for: Array) -> Array:
        """What the policy is told, given what a supervisor `proposed_for` an earlier command."""
        values, asked, earlier = proposed.tolist(), wanted.tolist(), proposed_for.tolist()
        if not all(map(math.isfinite, values)):
            return self.tell(wanted)
        if self._lifted and any(asked):
            return proposed
        share = min(max(map(truediv, map(abs, asked), FULL_CORRECTION_AT)), 1.0)
        for axis in range(3):
            change, reach = asked[axis] - earlier[axis], self._max_correction[axis] * share
            # Where the operator has eased off, follow at once and not at the supervisor's pace.
            if change * earlier[axis] < 0:
                values[axis] += change
            values[axis] = min(max(values[axis], asked[axis] - reach), asked[axis] + reach)
        return _within(values, self.trained_low, self.trained_high, self._told_cap)


def _within(command: list[float], low: Array, high: Array, max_speed: float) -> Array:
    """Plain floats, since numpy takes several times as long over three values."""
    vx, vy, wz = map(min, map(max, command, low.tolist()), high.tolist())
    speed = math.hypot(vx, vy)
    share = max_speed / speed if speed > max_speed else 1.0
    return np.array([vx * share, vy * share, wz])


_AT_REST = np.zeros(3)
_AT_REST.flags.writeable = False


class CommandShaper:
    """A rate limiter: |d(vx, vy)/dt| <= max_acceleration, and |dwz/dt| <= max_yaw_acceleration.

    A step trips many policies. The command moves in a straight line, so all axes arrive together
    and a curve keeps its radius. From speed v it reaches zero after v^2 / (2 a) metres.
    """

    def __init__(self, config: SafetyConfig) -> None:
        self._linear, self._angular = config.max_acceleration, config.max_yaw_acceleration
        self._steps_pass = not config.envelope  # to run a method as it was published
        self.command = _AT_REST

    @property
    def braked(self) -> bool:
        return self.command is _AT_REST

    def step(self, wanted: Array, machine: ModeMachine, dt: float) -> Array:
        """What is left of `wanted` once the machine has answered this tick's faults and request."""
        if machine.cruising:
            self.command = wanted if self._steps_pass else self._towards(wanted, dt)
        else:
            self.command = self._towards(_AT_REST, dt) if machine.slowing else _AT_REST
        return self.command

    def _towards(self, goal: Array, dt: float) -> Array:
        if goal is self.command:
            return goal
        change = goal - self.command
        vx, vy, wz = change.tolist()
        needed = max(math.hypot(vx, vy) / self._linear, abs(wz) / self._angular)  # s
        return goal if needed <= dt else self.command + change * (dt / needed)
