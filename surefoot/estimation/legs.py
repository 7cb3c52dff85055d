"""What one leg says about the body: its load, from torque, and the velocity if its foot grips."""

import math

from numba import njit

from surefoot.arrays import Array
from surefoot.go2.body import FOOT_RADIUS, IMU_POSITION
from surefoot.go2.kinematics import leg_kinematics, solve
from surefoot.go2.state import GYRO, JOINT_DQ, JOINT_Q, JOINT_TAU
from surefoot.go2.vectors import Vector, add, cross, scale, subtract, vector_at

_GYRO, _Q, _DQ, _TAU = GYRO.start, JOINT_Q.start, JOINT_DQ.start, JOINT_TAU.start
LEG_WEIGHT = 5.0  # N that the thigh and calf put on the foot with no help from the motors


@njit(cache=True, error_model="numpy")
def read_leg(leg: int, motion: Array, up: Vector) -> tuple[Vector, Vector, Vector]:
    """The foot centre (m), the ground's force on it (N), and the IMU's velocity (m/s)."""
    q, dq = vector_at(motion, _Q + 3 * leg), vector_at(motion, _DQ + 3 * leg)
    foot, (a, b, c) = leg_kinematics(leg, q)
    transposed = (a[0], b[0], c[0]), (a[1], b[1], c[1]), (a[2], b[2], c[2])
    force = subtract(scale(LEG_WEIGHT, up), solve(transposed, vector_at(motion, _TAU + 3 * leg)))

    gyro = vector_at(motion, _GYRO)
    swing = add(add(scale(dq[0], a), scale(dq[1], b)), scale(dq[2], c))
    relative = add(swing, cross(gyro, subtract(foot, vector_at(IMU_POSITION, 0))))
    # A gripping foot is a ball that rolls, so its centre moves: about 8% of the walking speed.
    bend = dq[1] + dq[2]
    spin = add(gyro, (dq[0], bend * math.cos(q[0]), bend * math.sin(q[0])))
    return foot, force, subtract(scale(FOOT_RADIUS, cross(spin, up)), relative)
