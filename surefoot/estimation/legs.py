"""What one leg says about the body: its load, from torque, and the velocity if its foot grips."""

import math

from surefoot.arrays import Array
from surefoot.go2.body import FOOT_RADIUS, IMU_POSITION
from surefoot.go2.kinematics import leg_kinematics, solve
from surefoot.go2.rotations import downward
from surefoot.go2.state import JOINT_DQ, JOINT_Q, JOINT_TAU
from surefoot.go2.vectors import Vector, add, cross, dot, scale, subtract, vector_at
from surefoot.kernels import njit

_Q, _DQ, _TAU = JOINT_Q.start, JOINT_DQ.start, JOINT_TAU.start
_downward = njit(downward)

MAX_LOAD = 500.0  # N; near a singular pose a small torque implies any load
ROLLING_RADIUS = FOOT_RADIUS - 0.0012  # m: a loaded rubber foot is squashed
LYING_DEPTH = 0.14  # m from the base down to the lowest foot; folded legs give 0.10
LEG_WEIGHT = 5.0  # N that the thigh and calf put on the foot with no help from the motors


@njit
def upward(motion: Array) -> Vector:
    """The upward unit vector in the base frame."""
    return scale(-1.0, _downward(motion[0], motion[1], motion[2], motion[3]))


@njit
def joints_of(leg: int, motion: Array) -> tuple[Vector, Vector]:
    """The angles and speeds of one leg."""
    return vector_at(motion, _Q + 3 * leg), vector_at(motion, _DQ + 3 * leg)


@njit
def read_leg(leg: int, motion: Array, up: Vector) -> tuple[float, float]:
    """The foot centre's depth below the base (m), and its load (N)."""
    foot, (a, b, c) = leg_kinematics(leg, joints_of(leg, motion)[0])
    transposed = (a[0], b[0], c[0]), (a[1], b[1], c[1]), (a[2], b[2], c[2])
    load = LEG_WEIGHT - dot(up, solve(transposed, vector_at(motion, _TAU + 3 * leg)))
    return -dot(foot, up), min(max(load, -MAX_LOAD), MAX_LOAD)


@njit
def leg_velocity(leg: int, q: Vector, dq: Vector, gyro: Vector) -> Vector:
    """The IMU's velocity if this leg's foot grips, m/s."""
    foot, (a, b, c) = leg_kinematics(leg, q)
    swing = add(add(scale(dq[0], a), scale(dq[1], b)), scale(dq[2], c))
    relative = add(swing, cross(gyro, subtract(foot, vector_at(IMU_POSITION, 0))))
    # A gripping foot is a ball that rolls, so its centre moves: about 8% of the walking speed.
    # The ground is taken as parallel to the trunk, which also holds on a slope.
    bend = dq[1] + dq[2]
    spin = add(gyro, (dq[0], bend * math.cos(q[0]), bend * math.sin(q[0])))
    return subtract(scale(ROLLING_RADIUS, cross(spin, (0.0, 0.0, 1.0))), relative)
