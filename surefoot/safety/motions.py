"""What the motors are told in each mode."""

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.command import KP, MotorCommand, Q, position_command
from surefoot.go2.state import RobotState
from surefoot.safety.faults import Fault
from surefoot.safety.levelling import DAMPING, levelling_damping
from surefoot.safety.modes import (
    DAMPED,
    IDLE,
    LYING_DOWN,
    POLICY_DRIVES,
    STANDING,
    STANDING_UP,
    Mode,
)
from surefoot.safety.postures import HOLD_KD, HOLD_KP, LieDown, StandUp, smoothstep

BLEND_TIME = 0.4  # s, into and out of the policy
AT_REST = 2.0  # rad/s, under which no leg is mid-step
MIN_KP = 5.0  # N m/rad, to divide by where a policy's joint has no stiffness


class Motions:
    """The motion of each mode, begun from where the one before left the legs.

    The policy takes over without a bump and with its own gains at once: its targets get the offset
    that keeps the torque as it was, and the offset fades. Were it held back by stiffer gains, it
    would strain against them and kick when they let go.
    """

    def __init__(self, standing_pose: Array) -> None:
        self._pose = standing_pose
        self._mode = self._before = IDLE
        self._start = self._stance = self._last = DAMPING
        self._posture: StandUp | LieDown | None = None
        self._offset: Array | None = None
        self._seen = 0  # the faults of this mode so far

    @property
    def faults(self) -> int:
        """What the last command found, as bits."""
        tipping = isinstance(self._posture, StandUp) and self._posture.tipping
        return 1 << Fault.TIPPING if tipping else 0

    def command(
        self,
        mode: Mode,
        elapsed: float,
        state: RobotState,
        faults: int,
        policy: MotorCommand | None,
    ) -> MotorCommand:
        """The command `elapsed` seconds into `mode`. `policy` is the newest sound output."""
        if mode != self._mode:
            self._enter(mode, state)
        self._seen |= faults
        self._last = self._command(elapsed, state, policy)
        return self._last

    def _enter(self, mode: Mode, state: RobotState) -> None:
        self._before, self._mode = self._mode, mode
        self._start, self._posture, self._offset, self._seen = self._last, None, None, 0
        if mode == STANDING_UP:
            self._posture = StandUp(state, self._pose)
        elif mode == LYING_DOWN:
            self._posture = LieDown(state)
        elif self._before in POLICY_DRIVES:
            # A policy that stands has fitted its legs to the ground. One that steps has not.
            fitted = np.abs(state.dq).max() < AT_REST
            self._stance = position_command(state.q if fitted else self._pose, HOLD_KP, HOLD_KD)
        else:
            self._stance = self._last

    def _command(
        self, elapsed: float, state: RobotState, policy: MotorCommand | None
    ) -> MotorCommand:
        if self._mode in POLICY_DRIVES and policy is not None:
            taking_over = elapsed < BLEND_TIME and self._before == STANDING
            return self._taken_over(policy, state.q, elapsed) if taking_over else policy
        if self._mode == STANDING:
            if elapsed >= BLEND_TIME:
                return self._stance
            return self._start + (self._stance - self._start) * smoothstep(elapsed / BLEND_TIME)
        if self._mode == DAMPED:
            return levelling_damping(state, self._seen, elapsed, self._before in POLICY_DRIVES)
        return self._posture.command(state, elapsed) if self._posture else DAMPING

    def _taken_over(self, policy: MotorCommand, q: Array, elapsed: float) -> MotorCommand:
        if self._offset is None:
            torque = self._start[KP] * (self._start[Q] - q)
            self._offset = q + torque / np.maximum(policy[KP], MIN_KP) - policy[Q]
        command = policy.copy()
        command[Q] += self._offset * (1 - smoothstep(elapsed / BLEND_TIME))
        return command
