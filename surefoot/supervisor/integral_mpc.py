"""The paper's MPC with integral action in place of its GP: the plain remedy for a steady error."""

import numpy as np

from surefoot.arrays import Array
from surefoot.supervisor.config import SUPERVISOR_PERIOD, SupervisorConfig
from surefoot.supervisor.interface import COMMANDED, SupervisorInput, limited
from surefoot.supervisor.paper_mpc import LARGEST_STEP, NominalMpc

INTEGRAL_GAIN = np.array([1.5, 1.5, 1.5])  # 1/s
LARGEST_SHIFT = np.array([0.15, 0.15, 0.2])  # of the reference
LARGEST_ERROR = 0.2  # a larger one is a change of command or a stumble, and counts as this


class IntegralMpc(NominalMpc):
    """The nominal MPC, with reference = wanted + INTEGRAL_GAIN * integral(wanted - velocity)."""

    _largest_step = 3 * LARGEST_STEP

    def __init__(self, config: SupervisorConfig, low: Array, high: Array) -> None:
        super().__init__(config, low, high)
        self.reset()

    def reset(self) -> None:
        super().reset()
        self._shift = np.zeros(3)
        self._heading: float | None = None

    def _target(self, sample: SupervisorInput) -> Array:
        velocity = sample.twist[COMMANDED]
        if self._heading is not None:  # the gyro's bias would add up to a curve
            velocity[2] = (sample.heading - self._heading) / SUPERVISOR_PERIOD
        self._heading = sample.heading
        error = limited(sample.wanted - velocity, LARGEST_ERROR)
        if sample.wanted.any() and np.isfinite(error).all():
            self._shift = limited(
                self._shift + SUPERVISOR_PERIOD * INTEGRAL_GAIN * error, LARGEST_SHIFT
            )
        else:
            self._shift = np.zeros(3)
        return sample.wanted + self._shift
