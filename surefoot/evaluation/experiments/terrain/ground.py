"""Smoothed random ground, and what it does to a rigid body (sections 4.2 and 4.3).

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


class Ground:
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
