"""The last step before the wire: limit torque, and motion into the joint stops."""

from functools import partial

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.command import KD, KP, MotorCommand, Q
from surefoot.go2.joints import LOWER, MAX_TORQUE, UPPER
from surefoot.go2.state import JOINT_DQ, JOINT_Q, MOTION_SLOTS, RobotState
from surefoot.safety.binding import Bind

MAX_KP = 200.0  # N m / rad
MAX_KD = 10.0  # N m s / rad
# Policies aim past a joint's range to get torque. That is allowed far from the stop, and fades
# to nothing at the stop: 0.1 rad away from it, the target may lie 0.5 rad beyond it.
OVERREACH_SLOPE = 5.0
_SOFTEST = 1e-6  # N m / rad, to divide by where a joint has no stiffness


class Limiter:
    """A function that moves each target towards its joint until

        abs(kp (q* - q) - kd dq) <= tau_max

    Each call overwrites the result of the last.
    """

    def __init__(self, bind: Bind = partial) -> None:
        self._command, self._motion = np.zeros((5, 12)), np.zeros(len(MOTION_SLOTS))
        self._limit = bind(limit, self._command, self._motion)

    def __call__(self, command: MotorCommand, state: RobotState) -> MotorCommand:
        self._command[...], self._motion[...] = command, state.motion
        self._limit()
        return self._command


def limit(command: MotorCommand, motion: Array) -> None:
    for joint in range(12):
        q, dq = motion[JOINT_Q][joint], motion[JOINT_DQ][joint]
        gains = command[KP, joint], command[KD, joint]
        command[Q, joint] = limited_target(joint, command[Q, joint], q, dq, *gains)


def limited_target(joint: int, target: float, q: float, dq: float, kp: float, kd: float) -> float:
    lowest = LOWER[joint] - OVERREACH_SLOPE * max(q - LOWER[joint], 0.0)
    highest = UPPER[joint] + OVERREACH_SLOPE * max(UPPER[joint] - q, 0.0)
    target = min(max(target, lowest), highest)
    kp, braking = max(kp, _SOFTEST), kd * dq
    lowest = q - max(MAX_TORQUE[joint] - braking, 0.0) / kp
    highest = q + max(MAX_TORQUE[joint] + braking, 0.0) / kp
    return float(min(max(target, lowest), highest))
