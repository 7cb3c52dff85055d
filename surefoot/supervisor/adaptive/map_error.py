"""Where this robot, on this ground, differs from the policy's measured map."""

import numpy as np

from surefoot.arrays import Array
from surefoot.kernels import bind
from surefoot.supervisor.config import SUPERVISOR_PERIOD

# Standard deviations of the error in the map's offset and dead band, m/s, and in its gain.
PRIOR = np.array([0.04, 0.05, 0.08])
MEMORY = 45.0  # s in which the error may become another
NOISE = 0.12  # m/s. More than one sample has, since those of a stride are not independent.
_VARIANCES = PRIOR**2


class MapError:
    """An online GP from one axis's wanted speed r, and its share n of the command, to an error.

        k = exp(-|t - t'| / MEMORY) (1, n, r) diag(PRIOR^2) (1, n', r')

    Such a kernel makes the exact posterior a Kalman filter on three weights. What it learns at one
    command carries over to the next, and it learns fastest at one that it has not met. Errors are
    in m/s.
    """

    def __init__(self) -> None:
        self._weights, self._covariance, features = np.zeros(3), np.zeros((3, 3)), np.ones(3)
        self._update = bind(_update, self._weights, self._covariance, features, np.zeros(3))
        self.forget()

    def forget(self) -> None:
        self._weights[:], self._covariance[:] = 0.0, np.diag(_VARIANCES)

    def step(self, share: float, speed: float, seen: float, learns: bool) -> tuple[float, float]:
        """The error at this command, and the share of its prior variance that is explained."""
        return self._update(share, speed, seen, learns)


def _update(
    weights: Array,
    covariance: Array,
    features: Array,
    spread: Array,
    share: float,
    speed: float,
    seen: float,
    learns: bool,
) -> tuple[float, float]:
    features[1], features[2] = share, speed
    kept, mean, variance, prior = 1 - SUPERVISOR_PERIOD / MEMORY, 0.0, 0.0, 0.0
    for row in range(3):
        weights[row] *= kept
        spread[row] = 0.0
        for column in range(3):
            fresh = (1 - kept**2) * _VARIANCES[row] * (row == column)
            covariance[row, column] = kept**2 * covariance[row, column] + fresh
            spread[row] += covariance[row, column] * features[column]
        mean += weights[row] * features[row]
        variance += spread[row] * features[row]
        prior += _VARIANCES[row] * features[row] ** 2
    precision = learns / (variance + NOISE**2)
    miss = min(max(seen - mean, -NOISE), NOISE)  # more is a jolt
    for row in range(3):
        weights[row] += precision * spread[row] * miss
        for column in range(3):
            covariance[row, column] -= precision * spread[row] * spread[column]
    return mean + precision * variance * miss, max(1 - variance / prior, 0.0)
