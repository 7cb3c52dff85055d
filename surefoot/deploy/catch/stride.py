"""Where in its stride a catcher with a gait clock should start."""

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.kinematics import foot_positions

_FIRST_PAIR = np.array([1.0, -1.0, -1.0, 1.0])  # FR and RL swing in the first half of the clock
_LOOK_AHEAD = 0.04  # s


def first_phase(q: Array, dq: Array) -> Array:
    """0 or 0.5 cycles: the diagonal that is in the air lands, and the loaded one steps next."""
    phase: Array = 0.5 * (foot_positions(q + _LOOK_AHEAD * dq)[..., 2] @ _FIRST_PAIR > 0)
    return phase
