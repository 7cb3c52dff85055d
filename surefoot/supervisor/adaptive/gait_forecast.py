"""Learn what the coming moments of a stride will do to the velocity, so as to act ahead of them."""

import math
from collections import deque

import numpy as np

from surefoot.arrays import Array
from surefoot.supervisor.interface import SupervisorInput
from surefoot.supervisor.online_gp import OnlineGp

STEPS = 4  # forecast; on rough ground nothing further ahead is predictable
INPUTS = 14
LENGTH_SCALE = math.sqrt(2 * INPUTS)  # the typical distance between two standardised samples
NOISE = 0.2
WINDOW = 150  # samples: 6 s, about a dozen strides
# In a trot the diagonal pairs move in opposition, so the difference between their thigh angles and
# between their calf angles, with the rates of both, tells the phase without a clock.
DIAGONALS = np.kron([1.0, -1.0, -1.0, 1.0], np.eye(3)[1:])


class GaitForecast:
    """A GP from the state of the gait to the residuals of the next STEPS steps."""

    def __init__(self) -> None:
        self._gp = OnlineGp(INPUTS, 3 * STEPS, LENGTH_SCALE, NOISE, WINDOW)
        self._points: deque[Array] = deque(maxlen=STEPS + 1)
        self._residuals: deque[Array] = deque(maxlen=STEPS)
        self.reset()

    def reset(self) -> None:
        self._gp.reset()
        self._legs = np.zeros(2)
        self.interrupt()

    def interrupt(self) -> None:
        """Learn nothing from the steps up to now that have not been learned yet."""
        self._points.clear()

    def step(self, sample: SupervisorInput, residual: Array) -> tuple[Array, Array]:
        """Take the last step's residual (3,). Returns the mean and deviation, each (STEPS, 3)."""
        legs = DIAGONALS.dot(sample.q)
        rocking = sample.twist[2:5]  # vz, wx, wy
        point = np.concatenate([legs, legs - self._legs, sample.contacts, rocking, residual])
        self._legs = legs
        self._points.append(point)
        self._residuals.append(residual)
        if len(self._points) > STEPS:
            self._gp.add(self._points[0], np.concatenate(self._residuals))
        if not self._gp.ready:
            return np.zeros((STEPS, 3)), np.zeros((STEPS, 3))
        mean, deviation = self._gp.predict(point)
        mean -= self._gp.output_mean  # that is the steady error, and learning it twice would hunt
        return mean.reshape(STEPS, 3), deviation.reshape(STEPS, 3)
