"""How far past its command the policy settles. Vectors are vx, vy and wz."""

import numpy as np

from surefoot.arrays import Array
from surefoot.supervisor.config import SUPERVISOR_PERIOD
from surefoot.supervisor.interface import limited

LEARNING_TIMES = np.array([0.8, 3.0, 1.0])  # s; faster, and it would chase the policy's own sway
# These are in m/s, m/s and rad/s.
EVEN_SPLIT = np.array([0.1, 0.2, 0.4])  # the command at which both terms learn equally fast
LARGEST_MISS = np.array([0.25, 0.08, 0.15])  # a larger one is a lurch, and counts as this
LARGEST_OFFSET = np.array([0.33, 0.3, 0.5])
FREED = 0.12  # by so much smaller than the offset, a disturbance says that a hindrance has gone
UNLEARNING_PACE = 3.0  # then, so that the robot does not lunge


class Offset:
    """A line through each axis's disturbance, fitted by normalised least mean squares.

        offset = slope * wanted + constant

    The slope carries what was learnt at one command over to the next, and to its reverse.
    """

    def __init__(self) -> None:
        self._slope, self._constant = np.zeros((2, 3))

    def at(self, wanted: Array) -> Array:
        return limited(self._slope * wanted + self._constant, LARGEST_OFFSET)

    def learn(self, wanted: Array, disturbance: Array, pace: float) -> None:
        """`pace` scales the rate of learning, from 0 to 1."""
        offset = self._slope * wanted + self._constant
        # The way back to zero is never slowed.
        low, high = np.minimum(offset - LARGEST_MISS, 0.0), np.maximum(offset + LARGEST_MISS, 0.0)
        target = limited(np.minimum(np.maximum(disturbance, low), high), LARGEST_OFFSET)
        step = pace * SUPERVISOR_PERIOD / LEARNING_TIMES * (target - offset)
        step[np.abs(offset) - np.abs(target) > FREED] *= UNLEARNING_PACE
        step /= wanted**2 + EVEN_SPLIT**2
        self._slope += step * wanted
        self._constant += step * EVEN_SPLIT**2
