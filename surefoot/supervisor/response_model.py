"""The nominal command-response model: each velocity lags its command (Eq. 13 to 20)."""

import math

import numpy as np

from surefoot.arrays import Array
from surefoot.supervisor.config import SUPERVISOR_PERIOD, TimeConstants
from surefoot.supervisor.interface import COMMANDED

DESIRED_TWIST = np.eye(6)[:, COMMANDED]  # times a command, Eq. 15


def is_one_step(interval: float) -> bool:
    """Whether two samples this many seconds apart are successive steps of a model."""
    return abs(interval - SUPERVISOR_PERIOD) < SUPERVISOR_PERIOD / 2


class ResponseModel:
    """A one-step predictor: twist' = twist + period / time_constant (command - twist)."""

    def __init__(self, time_constants: TimeConstants) -> None:
        share = SUPERVISOR_PERIOD / np.array([seconds for _, seconds in time_constants])
        self._kept = 1.0 - share
        self._from_command = share[:, None] * DESIRED_TWIST
        self.reset()

    def reset(self) -> None:
        self._unforced = np.zeros(6)
        self._time = -math.inf

    def residual(self, twist: Array, applied: Array, now: float) -> Array | None:
        """Eq. 20, `applied` being the command since the last call. None if that is no step ago."""
        predicted = self._unforced + self._from_command.dot(applied)
        one_step = is_one_step(now - self._time)
        self._unforced, self._time = self._kept * twist, now
        return twist - predicted if one_step else None
