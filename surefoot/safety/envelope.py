"""The limits on the velocity command: its range, its speed and its acceleration."""

import math
from operator import truediv

import numpy as np

from surefoot.arrays import Array
from surefoot.safety.config import HARDWARE_SPEED_CAP, SafetyConfig
from surefoot.safety.machine import ModeMachine
from surefoot.safety.timing import Debounce

# The allowed correction shrinks to nothing as the operator's command falls below these
# (m/s, m/s, rad/s), so that a touch of the stick is never turned into a brisk walk.
FULL_CORRECTION_AT = 0.1, 0.1, 0.2
TOLD_CAP_RANGE = 0.5, 1.5  # of the speed cap: policies walk at 0.7 to 1.2 of what they are told
OVERSPEED = 1.02  # of the cap, so that a supervisor which holds the cap itself is left alone
GOVERNOR_GAIN = 2.0  # 1/s
SPEED_SMOOTHING = 0.25  # s
_ROUNDING = 1e-9  # s, so that a command which is already ramped passes unchanged

STILL = np.zeros(3)
STILL.flags.writeable = False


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

    def trained_on(self, command: Array) -> bool:
        return bool(((self.trained_low <= command) & (command <= self.trained_high)).all())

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
        told = _within(values, self.trained_low, self.trained_high, self._told_cap)
        if math.hypot(*values[:2]) > self._told_cap:
            # Slowing to the cap may take an axis out of reach. The way back stays under the cap.
            plain = self.tell(wanted)
            for axis in range(2):
                gap, reach = abs(told[axis] - plain[axis]), self._max_correction[axis] * share
                if gap > reach:
                    told[:2] = plain[:2] + (told[:2] - plain[:2]) * (reach / gap)
        return told


def _within(command: list[float], low: Array, high: Array, max_speed: float) -> Array:
    """Plain floats, since numpy takes several times as long over three values."""
    vx, vy, wz = map(min, map(max, command, low.tolist()), high.tolist())
    speed = math.hypot(vx, vy)
    share = max_speed / speed if speed > max_speed else 1.0
    return np.array([vx * share, vy * share, wz])


class Ramp:
    """A rate limiter: |d(vx, vy)/dt| <= max_acceleration, and |dwz/dt| <= max_yaw_acceleration.

    A step trips many policies. The command moves in a straight line, so all axes arrive together
    and a curve keeps its radius. From speed v it reaches zero after v^2 / (2 a) metres.
    """

    def __init__(self, config: SafetyConfig) -> None:
        self._linear, self._angular = config.max_acceleration, config.max_yaw_acceleration
        self._steps_pass = not config.envelope  # to run a method as it was published
        self.command = STILL

    def seconds_for(self, change: Array) -> float:
        vx, vy, wz = change.tolist()
        return max(math.hypot(vx, vy) / self._linear, abs(wz) / self._angular)

    def _move(self, goal: Array, dt: float) -> Array:
        if goal is not self.command:
            needed = self.seconds_for(change := goal - self.command)
            self.command = (
                goal if needed <= dt + _ROUNDING else self.command + change * (dt / needed)
            )
        return self.command


class CommandShaper(Ramp):
    """The guard's ramp on what the operator wants, which is what a supervisor aims for."""

    def __init__(self, config: SafetyConfig) -> None:
        super().__init__(config)
        self._lagging = Debounce(self.seconds_for(np.array(config.max_correction)))

    def step(self, wanted: Array, machine: ModeMachine, dt: float) -> Array:
        """What is left of `wanted` once the machine has answered this tick's faults and request."""
        if machine.cruising:
            self.command = wanted if self._steps_pass else self._move(wanted, dt)
        else:
            self.command = self._move(STILL, dt) if machine.slowing else STILL
        return self.command

    def braked(self, told: Array, dt: float) -> bool:
        """Whether the command is down to zero, and with it what the policy is `told`.

        That lags while a correction runs down, and is waited for no longer than one can take.
        """
        lagging = self.command is STILL and bool(told.any())
        return self._lagging.exceeded(lagging, dt) or (self.command is STILL and not lagging)


class CommandLimiter(Ramp):
    """The last step of a command's way to a policy: range, speed, and then acceleration."""

    def step(self, command: Array, envelope: Envelope, dt: float) -> Array:
        """`envelope` is that of the policy which has the legs."""
        self.command = command if self._steps_pass else self._move(envelope.tell(command), dt)
        return self.command

    def restart(self) -> None:
        """For a policy that takes the legs of a standing robot."""
        self.command = STILL
