"""Joint speeds of a stance leg, corrected so that they add up to the angles' change.

Noise in reported speeds adds up, over a stride, to a distance that was never walked. Angles have
no such drift, but their sample times jitter. So slip is judged on the reported speeds alone: judged
on these, jitter would pick the samples and bias the velocity.
"""

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.vectors import Vector, add, dot, scale, subtract, vector_at
from surefoot.kernels import njit

CATCH_UP_TIME = 0.006  # s; shorter passes on more jitter, and longer more of the speeds' noise
LARGEST_MISS = 0.02  # rad; past this an angle has jumped, or states were lost


def new_travel() -> Array:
    """(4, 3) memory for `step_speeds`: the angles that each leg's speeds have added up to."""
    return np.zeros((4, 3))


@njit
def step_speeds(reached: Array, q: Vector, dq: Vector, planted: bool, dt: float) -> Vector:
    """Hip, thigh and calf, rad/s. What was missed in a swing or an impact is never made up."""
    miss = subtract(q, add(vector_at(reached, 0), scale(dt, dq)))
    if not (planted and dot(miss, miss) < LARGEST_MISS**2):
        reached[0], reached[1], reached[2] = q
        return dq
    speeds = add(dq, scale(1 / max(CATCH_UP_TIME, dt), miss))
    reached[0], reached[1], reached[2] = add(vector_at(reached, 0), scale(dt, speeds))
    return speeds
