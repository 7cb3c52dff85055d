"""Where the feet are and what they carry, from the joints and the IMU alone."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array
from surefoot.go2.body import SIDE
from surefoot.go2.kinematics import leg_kinematics, solve
from surefoot.go2.rotations import downward
from surefoot.go2.state import JOINT_Q, JOINT_TAU, MOTION_SLOTS, RobotState
from surefoot.go2.vectors import cross, dot, scale, vector_at
from surefoot.kernels import bind

_Q, _TAU = JOINT_Q.start, JOINT_TAU.start
MAX_FORCE = 300.0  # N: near a straight leg, torque says little about force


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


class ForceReader:
    """A function from a state to the ground's force on each foot, by the reported torques.

    It gives the level part, as ahead + left j, and the upward part, in N.
    """

    def __init__(self) -> None:
        self._motion = np.zeros(len(MOTION_SLOTS))
        self._level, self._upward = np.zeros(4, complex), np.zeros(4)
        self._read = bind(_read_forces, self._motion, self._level, self._upward)

    def __call__(self, state: RobotState) -> tuple[list[complex], list[float]]:
        self._motion[...] = state.motion
        self._read()
        return self._level.tolist(), self._upward.tolist()


def _read_forces(motion: Array, level: NDArray[np.complex128], upward: Array) -> None:
    """f = -J^-T tau"""
    down = downward(motion[0], motion[1], motion[2], motion[3])
    left = scale(1 / math.sqrt(down[1] ** 2 + down[2] ** 2 + 1e-9), (0.0, -down[2], down[1]))
    ahead = cross(down, left)
    for leg in range(4):
        _, jacobian = leg_kinematics(leg, vector_at(motion, _Q + 3 * leg))
        torque = vector_at(motion, _TAU + 3 * leg)
        force = complex(dot(solve(jacobian, ahead), torque), dot(solve(jacobian, left), torque))
        level[leg] = -force * min(MAX_FORCE / (abs(force) + 1e-9), 1.0)
        upward[leg] = dot(solve(jacobian, down), torque)
