"""Orientation from a wxyz quaternion that turns base-frame vectors into the world frame."""

import numpy as np

from surefoot.arrays import Array

Quaternion = tuple[float, float, float, float]


def downward(w: float, x: float, y: float, z: float) -> tuple[float, float, float]:
    """`projected_gravity` on a quaternion's parts, in a form that numba can compile too."""
    return 2 * (w * y - x * z), -2 * (w * x + y * z), 2 * (x * x + y * y) - 1


def into_base(turn: Quaternion, vector: tuple[float, float, float]) -> tuple[float, float, float]:
    """A world-frame vector in the base frame: v + 2 u x (u x v - w v), with u = (x, y, z)."""
    (w, x, y, z), (a, b, c) = turn, vector
    i, j, k = y * c - z * b - w * a, z * a - x * c - w * b, x * b - y * a - w * c
    return a + 2 * (y * k - z * j), b + 2 * (z * i - x * k), c + 2 * (x * j - y * i)


def tilted(turn: Quaternion, mount: Array) -> Quaternion:
    """`turn` as an IMU reports it whose `mount` is off by the quaternion (w, x, y, 0)."""
    a, b, c, d = turn
    w = a * mount[0] - b * mount[1] - c * mount[2]
    x = a * mount[1] + b * mount[0] - d * mount[2]
    y = a * mount[2] + c * mount[0] + d * mount[1]
    z = b * mount[2] - c * mount[1] + d * mount[0]
    return w, x, y, z


def projected_gravity(quaternion: Array) -> Array:
    """The downward unit vector in the base frame. (4,) to (3,), or (n, 4) to (n, 3)."""
    # Plain floats are several times faster than numpy scalars for a single quaternion.
    return np.array(downward(*(quaternion.tolist() if quaternion.ndim == 1 else quaternion.T))).T


def tilt(quaternion: Array) -> Array:
    """Angle between the base's z axis and the vertical, rad. (4,) to (), or (n, 4) to (n,)."""
    angle: Array = np.arccos(np.clip(-projected_gravity(quaternion).T[2], -1.0, 1.0))
    return angle


def roll_pitch_yaw(quaternion: Array) -> Array:
    """ZYX Euler angles as the robot reports them, rad. (4,) to (3,), or (n, 4) to (n, 3)."""
    w, x, y, z = quaternion.tolist() if quaternion.ndim == 1 else quaternion.T
    roll = np.arctan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
    across, along = 2 * (w * z + x * y), 1 - 2 * (y * y + z * z)
    pitch = np.arctan2(2 * (w * y - x * z), np.hypot(across, along))
    return np.array([roll, pitch, np.arctan2(across, along)]).T
