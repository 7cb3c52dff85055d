"""Where the feet are and what they carry, from the joints and the IMU alone."""

from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.body import SIDE
from surefoot.go2.kinematics import leg_kinematics, solve
from surefoot.go2.rotations import projected_gravity
from surefoot.go2.state import RobotState
from surefoot.go2.vectors import dot, vector_at
from surefoot.kernels import njit


class Stance(NamedTuple):
    depth: Array  # (4,) m of each foot below the base origin, along gravity
    load: Array  # (4,) N that each foot presses down with, by the reported torques
    reach: Array  # (4,) m of each foot outwards from the centre line


def stance_of(state: RobotState) -> Stance:
    return Stance(*_stance(state.q, state.tau, projected_gravity(state.quaternion)))


@njit(cache=True)
def _stance(q: Array, tau: Array, gravity: Array) -> tuple[Array, Array, Array]:
    depth, load, reach, down = np.empty(4), np.empty(4), np.empty(4), vector_at(gravity, 0)
    for leg in range(4):
        foot, jacobian = leg_kinematics(leg, vector_at(q, 3 * leg))
        depth[leg], reach[leg] = dot(foot, down), SIDE[leg] * foot[1]
        load[leg] = dot(solve(jacobian, down), vector_at(tau, 3 * leg))  # down' J^-T tau
    return depth, load, reach
