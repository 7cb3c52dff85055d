"""Where the feet are and what they carry, from the joints and the IMU alone."""

from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.body import SIDE
from surefoot.go2.kinematics import leg_kinematics, solve
from surefoot.go2.rotations import downward
from surefoot.go2.state import JOINT_Q, JOINT_TAU, MOTION_SLOTS, RobotState
from surefoot.go2.vectors import dot, vector_at
from surefoot.kernels import bind

_Q, _TAU = JOINT_Q.start, JOINT_TAU.start


class Stance(NamedTuple):
    depth: list[float]  # m of each foot below the base origin, along gravity
    load: list[float]  # N that each foot presses down with, by the reported torques
    reach: list[float]  # m of each foot outwards from the centre line


class StanceReader:
    """A function from a state to its `Stance`, compiled when it is made."""

    def __init__(self) -> None:
        self._motion, self._stance = np.zeros(len(MOTION_SLOTS)), np.zeros((3, 4))
        self._read = bind(_read_stance, self._motion, self._stance)

    def __call__(self, state: RobotState) -> Stance:
        self._motion[...] = state.motion
        self._read()
        return Stance(*self._stance.tolist())


def _read_stance(motion: Array, stance: Array) -> None:
    depth, load, reach = stance[0], stance[1], stance[2]
    down = downward(motion[0], motion[1], motion[2], motion[3])
    for leg in range(4):
        foot, jacobian = leg_kinematics(leg, vector_at(motion, _Q + 3 * leg))
        depth[leg], reach[leg] = dot(foot, down), SIDE[leg] * foot[1]
        load[leg] = dot(solve(jacobian, down), vector_at(motion, _TAU + 3 * leg))  # down' J^-T tau
