"""The ripple that the gait puts on the velocity, learnt as the robot walks."""

from collections import deque

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.rotations import projected_gravity
from surefoot.supervisor.config import SUPERVISOR_PERIOD
from surefoot.supervisor.interface import SupervisorInput
from surefoot.supervisor.online_gp import OnlineGp

STEPS = 5  # the present, and four ahead
NOISE = 0.1
WINDOW = 100  # samples: 4 s, about eight strides
# s. The ripple is the disturbance less its mean over this long.
LEVEL_TIME, UNSTEADY_LEVEL_TIME = 0.6, 0.2

# The inputs tell the phase of any gait without a clock: thigh and calf angles and the trunk's lean,
# then their changes in a step. Length scales are in standard deviations.
_THIGHS_AND_CALVES = np.flatnonzero(np.arange(12) % 3)
LENGTH_SCALES = np.repeat([4.5, 5.0, 5.5, 4.0], [8, 2, 8, 2])

JUDGED_STEP = 2  # ahead: about when a command takes effect
SKILL_TIME = 1.2  # s over which forecasts are scored
SKILL_RANGE = 0.1, 0.5  # at which none and all of a forecast is admitted


class GaitForecast:
    """A GP from the state of the gait to the ripple of vx, vy and wz over the next STEPS steps.

    Each forecast is scored once its moment has come, which is before the GP learns from it:

        skill = 1 - mean((ripple - forecast)^2) / mean(ripple^2)

    An axis's `trust`, from 0 to 1, follows its skill.
    """

    def __init__(self) -> None:
        self._gp = OnlineGp(len(LENGTH_SCALES), 3 * STEPS, LENGTH_SCALES, NOISE, WINDOW)
        self._points: deque[Array] = deque(maxlen=STEPS)
        self._ripples: deque[Array] = deque(maxlen=STEPS)
        self._forecasts: deque[Array] = deque(maxlen=JUDGED_STEP + 1)
        self._pose = np.zeros(len(LENGTH_SCALES) // 2)
        self._level, self._missed, self._present, self.trust = np.zeros((4, 3))

    def interrupt(self) -> None:
        """Learn nothing from the steps up to now that have not been learnt yet."""
        self._points.clear()

    def step(
        self, sample: SupervisorInput, disturbance: Array, steady: bool
    ) -> tuple[Array, Array]:
        """Mean and deviation, each (STEPS, 3). It learns only while the walk is `steady`."""
        lean = projected_gravity(sample.quaternion)[:2]
        pose = np.concatenate([sample.q[_THIGHS_AND_CALVES], lean])
        point, self._pose = np.concatenate([pose, pose - self._pose]), pose
        level_time = LEVEL_TIME if steady else UNSTEADY_LEVEL_TIME
        self._level += SUPERVISOR_PERIOD / level_time * (disturbance - self._level)
        ripple = disturbance - self._level
        mean, deviation = np.zeros((2, STEPS, 3))
        if self._gp.ready:
            mean, deviation = (each.reshape(STEPS, 3) for each in self._gp.predict(point))
            mean -= self._gp.output_mean.reshape(STEPS, 3)  # a ripple has none
            self._score(mean[JUDGED_STEP], ripple)
        self._points.append(point)
        self._ripples.append(ripple)
        if not steady:
            self.interrupt()
        elif len(self._points) == STEPS:
            self._gp.add(self._points[0], np.concatenate(self._ripples))
        return mean, deviation

    def _score(self, forecast: Array, ripple: Array) -> None:
        self._forecasts.append(forecast)
        if len(self._forecasts) > JUDGED_STEP:
            rate = SUPERVISOR_PERIOD / SKILL_TIME
            self._missed += rate * ((ripple - self._forecasts[0]) ** 2 - self._missed)
            self._present += rate * (ripple**2 - self._present)
            skill = 1 - (self._missed + 1e-12) / (self._present + 1e-12)
            self.trust = np.interp(skill, SKILL_RANGE, (0.0, 1.0))
