"""The Go2's motors: their torque-speed limit, and the power that they draw.

Damping, dry friction and rotor inertia belong to the joints, so the physics engine applies them.
"""

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.joints import MAX_SPEED, MAX_TORQUE
from surefoot.kernels import njit

# Unitree's curve for this motor holds full torque to 13.5 rad/s and reaches zero at 30.
_FULL_TORQUE_SPEED = 0.45  # of MAX_SPEED
_STALL_LOSS = 150.0  # W of heat in one motor at full torque: plausible, and not measured


@njit
def joint_torque(joint: int, wanted: float, dq: float) -> float:
    """What a motor can give of `wanted`, N m. Speed takes from driving, never from braking."""
    headroom = (1.0 - np.sign(wanted) * dq / MAX_SPEED[joint]) / (1.0 - _FULL_TORQUE_SPEED)
    available = MAX_TORQUE[joint] * min(max(headroom, 0.0), 1.0)
    return float(min(max(wanted, -available), available))


def motor_power(joint: int, squared_torque: float, driving_power: float) -> float:
    """W that a motor draws: its heat, and the work that it does. Braking gives nothing back."""
    return float(_STALL_LOSS * (squared_torque / MAX_TORQUE[joint] ** 2) + driving_power)


@njit
def limit_torque(wanted: Array, dq: Array) -> Array:
    """`joint_torque` of every motor."""
    torque, speeds = np.empty(wanted.shape), np.broadcast_to(dq, wanted.shape)
    for index in np.ndindex(wanted.shape):
        torque[index] = joint_torque(index[-1], float(wanted[index]), float(speeds[index]))
    return torque
