"""Learn how far short of its command the policy settles."""

import numpy as np

from surefoot.arrays import Array
from surefoot.supervisor.config import PERIOD
from surefoot.supervisor.interface import limited

LEARNING_TIME = 1.5  # s
LARGEST = np.array([0.4, 0.3, 0.5])  # m/s, m/s, rad/s
# Below this command an error is put down mostly to the offset, and above it mostly to the gain.
CROSSOVER = 0.2


class SteadyError:
    """Per axis, an offset (a slope, a pull) plus a share of the command (a weak policy, a load).

    Both are in units of command, and fitted by normalised least mean squares. The second keeps
    what was learned right when the operator changes speed or direction.
    """

    def __init__(self, with_gain: bool) -> None:
        self._with_gain = with_gain
        self.reset()

    def reset(self) -> None:
        self._offset, self._gain = np.zeros(3), np.zeros(3)

    def at(self, wanted: Array) -> Array:
        return limited(self._offset + self._gain * wanted, LARGEST)

    def learn(self, wanted: Array, observed: Array, weight: Array) -> None:
        """Move towards the error `observed` under `wanted`, per axis by `weight`, 0 to 1."""
        wanted = wanted * self._with_gain
        expected = self._offset + self._gain * wanted
        moved = limited(expected + PERIOD / LEARNING_TIME * (observed - expected), LARGEST)
        change = weight * (moved - expected) / (CROSSOVER**2 + wanted * wanted)
        self._offset += change * CROSSOVER**2
        self._gain += change * wanted
