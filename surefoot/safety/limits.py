"""The last step before the wire: limit torque, and motion into the joint stops."""

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.command import KD, KP, MotorCommand, Q
from surefoot.go2.joints import LOWER, MAX_TORQUE, UPPER

MAX_KP = 200.0  # N m / rad
MAX_KD = 10.0  # N m s / rad
# Policies aim past a joint's range to get torque. That is allowed far from the stop, and fades
# to nothing at the stop: 0.1 rad away from it, the target may lie 0.5 rad beyond it.
OVERREACH_SLOPE = 5.0
_SOFTEST = 1e-6  # N m / rad, to divide by where a joint has no stiffness

_RANGE = np.array([-LOWER, UPPER])
_DIRECTIONS = np.array([[-1.0], [1.0]])


def limit(command: MotorCommand, q: Array, dq: Array) -> MotorCommand:
    """Move each target towards its joint until it asks for no more than the joint should give."""
    # Row 0 is the negative direction and row 1 the positive one, both measured outwards.
    position = _DIRECTIONS * q
    by_stop = _RANGE + OVERREACH_SLOPE * np.maximum(_RANGE - position, 0.0)
    spare_torque = np.maximum(MAX_TORQUE + _DIRECTIONS * (command[KD] * dq), 0.0)
    by_torque = position + spare_torque / np.maximum(command[KP], _SOFTEST)
    limited = command.copy()
    off_the_stops = np.minimum(np.maximum(command[Q], -by_stop[0]), by_stop[1])
    limited[Q] = np.minimum(np.maximum(off_the_stops, -by_torque[0]), by_torque[1])
    return limited
