"""Smoothed random ground, what it does to a rigid body, and samples of that (sections 4.2, 4.3).

The paper gives no model of the terrain's force. This one is ours, and has no fitted constant.
"""

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

from surefoot.arrays import Array
from surefoot.go2.body import FOOT_RADIUS, GRAVITY, MASS
from surefoot.supervisor.terrain import describe

SEVERITIES = {"mild": 0.010, "medium": 0.025, "severe": 0.050}  # m, deviation of the height
# The paper gives neither of these. Table 6's ratios of slope and roughness to height imply them.
SMOOTHING, CELL = 0.75, 0.05  # m
SIDE_CELLS = 200  # the map repeats every 10 m

BODY_PERIOD = 0.05  # s
INERTIA = np.array([0.188, 0.499, 0.532])  # kg m^2, of our model standing, about its centre of mass
STANDING_HEIGHT = 0.3  # m
SUPPORT = np.array([0.19, 0.14])  # m from the centre to the feet, ahead and to the side
_NEIGHBOURS = np.mgrid[-1:2, -1:2].reshape(2, -1).T  # cells

SAMPLES = 5000
# m/s^2 and rad/s^2: half of gravity, and about what the body's weight gives at the feet's reach.
INPUT_LIMITS = np.array([5.0, 5.0, 5.0, 100.0, 50.0, 30.0])
COMPONENTS = ("vx", "vy", "vz", "wx", "wy", "wz")
_MAPS = 10  # of each severity
_HALF_MAP = CELL * SIDE_CELLS / 2
_STATE_CENTRE = np.array([_HALF_MAP, 0, 0, 0, 0, 0, 0.4, 0, 0, 0, 0, 0])
_STATE_REACH = np.array([_HALF_MAP, _HALF_MAP, 0.1, 0.3, 0.3, 0.3, 0.4, 0.3, 0.3, 1, 1, 1])


class SmoothGround:
    """A periodic field of smoothed random heights."""

    def __init__(self, deviation: float, random: np.random.Generator) -> None:
        noise = random.standard_normal((SIDE_CELLS, SIDE_CELLS))
        smooth = gaussian_filter(noise, SMOOTHING / CELL, mode="wrap")
        self.heights: Array = deviation * (smooth - smooth.mean()) / smooth.std()  # m, [x, y]

    def descriptor(self, position: Array) -> Array:
        """At x, y of the world, with inclinations along the world's axes."""
        cells = (position[:2] / CELL + _NEIGHBOURS).T
        heights = map_coordinates(self.heights, cells, order=1, mode="grid-wrap")
        return describe(CELL * _NEIGHBOURS, heights)

    def geometry(self) -> dict[str, float]:
        """The columns of Table 6."""
        slope = np.degrees(np.arctan(np.hypot(*np.gradient(self.heights, CELL))))
        around = [np.roll(self.heights, shift, (0, 1)) for shift in _NEIGHBOURS]
        return {
            "height_sd": float(self.heights.std()),
            "slope_sd": float(slope.std()),
            "slope_max": float(slope.max()),
            "roughness": float(np.std(around, axis=0).mean()),
        }


def terrain_residual(state: Array, descriptor: Array, contact: Array) -> Array:
    """What the ground adds to the six velocities in one period (Eq. 58).

    The legs are a spring that would carry the body's weight again if the ground rose by their
    length. They push along the ground's normal, from `contact` (x, y within SUPPORT), and
    roughness drags. On level, smooth ground at height zero all of this is nothing.
    """
    height, roughness, weight = descriptor[0], descriptor[3], MASS * GRAVITY
    lift = weight * height / STANDING_HEIGHT
    drag = weight * roughness / FOOT_RADIUS * state[6:8]  # the velocity in m/s
    forward, left = -(weight + lift) * np.tan(descriptor[1:3]) - drag
    force = np.array([forward, left, lift])
    moment = np.cross([*contact, -STANDING_HEIGHT], force)
    residual: Array = BODY_PERIOD * np.concatenate([force / MASS, moment / INERTIA])
    return residual


def residual_set(samples: int = SAMPLES) -> tuple[Array, Array, Array]:
    """The 22 inputs of Eq. 60, the six residuals, and what they would be with a central contact.

    The contact point is random and not an input, so the last is the best possible prediction.
    """
    random = np.random.default_rng([0, 0])  # rollouts use [1, seed], so they meet other maps
    maps = [SmoothGround(each, random) for each in SEVERITIES.values() for _ in range(_MAPS)]
    states = _STATE_CENTRE + _STATE_REACH * random.uniform(-1, 1, (samples, 12))
    inputs = INPUT_LIMITS * random.uniform(-1, 1, (samples, 6))
    terrain = np.array([maps[n % len(maps)].descriptor(state) for n, state in enumerate(states)])
    contacts = SUPPORT * random.uniform(-1, 1, (samples, 2))
    residuals, expected = (
        np.array(list(map(terrain_residual, states, terrain, points)))
        for points in (contacts, 0 * contacts)
    )
    return np.hstack([states, inputs, terrain]), residuals, expected
