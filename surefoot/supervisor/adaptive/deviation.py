"""How far the robot is from the operator's command. Vectors are vx, vy and wz.

In one step,

    error' = KEPT * error + EFFECT * correction + residual

where the correction is the policy's command less the operator's, and the share LATE of it acts a
step late.
"""

import math

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array
from surefoot.supervisor.config import PERIOD
from surefoot.supervisor.interface import COMMANDED, SupervisorInput, limited
from surefoot.supervisor.response_model import is_one_step

# Among the faster responses measured on trained policies. A slower policy is then under-corrected,
# which is safe; a model much slower than the policy would ring.
TIME_CONSTANTS = np.array([0.105, 0.19, 0.03])  # s
GAINS = np.array([1.15, 0.7, 0.85])  # steady velocity per unit of correction
LATE = np.array([0.52, 0.75, 1.0])  # yaw's allows for some 15 ms more than the simulator's delay
KEPT: Array = np.exp(-PERIOD / TIME_CONSTANTS)
EFFECT: Array = (1.0 - KEPT) * GAINS

DRIFT_TIMES = np.array([0.55, 0.25, 0.45])  # s: lost ground is made up only within a stride or so
DRIFT_KEPT: Array = np.exp(-PERIOD / DRIFT_TIMES)
LARGEST_DRIFT = 0.048  # m or rad
LARGEST_RESIDUAL = 0.5  # m/s or rad/s


class Deviation:
    """`velocity` is as measured, and `drift` is the leaky integral of its `error`."""

    def __init__(self) -> None:
        self.velocity, self.error, self.drift, self._correction = np.zeros((4, 3))
        self.reset()

    def reset(self) -> None:
        self._last: tuple[SupervisorInput, float] | None = None

    @property
    def following(self) -> NDArray[np.bool_]:
        """Per axis, false while the robot is held, or is still catching up with a new command."""
        return np.abs(self.drift) < LARGEST_DRIFT

    def step(self, sample: SupervisorInput, now: float) -> Array | None:
        """The last step's residual. None after a gap."""
        last, self._last = self._last, (sample, now)
        previous, self.velocity = self.velocity, sample.twist[COMMANDED]
        before, then = last or (sample, -math.inf)
        if not is_one_step(now - then):
            self.error, self.drift, self._correction = np.zeros((3, 3))
            return None
        # `applied` is what the policy really got, so no limit downstream can wind anything up.
        earlier, self._correction = self._correction, sample.applied - before.wanted
        acting = self._correction + LATE * (earlier - self._correction)
        # One gyro sample a step would pass its noise and the footfalls' jolts off as slow turning.
        self.velocity[2] = _turn(before.quaternion, sample.quaternion) / (now - then)
        self.error = self.velocity - before.wanted
        self.drift = limited(DRIFT_KEPT * self.drift + PERIOD * self.error, LARGEST_DRIFT)
        predicted = KEPT * (previous - before.wanted) + EFFECT * acting
        return limited(self.error - predicted, LARGEST_RESIDUAL)


def _turn(before: Array, after: Array) -> float:
    """The small rotation about the base's z axis between two wxyz quaternions, rad."""
    (w0, x0, y0, z0), (w1, x1, y1, z1) = before.tolist(), after.tolist()
    sign = math.copysign(2.0, before.dot(after))  # q and -q are the same orientation
    return float(sign * (w0 * z1 - z0 * w1 - x0 * y1 + y0 * x1))
