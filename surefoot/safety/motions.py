"""What the motors are told in each mode. Every change of mode but a stop is blended."""

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.command import MotorCommand, position_command
from surefoot.go2.joints import FOLDED_POSE
from surefoot.safety.machine import STAND_UP_TIME
from surefoot.safety.modes import POLICY_DRIVES, Mode

HOLD_KP, HOLD_KD = 60.0, 5.0  # as Unitree's own stand-up example
DAMPING_KD = 3.0  # more than this holds the legs out stiffly and tips the robot
DAMPING = position_command(0.0, 0.0, DAMPING_KD)
BLEND_TIME = 0.4  # s, into and out of the policy
AT_REST = 2.0  # rad/s, under which no leg is mid-step
# s in which a robot that lies down folds its legs and loses its stiffness; then it sinks, damped.
# Legs that stay stiff for longer keep the trunk high over uneven ground, and it topples.
RELAX_TIME = 0.65

_FOLDED = position_command(FOLDED_POSE, HOLD_KP, HOLD_KD)
_RELAXED = position_command(FOLDED_POSE, 0.0, DAMPING_KD)


def _blend(start: MotorCommand, end: MotorCommand, progress: float) -> MotorCommand:
    if progress >= 1:
        return end
    return start + (end - start) * (progress * progress * (3 - 2 * progress))


class Motions:
    def __init__(self, standing_pose: Array) -> None:
        self._standing = self._stance = position_command(standing_pose, HOLD_KP, HOLD_KD)
        self._mode = Mode.IDLE
        self._start = self._last = DAMPING

    def command(
        self, mode: Mode, time_in_mode: float, q: Array, dq: Array, policy: MotorCommand | None
    ) -> MotorCommand:
        """The command for this tick. It is `DAMPING` itself when the robot is idle or damped."""
        if mode != self._mode:
            # A policy that stands has fitted its legs to the ground. On a bump, the default pose
            # would lever the robot over. One that is still stepping has no such stance to keep.
            fitted = self._mode in POLICY_DRIVES and np.abs(dq).max() < AT_REST
            self._stance = position_command(q, HOLD_KP, HOLD_KD) if fitted else self._standing
            self._mode = mode
            rising = mode == Mode.STANDING_UP
            self._start = position_command(q, HOLD_KP, HOLD_KD) if rising else self._last
        self._last = self._command(time_in_mode, policy)
        return self._last

    def _command(self, elapsed: float, policy: MotorCommand | None) -> MotorCommand:
        if self._mode in POLICY_DRIVES and policy is not None:
            return _blend(self._start, policy, elapsed / BLEND_TIME)
        if self._mode == Mode.STANDING:
            return _blend(self._start, self._stance, elapsed / BLEND_TIME)
        if self._mode == Mode.STANDING_UP:
            progress = 2 * elapsed / STAND_UP_TIME
            if progress < 1:
                return _blend(self._start, _FOLDED, progress)
            return _blend(_FOLDED, self._standing, progress - 1)
        if self._mode == Mode.LYING_DOWN:
            return _blend(self._start, _RELAXED, elapsed / RELAX_TIME)
        return DAMPING
