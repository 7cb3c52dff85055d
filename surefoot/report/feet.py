"""What each foot does, from the joints and the IMU.

Vectors are in the level frame: x along the robot's heading, y to its left, z up.
"""

import math
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.estimation.legs import LEG_WEIGHT, MAX_LOAD, leg_velocity
from surefoot.go2.body import FOOT_RADIUS, IMU_POSITION
from surefoot.go2.kinematics import leg_kinematics, solve
from surefoot.go2.rotations import projected_gravity
from surefoot.go2.vectors import add, cross, dot, scale, subtract, vector_at
from surefoot.kernels import njit

_SHAPES = (4,), (4,), (4, 3), (4, 3), (3,)  # of each of `Feet`, at one state


class Feet(NamedTuple):
    """The feet at each of n states."""

    depth: Array  # (n, 4) m, of each sole below the base
    knee_depth: Array  # (n, 4) m
    force: Array  # (n, 4, 3) N, of the ground on each foot: -J^-T tau
    velocity: Array  # (n, 4, 3) m/s over the ground, less a gripping foot's rolling
    specific_force: Array  # (n, 3) m/s^2, the accelerometer's reading


def feet_of(
    quaternion: Array, gyro: Array, accelerometer: Array, joints: list[Array], velocity: Array
) -> Feet:
    """`joints` are q, dq and tau. `velocity` is the base's, in its own frame."""
    signals = *joints, -projected_gravity(quaternion), gyro, accelerometer, velocity
    count = len(quaternion)
    feet = Feet(*(np.empty((count, *shape), np.float32) for shape in _SHAPES))
    _feet(np.concatenate(signals, axis=1, out=np.empty((count, 48))), *feet)
    return feet


@njit
def _feet(
    states: Array,
    depth: Array,
    knee_depth: Array,
    force: Array,
    velocity: Array,
    specific_force: Array,
) -> None:
    for n, row in enumerate(states):
        up, gyro = vector_at(row, 36), vector_at(row, 39)
        left = cross(up, (1.0, 0.0, 0.0))
        left = scale(1 / math.sqrt(dot(left, left)), left)
        axes = cross(left, up), left, up
        of_imu = add(vector_at(row, 45), cross(gyro, vector_at(IMU_POSITION, 0)))
        for axis in range(3):
            specific_force[n, axis] = dot(axes[axis], vector_at(row, 42))
        for leg in range(4):
            q, dq = vector_at(row, 3 * leg), vector_at(row, 12 + 3 * leg)
            foot, (a, b, c) = leg_kinematics(leg, q)
            transposed = (a[0], b[0], c[0]), (a[1], b[1], c[1]), (a[2], b[2], c[2])
            pressing = solve(transposed, vector_at(row, 24 + 3 * leg))
            sliding = subtract(of_imu, leg_velocity(leg, q, dq, gyro))
            depth[n, leg] = FOOT_RADIUS - dot(foot, up)
            # The calf's column of the Jacobian is its axis crossed with the calf itself.
            calf = cross(c, (0.0, math.cos(q[0]), math.sin(q[0])))
            knee_depth[n, leg] = dot(subtract(calf, foot), up)
            for axis in range(3):
                load = LEG_WEIGHT * (axis == 2) - dot(axes[axis], pressing)
                force[n, leg, axis] = (
                    math.copysign(MAX_LOAD, load) if abs(load) > MAX_LOAD else load
                )
                velocity[n, leg, axis] = dot(axes[axis], sliding)
