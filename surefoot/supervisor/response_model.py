"""The nominal command-response model: each velocity lags its command (Eq. 13 to 20)."""

import math

import numpy as np

from surefoot.arrays import Array
from surefoot.supervisor.config import SUPERVISOR_PERIOD, TimeConstants


def is_one_step(interval: float) -> bool:
    """Whether two samples this many seconds apart are successive steps of a model."""
    return abs(interval - SUPERVISOR_PERIOD) < SUPERVISOR_PERIOD / 2


class ResponseModel:
    """A one-step predictor: twist' = twist + period / time_constant (command - twist)."""

    def __init__(self, time_constants: TimeConstants) -> None:
        self._shares = [SUPERVISOR_PERIOD / seconds for _, seconds in time_constants]
        self.reset()

    def reset(self) -> None:
        self._twist = [0.0] * 6
        self._time = -math.inf

    def residual(self, twist: Array, applied: Array, now: float) -> Array | None:
        """Eq. 20, `applied` being the command since the last call. None if that is no step ago."""
        before, self._twist = self._twist, twist.tolist()
        interval, self._time = now - self._time, now
        if not is_one_step(interval):
            return None
        # Plain floats: from cold caches each of numpy's operations costs several microseconds.
        vx, vy, wz = applied.tolist()
        axes = zip(self._twist, before, self._shares, (vx, vy, 0.0, 0.0, 0.0, wz), strict=True)
        return np.array([new - old - share * (told - old) for new, old, share, told in axes])
