"""Where in a stride the legs change hands."""

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.kinematics import foot_positions
from surefoot.go2.rotations import projected_gravity
from surefoot.policy_export.senses import Senses

_FIRST_PAIR = np.array([1.0, -1.0, -1.0, 1.0])  # FR and RL swing in the first half of the clock
_LOOK_AHEAD = 0.04  # s
_LEAN_AHEAD, _MAX_LEAN = 0.12, 0.1  # s, rad
_MAX_LIFT = 0.03  # m between the highest foot and the lowest


def first_phase(q: Array, dq: Array) -> Array:
    """0 or 0.5 cycles: the diagonal that is in the air lands, and the loaded one steps next."""
    phase: Array = 0.5 * (foot_positions(q + _LOOK_AHEAD * dq)[..., 2] @ _FIRST_PAIR > 0)
    return phase


def is_steady(senses: Senses) -> bool:
    """Whether all four feet are down, under a trunk that is level and is staying so."""
    down = projected_gravity(senses.quaternion)
    lean = down[:2] + _LEAN_AHEAD * np.array([senses.gyro[1], -senses.gyro[0]])
    return bool(np.ptp(foot_positions(senses.q) @ down) < _MAX_LIFT and np.hypot(*lean) < _MAX_LEAN)
