"""The risk at which a catch is worth its price, which depends on what the robot is dealing with."""

import math

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.catch.risk import FEET, FORCE, FRAME, TORQUES
from surefoot.kernels import bind

# Log odds of a fall. On a floor, lively gaits reach high odds and walk on, and a catcher can still
# save a late stumble. Elsewhere it has to come sooner. After a hard shove, a catch costs nothing.
ON_A_FLOOR, ON_BAD_GROUND, SHOVED = 4.5, 1.5, 0.0
# Each sign fades in over its range.
UNEVEN = 0.012, 0.02  # m between the heights of the two feet that carry most
SLIPPERY = 0.45, 0.7  # m/s between their velocities
SHOVE = 7.0, 11.0  # m/s^2 of level specific force, as `Posture` has it over 0.05 s
GROUND_MEMORY = 1.0  # s
_LOADED = 4.0  # N m at the knee
_MOST_STEP, _MOST_SLIP = 0.06, 1.5  # m and m/s that one tick counts for
_PRESUMED = 0.05  # share of the memory that is taken for a floor, so that one tick decides nothing


class Trigger:
    """The log odds of a fall above which a catch begins.

    The ground is judged by pairs of loaded feet. On a floor they are level and keep their
    distance, in a stumble too.
    """

    def __init__(self) -> None:
        self._posture, self._ground = np.zeros(2 * FRAME), np.zeros(3)
        self._level = bind(_level, self._posture, self._ground)

    def reset(self) -> None:
        self._ground[:] = 0.0

    def step(self, posture: Array, dt: float) -> float:
        self._posture[:] = posture[: 2 * FRAME]
        return self._level(dt)


def _level(posture: Array, ground: Array, dt: float) -> float:
    """`ground` has running means: the share of ticks with a pair, its step, and its slip."""
    knees = posture[TORQUES + 2 : FRAME : 3]
    first, second = (0, 1) if knees[0] > knees[1] else (1, 0)
    for leg in range(2, 4):
        if knees[leg] > knees[first]:
            first, second = leg, first
        elif knees[leg] > knees[second]:
            second = leg
    one, other = posture[FEET + 6 * first :], posture[FEET + 6 * second :]
    step = min(abs(one[2] - other[2]), _MOST_STEP)
    slip = min(math.hypot(one[3] - other[3], one[4] - other[4]), _MOST_SLIP)
    for index, value in enumerate((1.0, step, slip)):
        ground[index] += dt / GROUND_MEMORY * (value * (knees[second] > _LOADED) - ground[index])
    seen = ground[0] + _PRESUMED
    bad = max(_share(ground[1] / seen, UNEVEN), _share(ground[2] / seen, SLIPPERY))
    level = ON_A_FLOOR + bad * (ON_BAD_GROUND - ON_A_FLOOR)
    force = math.hypot(posture[FRAME + FORCE], posture[FRAME + FORCE + 1])
    return level + _share(force, SHOVE) * (SHOVED - level)


def _share(value: float, span: tuple[float, float]) -> float:
    return min(max((value - span[0]) / (span[1] - span[0]), 0.0), 1.0)
