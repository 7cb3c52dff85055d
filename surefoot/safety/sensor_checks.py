"""Checks for sensors that are frozen or contradict each other, while each value looks possible."""

import math
from functools import partial
from operator import add, sub

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array
from surefoot.go2.rotations import downward
from surefoot.go2.state import (
    GYRO,
    JOINT_DQ,
    JOINT_Q,
    MOTION_SLOTS,
    QUATERNION,
    RobotState,
    ticks_between,
)
from surefoot.safety.binding import Bind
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

    def __init__(self, trunk_is_fixed: bool, bind: Bind = partial) -> None:
        """`trunk_is_fixed` is for a simulator's suspended robot, whose IMU has nothing to say."""
        self._trunk_is_fixed = trunk_is_fixed
        self._sampled_at: int | None = None
        self._last: list[float] = []  # the IMU's part of that sample
        self._down = 0.0, 0.0, -1.0
        self._faults = 0
        self._gyro_repeats, self._gyro_was_live = 0, False
        self._trunk_unseen = 0.0
        self._now, self._before = np.zeros(len(MOTION_SLOTS)), np.zeros(len(MOTION_SLOTS))
        memory = np.zeros(12, bool), np.zeros(12), np.zeros(12)
        self._frozen_joint = bind(frozen_joint, self._now, self._before, *memory)
        self._disagreement = 0.0, 0.0, 0.0
        self.evidence: dict[Fault, Evidence] = {}

    def step(self, state: RobotState) -> int:
        """The faults, as bits, in a valid state."""
        sampled_at = self._sampled_at
        elapsed = -1 if sampled_at is None else ticks_between(sampled_at, state.tick)
        if 0 <= elapsed < INTERVAL:
            return self._faults
        self._before[...] = self._now
        self._now[...], self._sampled_at = state.motion, state.tick
        last, imu = self._last, state.motion[: GYRO.stop].tolist()
        before, self._down, self._last = self._down, downward(*imu[QUATERNION]), imu
        if 0 < elapsed <= 4 * INTERVAL:  # across a gap, rates say nothing of angles
            dt = elapsed / 1000
            self._faults = (
                self._imu_frozen(state, imu, last, dt) << Fault.IMU_FROZEN
                | self._joint_frozen(state, dt) << Fault.JOINT_FROZEN
                | self._imu_disagrees(before, imu[GYRO], last[GYRO], dt) << Fault.IMU_INCONSISTENT
            )
        return self._faults

    def _imu_frozen(
        self, state: RobotState, imu: list[float], last: list[float], dt: float
    ) -> bool:
        if step := max(map(abs, map(sub, imu[GYRO], last[GYRO]))):
            self._gyro_repeats, self._gyro_was_live = 0, step > ABRUPT
        elif self._gyro_was_live or self._trunk_should_move(state):
            self._gyro_repeats += 1
        if imu[QUATERNION] != last[QUATERNION]:
            self._trunk_unseen = 0.0
        else:
            self._trunk_unseen += max(math.hypot(*imu[GYRO]) - TRUNK_CREEP, 0.0) * dt
        return self._gyro_repeats >= GYRO_STILL or self._trunk_unseen > TRUNK_UNSEEN

    def _trunk_should_move(self, state: RobotState) -> bool:
        return not self._trunk_is_fixed and bool(np.abs(state.dq).max() > LEGS_MOVING)

    def _joint_frozen(self, state: RobotState, dt: float) -> bool:
        if (joint := self._frozen_joint(dt)) < 0:
            return False
        self.evidence[Fault.JOINT_FROZEN] = Evidence(joint, state.q.item(joint))
        return True

    def _imu_disagrees(
        self, before: tuple[float, ...], gyro: list[float], last_gyro: list[float], dt: float
    ) -> bool:
        x, y, z = before
        p, q, r = [twice * (dt / 2) for twice in map(add, gyro, last_gyro)]
        kept, error, seen = 1 - dt / DISAGREEMENT_MEMORY, self._disagreement, self._down
        self._disagreement = (
            kept * error[0] + seen[0] - (x + y * r - z * q),
            kept * error[1] + seen[1] - (y + z * p - x * r),
            kept * error[2] + seen[2] - (z + x * q - y * p),
        )
        return math.hypot(*self._disagreement) > MAX_DISAGREEMENT


def frozen_joint(
    now: Array, before: Array, was_live: NDArray[np.bool_], repeats: Array, unseen: Array, dt: float
) -> int:
    """The first joint that is frozen, or -1, given two samples of the motion.

    Of each joint it remembers whether its speed last changed abruptly, how often that speed has
    repeated since, and the rad that it should have turned while its angle stayed the same.
    """
    frozen = -1
    for joint in range(12):
        speed = now[JOINT_DQ][joint]
        step = abs(speed - before[JOINT_DQ][joint])
        if step > 0:
            was_live[joint], repeats[joint] = step > ABRUPT, 0
        elif was_live[joint]:
            repeats[joint] += 1
        if now[JOINT_Q][joint] != before[JOINT_Q][joint]:
            unseen[joint] = 0.0
        else:
            unseen[joint] += max(abs(speed) - JOINT_CREEP, 0.0) * dt
        if frozen < 0 and (repeats[joint] >= SPEED_STILL or unseen[joint] > JOINT_UNSEEN):
            frozen = joint
    return frozen
