"""Learn what the coming moments of a stride will do to the velocity, so as to act ahead of them."""

from collections import deque

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.rotations import projected_gravity
from surefoot.supervisor.interface import SupervisorInput
from surefoot.supervisor.online_gp import OnlineGp

STEPS = 6  # forecast; on rough ground nothing further ahead is predictable
NOISE = 0.06
WINDOW = 150  # samples: 6 s, about a dozen strides
# Of thigh and calf angles. In a trot the diagonal pairs move in opposition, so their difference
# and its rate tell the phase without a clock. The sum tells the crouch.
PHASE_AND_CROUCH = np.kron([[1.0, -1.0, -1.0, 1.0], [1.0, 1.0, 1.0, 1.0]], np.eye(3)[1:])

# Each input's relevance (1 / its length scale) and slope, in standard deviations. They were fitted
# for the least forecast error on recorded walks, and rounded. The slopes let the GP learn how this
# policy's response differs from the fixed model; those of yaw and vy are set to cover a slow link.
_INPUTS: dict[str, list[list[float]]] = {
    "phase": [[0.95, 0.8], [0, 0]],
    "crouch": [[0.35, 0.5], [0, 0]],
    "change of phase": [[0.45, 0.4], [0, 0]],
    "change of crouch": [[0.05, 0.35], [0.15, 0.35]],
    "contacts": [[0.3, 0.3, 0.3, 0.3], [0, 0, 0, 0]],
    "vz, wx, wy": [[0.25, 0.15, 0.4], [0, 0.15, 0]],
    "lean": [[0.35, 0.35], [0, 0]],
    "error in vx, vy": [[0.7, 0.55], [0.25, 0]],
    "residual": [[0.15, 0.3, 0.15], [0.9, 0.35, 0.5]],
    "correction": [[0.35, 0.2, 0.05], [0.2, 0.3, 0.5]],
    "the residual before, in vx, vy": [[0.2, 0.15], [0.4, 0]],
    "the correction before": [[0.25, 0.15], [0.45, 0]],
}
RELEVANCES, SLOPES = np.hstack(list(_INPUTS.values()))


class GaitForecast:
    """A GP from the state of the gait to the residuals of the next STEPS steps."""

    def __init__(self) -> None:
        self._gp = OnlineGp(len(SLOPES), 3 * STEPS, 1 / RELEVANCES, NOISE, WINDOW, SLOPES)
        self._points: deque[Array] = deque(maxlen=STEPS + 1)
        self._residuals: deque[Array] = deque(maxlen=STEPS)
        self.reset()

    def reset(self) -> None:
        self._gp.reset()
        self._legs, self._before = np.zeros((2, 4))
        self.interrupt()

    def interrupt(self) -> None:
        """Learn nothing from the steps up to now that have not been learned yet."""
        self._points.clear()

    def step(
        self, sample: SupervisorInput, error: Array, residual: Array, correction: Array
    ) -> tuple[Array, Array]:
        """Takes the last step's figures, each (3,). Returns mean and deviation, each (STEPS, 3)."""
        legs = PHASE_AND_CROUCH.dot(sample.q)
        trunk = sample.twist[2:5], projected_gravity(sample.quaternion)[:2]
        response = error[:2], residual, correction, self._before
        point = np.concatenate([legs, legs - self._legs, sample.contacts, *trunk, *response])
        self._legs, self._before = legs, np.concatenate([residual[:2], correction[:2]])
        self._points.append(point)
        self._residuals.append(residual)
        if len(self._points) > STEPS:
            self._gp.add(self._points[0], np.concatenate(self._residuals))
        if not self._gp.ready:
            return np.zeros((STEPS, 3)), np.zeros((STEPS, 3))
        mean, deviation = self._gp.predict(point)
        mean -= self._gp.output_mean  # that is the steady error, and learning it twice would hunt
        return mean.reshape(STEPS, 3), deviation.reshape(STEPS, 3)
