"""The estimator's result, apart from it so that its readers need not load numba."""

from typing import NamedTuple

from surefoot.arrays import Array

HEALTHY = 0.5  # below this health the velocity should not be acted on


class Estimate(NamedTuple):
    """The body's motion at one state."""

    velocity: Array  # (3,) of the base origin in the base frame, m/s
    contacts: Array  # (4,) 0 to 1
    height: float  # of the base above the ground under the stance feet, m
    health: float  # 0 to 1
