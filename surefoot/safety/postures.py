"""Standing up and lying down, with an eye on the trunk.

Each leg moves between the folded pose and a standing one: q = folded + extension (pose - folded).
Legs on the high side are kept shorter, so the weight stays between the feet on a slope or a step.
"""

import math

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.body import END, SIDE
from surefoot.go2.command import MotorCommand, position_command
from surefoot.go2.joints import FOLDED_POSE
from surefoot.go2.rotations import downward
from surefoot.go2.state import RobotState
from surefoot.safety.levelling import DAMPING_KD
from surefoot.safety.machine import STAND_UP_TIME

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

LOWERING_KP, LOWERING_KD = 40.0, 2.0
# A narrow stance topples like a pole, so it goes down fast, with a feedback of the roll rate that
# would shake a wide one on a slow link. Each pair is for a wide stance, and for a narrow one.
ADDUCTION = 0.1, 0.3  # rad, the hips' mean
LOWERING_TIME, LOWERING_LOOK_AHEAD = (0.9, 0.55), (0.03, 0.15)  # s
RELAX_TIME = 0.4  # s in which the folded legs lose their stiffness
FOLD_PER_ROLL = 2.0  # extension per rad
SPLAY = 0.1  # rad, of the hips at the end


def smoothstep(progress: float) -> float:
    progress = min(max(progress, 0.0), 1.0)
    return progress * progress * (3 - 2 * progress)


def _within(values: Array, low: float, high: float) -> Array:
    """A third of the time of np.clip."""
    clipped: Array = np.minimum(np.maximum(values, low), high)
    return clipped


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
        roll = abs(TIPPING_LOOK_AHEAD * state.gyro.item(0) - left)
        rising = min(max(elapsed / FOLD_TIME - 1, 0.0), 1.0)
        allowed = self._max_roll + rising * (RISEN_ROLL - self._max_roll)
        self.tipping = roll > allowed or -up < math.cos(TIPPING_TILT)
        if elapsed < FOLD_TIME:
            folded = smoothstep(elapsed / FOLD_TIME)
            q = self._start + folded * (FOLDED_POSE - self._start)
            return position_command(q, SOFT_KP + folded * (HOLD_KP - SOFT_KP), HOLD_KD)
        high = -SIDE * _beyond_level(left) - END * PITCH_WEIGHT * _beyond_level(ahead)
        dt, self._trimmed_until = elapsed - self._trimmed_until, elapsed
        self._trim = _within(self._trim + LEVELLING_RATE * high * dt, -MAX_TRIM, MAX_TRIM)
        risen = smoothstep(rising)
        trim = self._trim + LEVELLING_GAIN * high * smoothstep(4 * rising)
        extension = _within(risen - trim, 0.0, MAX_EXTENSION)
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
