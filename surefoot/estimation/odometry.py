"""Where the robot is and how it moves, apart from the odometer so that readers need not load numba.

The odometry frame is level, and has its origin and x axis where the run began. A blind robot cannot
tell a long slope from its IMU's tilt, so z is the height above the ground underfoot.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.rotations import roll_pitch_yaw

# Deviations while walking, from field robots on rough ground.
HEIGHT_DEVIATION = 0.02  # m
TILT_DEVIATION = 0.01  # rad
VELOCITY_DEVIATION = np.array([0.02, 0.02, 0.04])  # m/s
LOST_VELOCITY_DEVIATION = 0.5  # m/s, added at no health
ANGULAR_VELOCITY_DEVIATION = np.array([0.15, 0.15, 0.05])  # rad/s; mostly the state's age

_PLANAR = np.ix_([0, 1, 5], [0, 1, 5])
_SYMMETRIC = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])


class PlanarPose(NamedTuple):
    """The odometer's result."""

    pose: Array  # (3,) x and y in m, and yaw in rad, which counts whole turns
    pose_covariance: Array  # (6,) of those: xx, xy, x yaw, yy, y yaw, yaw yaw
    gyro_bias: Array  # (3,) rad/s, base frame


class Odometry(NamedTuple):
    """Pose and twist, laid out as in ROS's nav_msgs/Odometry."""

    position: Array  # (3,) m
    quaternion: Array  # (4,) wxyz, base to odometry frame
    pose_covariance: Array  # (6, 6): x, y, z, roll, pitch, yaw
    velocity: Array  # (3,) m/s, base frame
    angular_velocity: Array  # (3,) rad/s, base frame
    twist_covariance: Array  # (6, 6)


class _Tick(Protocol):
    """What a `GuardTick` holds of the estimate."""

    @property
    def pose(self) -> Array: ...
    @property
    def pose_covariance(self) -> Array: ...
    @property
    def gyro_bias(self) -> Array: ...
    @property
    def velocity(self) -> Array: ...
    @property
    def height(self) -> float: ...
    @property
    def estimate_health(self) -> float: ...


def odometry_of(tick: _Tick, quaternion: Array, gyro: Array) -> Odometry:
    """From a guard's tick, and the IMU's readings in the state that it consumed."""
    x, y, yaw = tick.pose.tolist()
    half = (yaw - roll_pitch_yaw(quaternion)[2]) / 2
    w, i, j, k = quaternion.tolist()
    turned = math.cos(half) * quaternion + math.sin(half) * np.array([-k, -j, i, w])
    pose_covariance = np.diag(np.square([0, 0, HEIGHT_DEVIATION, *[TILT_DEVIATION] * 2, 0]))
    pose_covariance[_PLANAR] = tick.pose_covariance[_SYMMETRIC]
    linear = VELOCITY_DEVIATION + LOST_VELOCITY_DEVIATION * (1 - tick.estimate_health)
    return Odometry(
        np.array([x, y, tick.height]),
        turned,
        pose_covariance,
        tick.velocity,
        gyro - tick.gyro_bias,
        np.diag(np.square([*linear, *ANGULAR_VELOCITY_DEVIATION])),
    )
