"""How far to believe that a foot is fixed to the ground, from how the IMU sees it move."""

import numpy as np
from numba import njit

from surefoot.arrays import Array
from surefoot.estimation.smoothing import follow, ramp
from surefoot.go2.vectors import Vector, dot, vector_at

# A foot's memory: its smoothed velocity over the ground, and the time since it touched down.
SLIDE, STANCE_TIME = 0, 3

SLIDE_TIME = 0.003  # s, enough to smooth the noise in joint speeds
SETTLING_TIME = 0.04  # s after touchdown, in which rubber and ground give way
GRIP_SPEED = 0.03  # m/s of sliding at which a foot's weight falls to a quarter
GRIP_DEVIATIONS = 2.0  # of the filter's own velocity, which widen that speed


def new_grips() -> Array:
    """(4, 4) memory for `step_slide` and `step_grip`, a row for each foot."""
    return np.zeros((4, 4))


@njit(cache=True)
def step_slide(grip: Array, miss: Vector, dt: float) -> float:
    """The foot's speed over the ground, m/s. `miss` is its leg's velocity less the filter's."""
    for axis in range(3):
        grip[SLIDE + axis] = follow(grip[SLIDE + axis], miss[axis], dt, SLIDE_TIME)
    return float(np.sqrt(dot(vector_at(grip, SLIDE), vector_at(grip, SLIDE))))


@njit(cache=True, error_model="numpy")
def step_grip(grip: Array, contact: float, speed: float, variance: float, dt: float) -> float:
    """The weight of this leg's velocity, 0 to 1. `variance` is that of the filter's."""
    grip[STANCE_TIME] = grip[STANCE_TIME] + dt if contact > 0 else 0.0
    settled = ramp(grip[STANCE_TIME], SETTLING_TIME / 2, SETTLING_TIME)
    # The weight falls faster than the speed grows, so a sliding foot has almost no pull.
    slipping = speed**2 / (GRIP_SPEED**2 + GRIP_DEVIATIONS**2 * variance)
    return contact * settled / (1 + slipping) ** 2
