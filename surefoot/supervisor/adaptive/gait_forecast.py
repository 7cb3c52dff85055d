"""The ripple that the gait puts on the velocity, learnt as the robot walks."""

from collections.abc import Sequence

import numpy as np

from surefoot.arrays import Array
from surefoot.kernels import bind
from surefoot.supervisor.config import SUPERVISOR_PERIOD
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
_POSE = len(LENGTH_SCALES) // 2

JUDGED_STEP = 2  # ahead: about when a command takes effect
SKILL_TIME = 1.2  # s over which forecasts are scored
SKILL_RANGE = 0.1, 0.5  # at which none and all of a forecast is admitted
_MISSED, _PRESENT = range(2)  # rows of the mean squares


class GaitForecast:
    """A GP from the state of the gait to the ripple of vx, vy and wz over the next STEPS steps.

    Each forecast is scored once its moment has come, which is before the GP learns from it:

        skill = 1 - mean((ripple - forecast)^2) / mean(ripple^2)

    An axis's `trust`, from 0 to 1, follows its skill. `mean` and `deviation` are (STEPS, 3).
    """

    def __init__(self) -> None:
        self._gp = OnlineGp(2 * _POSE, 3 * STEPS, LENGTH_SCALES, NOISE, WINDOW)
        self.mean, self.deviation = np.zeros((2, STEPS, 3))
        self._flat_mean, self._flat_deviation = self.mean.ravel(), self.deviation.ravel()
        self.trust, self._q = np.zeros(3), np.zeros(12)
        # Histories have the newest row last.
        points, ripples = np.zeros((STEPS, 2 * _POSE)), np.zeros((STEPS, 3))
        self._oldest_point, self._point, self._ripples = points[0], points[-1], ripples.ravel()
        self._note_pose = bind(_note_pose, points, self._q)
        self._note_ripple = bind(_note_ripple, ripples, np.zeros(3))
        forecasts, squares = np.zeros((JUDGED_STEP + 1, 3)), np.zeros((2, 3))
        self._score = bind(_score, self.mean, ripples, forecasts, squares, self.trust)
        self._unbroken = self._forecasts = 0  # steps

    def interrupt(self) -> None:
        """Learn nothing from the steps up to now that have not been learnt yet."""
        self._unbroken = 0

    def step(self, q: Array, lean: complex, disturbance: Sequence[float], steady: bool) -> None:
        """It learns only while the walk is `steady`."""
        self._q[:] = q
        self._note_pose(lean.real, lean.imag)
        level_time = LEVEL_TIME if steady else UNSTEADY_LEVEL_TIME
        self._note_ripple(*disturbance, SUPERVISOR_PERIOD / level_time)
        if self._gp.ready:
            mean, self._flat_deviation[:] = self._gp.predict(self._point)
            np.subtract(mean, self._gp.output_mean, self._flat_mean)  # a ripple has none
            self._forecasts += 1
            self._score(self._forecasts > JUDGED_STEP)
        self._unbroken = self._unbroken + 1 if steady else 0
        if self._unbroken >= STEPS:
            self._gp.add(self._oldest_point, self._ripples)


def _age(history: Array) -> None:
    for row in range(len(history) - 1):
        for column in range(history.shape[1]):
            history[row, column] = history[row + 1, column]


def _note_pose(points: Array, q: Array, lean_x: float, lean_y: float) -> None:
    _age(points)
    for index, joint in enumerate(_THIGHS_AND_CALVES):
        points[-1, index] = q[joint]
    points[-1, _POSE - 2], points[-1, _POSE - 1] = lean_x, lean_y
    for index in range(_POSE):
        points[-1, _POSE + index] = points[-1, index] - points[-2, index]


def _note_ripple(
    ripples: Array, level: Array, vx: float, vy: float, wz: float, rate: float
) -> None:
    _age(ripples)
    for axis, disturbance in enumerate((vx, vy, wz)):
        level[axis] += rate * (disturbance - level[axis])
        ripples[-1, axis] = disturbance - level[axis]


def _score(
    mean: Array, ripples: Array, forecasts: Array, squares: Array, trust: Array, due: bool
) -> None:
    _age(forecasts)
    rate = due * SUPERVISOR_PERIOD / SKILL_TIME
    for axis in range(3):
        forecasts[-1, axis], ripple = mean[JUDGED_STEP, axis], ripples[-1, axis]
        squares[_MISSED, axis] += rate * (
            (ripple - forecasts[0, axis]) ** 2 - squares[_MISSED, axis]
        )
        squares[_PRESENT, axis] += rate * (ripple**2 - squares[_PRESENT, axis])
        skill = 1 - (squares[_MISSED, axis] + 1e-12) / (squares[_PRESENT, axis] + 1e-12)
        least, full = SKILL_RANGE
        trust[axis] = min(max((skill - least) / (full - least), 0.0), 1.0)
