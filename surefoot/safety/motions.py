"""What the motors are told in each mode."""

import math

import numpy as np

from surefoot.arrays import Array, clip
from surefoot.go2.body import END, SIDE
from surefoot.go2.command import KP, MotorCommand, Q, position_command
from surefoot.go2.joints import FOLDED_POSE
from surefoot.go2.rotations import downward
from surefoot.go2.state import RobotState
from surefoot.safety.faults import Fault
from surefoot.safety.levelling import DAMPING, DAMPING_KD, levelling_damping
from surefoot.safety.machine import STAND_UP_TIME
from surefoot.safety.modes import (
    DAMPED,
    IDLE,
    LYING_DOWN,
    POLICY_DRIVES,
    STANDING,
    STANDING_UP,
    WALKING,
    Mode,
)
from surefoot.safety.transfer import BumplessTransfer, smoothstep

HOLD_KP, HOLD_KD = 60.0, 5.0  # as Unitree's own stand-up example

FOLD_TIME = STAND_UP_TIME / 2  # s in which the feet come under the hips, before the robot rises
SOFT_KP = 10.0  # at first, so that a trapped leg does not lever the trunk over
LEVEL_ENOUGH = 0.03  # rad, which an IMU's mounting may explain
LEVELLING_GAIN, LEVELLING_RATE = 0.5, 2.0  # extension per rad of lean, and per rad s
MAX_TRIM, MAX_EXTENSION = 0.7, 1.1
PITCH_WEIGHT = 1.3  # the hips are this much further apart lengthwise than across
TIPPING_ROLL, TIPPING_MARGIN, TIPPING_TILT = 0.45, 0.15, 0.7  # rad; the margin is over the start's
RISEN_ROLL = 0.3  # rad that may be left once the robot has risen
TIPPING_LOOK_AHEAD = 0.1  # s
TIPPING_RATE = 2.0  # rad/s. A tipping robot rolls no faster; a leg that comes free jolts it more.

LOWERING_KP, LOWERING_KD = 40.0, 2.0
# A narrow stance topples like a pole, so it goes down fast, with a feedback of the roll rate that
# would shake a wide one on a slow link. Each pair is for a wide stance, and for a narrow one.
ADDUCTION = 0.1, 0.3  # rad, the hips' mean
LOWERING_TIME, LOWERING_LOOK_AHEAD = (0.9, 0.55), (0.03, 0.15)  # s
RELAX_TIME = 0.4  # s in which the folded legs lose their stiffness
FOLD_PER_ROLL = 2.0  # extension per rad
SPLAY = 0.1  # rad, of the hips at the end


def _legs(pose: Array, extension: Array) -> Array:
    q: Array = FOLDED_POSE + (pose - FOLDED_POSE) * extension.repeat(3)
    return q


class StandUp:
    """One stand-up: fold, then rise, with PI control of roll and pitch through the legs' length."""

    def __init__(self, start: RobotState, pose: Array) -> None:
        self._start, self._pose = start.q, pose
        roll = abs(downward(*start.quaternion.tolist())[1])
        self._max_roll = max(TIPPING_ROLL, roll + TIPPING_MARGIN)
        self._trim, self._trimmed_until = np.zeros(4), FOLD_TIME
        self.tipping = False

    def command(self, state: RobotState, elapsed: float) -> MotorCommand:
        ahead, left, up = downward(*state.quaternion.tolist())
        rate = min(max(state.gyro.item(0), -TIPPING_RATE), TIPPING_RATE)
        roll = abs(TIPPING_LOOK_AHEAD * rate - left)
        rising = min(max(elapsed / FOLD_TIME - 1, 0.0), 1.0)
        allowed = self._max_roll + rising * (RISEN_ROLL - self._max_roll)
        self.tipping = roll > allowed or -up < math.cos(TIPPING_TILT)
        if elapsed < FOLD_TIME:
            folded = smoothstep(elapsed / FOLD_TIME)
            q = self._start + folded * (FOLDED_POSE - self._start)
            return position_command(q, SOFT_KP + folded * (HOLD_KP - SOFT_KP), HOLD_KD)
        high = -SIDE * _beyond_level(left) - END * PITCH_WEIGHT * _beyond_level(ahead)
        dt, self._trimmed_until = elapsed - self._trimmed_until, elapsed
        self._trim = clip(self._trim + LEVELLING_RATE * high * dt, -MAX_TRIM, MAX_TRIM)
        risen = smoothstep(rising)
        trim = self._trim + LEVELLING_GAIN * high * smoothstep(4 * rising)
        extension = clip(risen - trim, 0.0, MAX_EXTENSION)
        return position_command(_legs(self._pose, extension), HOLD_KP, HOLD_KD)


class LieDown:
    """One lie-down. The high side folds first, and the hips turn to keep the trunk level."""

    def __init__(self, start: RobotState) -> None:
        self._start = start.q
        adduction = np.mean(-SIDE * start.q[::3])
        self._duration = float(np.interp(adduction, ADDUCTION, LOWERING_TIME))
        self._look_ahead = float(np.interp(adduction, ADDUCTION, LOWERING_LOOK_AHEAD))

    def command(self, state: RobotState, elapsed: float) -> MotorCommand:
        roll = self._look_ahead * state.gyro.item(0) - downward(*state.quaternion.tolist())[1]
        roll *= smoothstep(10 * elapsed)  # faded in, so as not to jolt a robot that leans
        lowered = smoothstep(elapsed / self._duration)
        early = FOLD_PER_ROLL * np.maximum(SIDE * roll, 0.0)
        q = _legs(self._start, np.maximum(1 - lowered - early, 0.0))
        q[::3] = self._start[::3] + lowered * (SIDE * SPLAY - self._start[::3]) + roll
        relaxed = smoothstep((elapsed - self._duration) / RELAX_TIME)
        kd = LOWERING_KD + relaxed * (DAMPING_KD - LOWERING_KD)
        return position_command(q, LOWERING_KP * (1 - relaxed), kd)


def _beyond_level(lean: float) -> float:
    return lean - min(max(lean, -LEVEL_ENOUGH), LEVEL_ENOUGH)


BLEND_TIME = 0.4  # s, into and out of the policy
AT_REST = 2.0  # rad/s, under which no leg is mid-step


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
        self._transfer: BumplessTransfer | None = None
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
        self._start, self._posture, self._transfer, self._seen = self._last, None, None, 0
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
            # Only a catch leads from standing to balancing, and nothing may soften its first step.
            starts_walking = self._before == STANDING and self._mode == WALKING
            taking_over = starts_walking and elapsed < BLEND_TIME
            return self._taken_over(policy, state.q, elapsed) if taking_over else policy
        if self._mode == STANDING:
            if elapsed >= BLEND_TIME:
                return self._stance
            return self._start + (self._stance - self._start) * smoothstep(elapsed / BLEND_TIME)
        if self._mode == DAMPED:
            return levelling_damping(state, self._seen, elapsed, self._before in POLICY_DRIVES)
        return self._posture.command(state, elapsed) if self._posture else DAMPING

    def _taken_over(self, policy: MotorCommand, q: Array, elapsed: float) -> MotorCommand:
        if self._transfer is None:
            torque = self._start[KP] * (self._start[Q] - q)
            self._transfer = BumplessTransfer(torque, q, policy[Q], policy[KP], BLEND_TIME)
        command = policy.copy()
        command[Q] += self._transfer.offset(elapsed)
        return command
