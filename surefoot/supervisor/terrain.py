"""Four numbers for the ground near the robot (Eq. 53 to 55), from a height map or from footholds.

A descriptor is the height (m), the inclinations ahead and to the left (rad, rising is positive)
and the roughness (m, the standard deviation of the heights).
"""

import math
from collections.abc import Callable

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.kinematics import foot_positions
from surefoot.go2.rotations import projected_gravity, roll_pitch_yaw
from surefoot.supervisor.config import SUPERVISOR_PERIOD
from surefoot.supervisor.interface import NO_TERRAIN, SupervisorInput

FOOTHOLDS_KEPT = 3  # for each foot: about 1.5 s of a trot
# m ahead and to the left: the ground under the four feet, every 0.1 m.
_UNDERFOOT = np.mgrid[-3:4, -2:3].reshape(2, -1).T / 10


def describe(offsets: Array, heights: Array) -> Array:
    """From a plane through `heights` (n,) at `offsets` (n, 2) ahead and to the left."""
    height = heights.mean()
    slopes = np.linalg.lstsq(offsets - offsets.mean(axis=0), heights - height)[0]
    return np.array([height, *np.arctan(slopes), heights.std()])


def from_height_map(heights: Callable[[Array], Array], position: Array, quaternion: Array) -> Array:
    """Under a robot at `position`, by its heading. `heights` takes rows of world x and y."""
    points = position[:2] + _UNDERFOOT @ _turn(roll_pitch_yaw(quaternion)[2]).T
    return describe(_UNDERFOOT, heights(points))


class Footholds:
    """The descriptor from where the feet last stood, which is all that a blind robot knows.

    Heights are relative to the start of the walk, and drift with the estimated velocity.
    """

    def __init__(self) -> None:
        foot_positions(np.zeros(12))  # compiled now, not in the first tick
        self.reset()

    def reset(self) -> None:
        self._holds: Array | None = None  # (4, FOOTHOLDS_KEPT, 3) in the world, the newest first
        self._base = np.zeros(3)
        self._standing = np.ones(4, bool)

    def step(self, sample: SupervisorInput) -> Array:
        """Call it once in every supervisor period."""
        to_world, heading = _rotation(sample.quaternion)
        feet, velocity = foot_positions(sample.q) @ to_world.T, to_world @ sample.twist[:3]
        if not math.isfinite(feet.sum() + velocity.sum()):
            return NO_TERRAIN
        if self._holds is None:
            self._base[2] = -feet[:, 2].mean()
            self._holds = np.repeat((self._base + feet)[:, None], FOOTHOLDS_KEPT, axis=1)
        holds, standing = self._holds, sample.contacts > 0.5
        self._base += SUPERVISOR_PERIOD * velocity
        landed, self._standing = standing & ~self._standing, standing
        holds[landed, 1:] = holds[landed, :-1]
        holds[landed, 0] = self._base + feet[landed]
        points = holds.reshape(-1, 3)
        return describe(points[:, :2] @ heading, points[:, 2])


def _turn(yaw: float) -> Array:
    return np.array([[math.cos(yaw), -math.sin(yaw)], [math.sin(yaw), math.cos(yaw)]])


def _rotation(quaternion: Array) -> tuple[Array, Array]:
    """From the base to the world (3, 3), and from the heading to the world (2, 2)."""
    w, x, y, z = quaternion.tolist()
    rows: list[list[float]] = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        (-projected_gravity(quaternion)).tolist(),
    ]
    return np.array(rows), _turn(math.atan2(rows[1][0], rows[0][0]))
