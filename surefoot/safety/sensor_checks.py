"""Checks for sensors that are frozen or contradict each other, while each value looks possible."""

import math

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.rotations import downward
from surefoot.go2.state import GYRO, JOINT_DQ, JOINT_Q, QUATERNION, RobotState, ticks_between
from surefoot.safety.faults import Evidence, Fault

INTERVAL = 10  # ms of the robot's clock between samples
GYRO_STILL, SPEED_STILL = 4, 12  # equal samples in a row; one axis repeats by chance more often
ABRUPT = 1e-4  # rad/s. Noise and motion change more; a noiseless simulator that settles, less.
LEGS_MOVING = 0.5  # rad/s, at which a trunk that is not fixed always moves a little too
TRUNK_CREEP, JOINT_CREEP = 0.1, 0.5  # rad/s that bias and noise can explain
TRUNK_UNSEEN, JOINT_UNSEEN = 0.02, 0.15  # rad turned, by the rate, with the angle not changing
MAX_DISAGREEMENT = 0.3  # rad between the orientation and the gyro's integral
DISAGREEMENT_MEMORY = 1.0  # s


class SensorChecks:
    """The comparison of each sample of the IMU and the joints with the one before.

    A rate is frozen if it stops changing abruptly. An angle is frozen if it keeps its value while
    its rate says that it turns. And gravity in the base frame must follow dg/dt = g x gyro.
    """

    def __init__(self, trunk_is_fixed: bool) -> None:
        """`trunk_is_fixed` is for a simulator's suspended robot, whose IMU has nothing to say."""
        self._trunk_is_fixed = trunk_is_fixed
        self._last: RobotState | None = None
        self._down = 0.0, 0.0, -1.0
        self._faults = 0
        self._gyro_repeats, self._gyro_was_live = 0, False
        self._speed_repeats, self._speed_was_live = np.zeros(12), np.zeros(12, bool)
        self._trunk_unseen, self._joint_unseen = 0.0, np.zeros(12)
        self._disagreement = [0.0, 0.0, 0.0]
        self.evidence: dict[Fault, Evidence] = {}

    def step(self, state: RobotState) -> int:
        """The faults, as bits, in a valid state."""
        last = self._last
        elapsed = ticks_between(last.tick, state.tick) if last else -1
        if 0 <= elapsed < INTERVAL:
            return self._faults
        before, self._down = self._down, downward(*state.quaternion.tolist())
        self._last = state
        if last and 0 < elapsed <= 4 * INTERVAL:  # across a gap, rates say nothing of angles
            change, dt = state.motion - last.motion, elapsed / 1000
            self._faults = (
                self._imu_frozen(state, change, dt) << Fault.IMU_FROZEN
                | self._joint_frozen(state, change, dt) << Fault.JOINT_FROZEN
                | self._imu_disagrees(before, state.gyro + last.gyro, dt) << Fault.IMU_INCONSISTENT
            )
        return self._faults

    def _imu_frozen(self, state: RobotState, change: Array, dt: float) -> bool:
        if step := max(map(abs, change[GYRO].tolist())):
            self._gyro_repeats, self._gyro_was_live = 0, step > ABRUPT
        elif self._gyro_was_live or self._trunk_should_move(state):
            self._gyro_repeats += 1
        if any(change[QUATERNION].tolist()):
            self._trunk_unseen = 0.0
        else:
            self._trunk_unseen += max(math.hypot(*state.gyro) - TRUNK_CREEP, 0.0) * dt
        return self._gyro_repeats >= GYRO_STILL or self._trunk_unseen > TRUNK_UNSEEN

    def _trunk_should_move(self, state: RobotState) -> bool:
        return not self._trunk_is_fixed and bool(np.abs(state.dq).max() > LEGS_MOVING)

    def _joint_frozen(self, state: RobotState, change: Array, dt: float) -> bool:
        same_angle, same_speed = change[JOINT_Q] == 0, change[JOINT_DQ] == 0
        live = np.abs(change[JOINT_DQ]) > ABRUPT
        self._speed_was_live = live | (same_speed & self._speed_was_live)
        self._speed_repeats = (self._speed_repeats + 1) * (same_speed & self._speed_was_live)
        turned = np.maximum(np.abs(state.dq) - JOINT_CREEP, 0.0) * dt
        self._joint_unseen = (self._joint_unseen + turned) * same_angle
        frozen = (self._speed_repeats >= SPEED_STILL) | (self._joint_unseen > JOINT_UNSEEN)
        joint = int(frozen.argmax())
        self.evidence[Fault.JOINT_FROZEN] = Evidence(joint, state.q[joint])
        return bool(frozen[joint])

    def _imu_disagrees(self, before: tuple[float, ...], twice_gyro: Array, dt: float) -> bool:
        (x, y, z), (p, q, r) = before, (twice_gyro * (dt / 2)).tolist()
        predicted = x + y * r - z * q, y + z * p - x * r, z + x * q - y * p
        kept = 1 - dt / DISAGREEMENT_MEMORY
        self._disagreement = [
            kept * error + seen - expected
            for error, seen, expected in zip(self._disagreement, self._down, predicted, strict=True)
        ]
        return math.hypot(*self._disagreement) > MAX_DISAGREEMENT
