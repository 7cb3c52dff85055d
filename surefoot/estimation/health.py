"""Whether the velocity deserves trust: the legs carry the robot, grip, and agree with the IMU."""

import numpy as np

from surefoot.arrays import Array
from surefoot.estimation.smoothing import follow, ramp
from surefoot.go2.body import GRAVITY, MASS
from surefoot.kernels import njit

# The memory: the share of the robot's weight on its legs, and of the time with a foot that grips.
SUPPORT, TRACTION = range(2)

SUPPORT_TIME = 0.25  # s, longer than the flight of a running gait
TRACTION_TIME = 0.4  # s, about a stride
# Each pair is where health is 0, and where it is 1.
SUPPORT_RANGE = (0.15, 0.45)
TRACTION_RANGE = (0.2, 0.55)
BIAS_RANGE = (2.5, 1.5)  # m/s^2; 2 is a tilt error of 12 degrees


def new_health() -> Array:
    return np.ones(2)


@njit
def step_health(memory: Array, load: float, gripping: float, bias: float, dt: float) -> float:
    """Health, 0 to 1. `load` is on all feet, N; `gripping` is the best foot's, 0 to 1."""
    memory[SUPPORT] = follow(memory[SUPPORT], load / (MASS * GRAVITY), dt, SUPPORT_TIME)
    memory[TRACTION] = follow(memory[TRACTION], gripping, dt, TRACTION_TIME)
    carried = ramp(memory[SUPPORT], *SUPPORT_RANGE)
    return min(carried, ramp(memory[TRACTION], *TRACTION_RANGE), ramp(bias, *BIAS_RANGE))


@njit
def lifted(memory: Array) -> bool:
    """Something other than the ground has carried the robot for a while."""
    return ramp(memory[SUPPORT], *SUPPORT_RANGE) < 0.5


@njit
def adrift(memory: Array) -> float:
    """Rises from 0 to 1 when no foot has agreed with the filter for most of a stride."""
    return 1 - ramp(memory[TRACTION], *TRACTION_RANGE)
