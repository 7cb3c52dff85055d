"""How far to believe that a foot is fixed to the ground, and how fast its leg then moves."""

import math

import numpy as np

from surefoot.arrays import Array
from surefoot.estimation.smoothing import follow
from surefoot.go2.vectors import Vector, add, dot, scale, subtract, vector_at
from surefoot.kernels import njit

# A foot's memory: its smoothed velocity over the ground, the time since it touched down, and
# the median scatter of that velocity from sample to sample.
SLIDE, STANCE_TIME, SCATTER = 0, 3, 4

SLIDE_TIME = 0.005  # s
SETTLING_TIME = 0.016  # s after touchdown, in which rubber and ground give way
# The scatter is measured, so that slip is judged against this robot's own noise.
FIRST_SCATTER, MIN_SCATTER, MAX_SCATTER = 0.06, 0.04, 0.3  # m/s; 0.1 rad/s at the joints is 0.055
SCATTER_TIME = 0.5  # s of stance in which it can change by a factor of e
DEVIATION = 1.0  # of one sample along one axis, in scatters
GRIP_SPEED = 0.4  # of sliding, in scatters, at which a foot's weight falls to a quarter


def new_grips() -> Array:
    """(4, 5) memory for `step_slide` and `step_precision`, a row for each foot."""
    grips = np.zeros((4, 5))
    grips[:, SCATTER] = FIRST_SCATTER
    return grips


@njit
def step_slide(grip: Array, miss: Vector, dt: float) -> float:
    """The foot's speed over the ground, m/s. `miss` is its leg's velocity less the filter's."""
    if grip[STANCE_TIME] > SETTLING_TIME:
        jump = subtract(miss, vector_at(grip, SLIDE))
        change = math.copysign(dt / SCATTER_TIME, dot(jump, jump) - grip[SCATTER] ** 2)
        grip[SCATTER] = min(max(grip[SCATTER] * (1 + change), MIN_SCATTER), MAX_SCATTER)
    for axis in range(3):
        grip[SLIDE + axis] = follow(grip[SLIDE + axis], miss[axis], dt, SLIDE_TIME)
    return math.sqrt(dot(vector_at(grip, SLIDE), vector_at(grip, SLIDE)))


@njit
def step_precision(grip: Array, contact: float, speed: float, variance: float, dt: float) -> float:
    """1 / the variance of this leg's velocity. `variance` is that of the filter's.

    precision = contact / (DEVIATION scatter (1 + speed^2 / ((GRIP_SPEED scatter)^2 + variance)))^2
    """
    grip[STANCE_TIME] = grip[STANCE_TIME] + dt if contact > 0 else 0.0
    if grip[STANCE_TIME] <= SETTLING_TIME:
        return 0.0
    # The weight falls faster than the speed grows, so a sliding foot has almost no pull.
    slipping = speed**2 / ((GRIP_SPEED * grip[SCATTER]) ** 2 + variance)
    return float(contact / (DEVIATION * grip[SCATTER] * (1 + slipping)) ** 2)


CATCH_UP_TIME = 0.006  # s; shorter passes on more jitter, and longer more of the speeds' noise
LARGEST_MISS = 0.02  # rad; past this an angle has jumped, or states were lost


def new_travel() -> Array:
    """(4, 3) memory for `step_speeds`: the angles that each leg's speeds have added up to."""
    return np.zeros((4, 3))


@njit
def step_speeds(reached: Array, q: Vector, dq: Vector, planted: bool, dt: float) -> Vector:
    """Hip, thigh and calf, rad/s. What was missed in a swing or an impact is never made up.

    They are corrected to add up to the angles' change: noise in reported speeds adds up, over a
    stride, to a distance that was never walked. Angles have no such drift, but their sample times
    jitter. So slip is judged on the reported speeds: on these, jitter would bias the velocity.
    """
    miss = subtract(q, add(vector_at(reached, 0), scale(dt, dq)))
    if not (planted and dot(miss, miss) < LARGEST_MISS**2):
        reached[0], reached[1], reached[2] = q
        return dq
    speeds = add(dq, scale(1 / max(CATCH_UP_TIME, dt), miss))
    reached[0], reached[1], reached[2] = add(vector_at(reached, 0), scale(dt, speeds))
    return speeds
