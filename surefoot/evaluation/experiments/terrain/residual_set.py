"""Samples of state, input and terrain, with the residual of each (section 4.3)."""

import numpy as np

from surefoot.arrays import Array
from surefoot.evaluation.experiments.terrain.ground import (
    CELL,
    SEVERITIES,
    SIDE_CELLS,
    SUPPORT,
    Ground,
    terrain_residual,
)

SAMPLES = 5000
# m/s^2 and rad/s^2: half of gravity, and about what the body's weight gives at the feet's reach.
INPUT_LIMITS = np.array([5.0, 5.0, 5.0, 100.0, 50.0, 30.0])
COMPONENTS = ("vx", "vy", "vz", "wx", "wy", "wz")
_MAPS = 10  # of each severity
_HALF_MAP = CELL * SIDE_CELLS / 2
_STATE_CENTRE = np.array([_HALF_MAP, 0, 0, 0, 0, 0, 0.4, 0, 0, 0, 0, 0])
_STATE_REACH = np.array([_HALF_MAP, _HALF_MAP, 0.1, 0.3, 0.3, 0.3, 0.4, 0.3, 0.3, 1, 1, 1])


def residual_set(samples: int = SAMPLES) -> tuple[Array, Array, Array]:
    """The 22 inputs of Eq. 60, the six residuals, and what they would be with a central contact.

    The contact point is random and not an input, so the last is the best possible prediction.
    """
    random = np.random.default_rng([0, 0])  # rollouts use [1, seed], so they meet other maps
    maps = [Ground(each, random) for each in SEVERITIES.values() for _ in range(_MAPS)]
    states = _STATE_CENTRE + _STATE_REACH * random.uniform(-1, 1, (samples, 12))
    inputs = INPUT_LIMITS * random.uniform(-1, 1, (samples, 6))
    terrain = np.array([maps[n % len(maps)].descriptor(state) for n, state in enumerate(states)])
    contacts = SUPPORT * random.uniform(-1, 1, (samples, 2))
    residuals, expected = (
        np.array(list(map(terrain_residual, states, terrain, points)))
        for points in (contacts, 0 * contacts)
    )
    return np.hstack([states, inputs, terrain]), residuals, expected
