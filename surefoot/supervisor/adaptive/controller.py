"""The adaptive supervisor's update. Vectors of three are vx, vy and wz.

The operator's command passes straight through, and the supervisor adds a correction that keeps
the robot on the response of a good policy to that command. Per axis and step,

    error' = KEPT * error + EFFECT * (correction + steady error) + gait residual

where `SteadyError` learns the third term and `GaitForecast` the last.
"""

import math
from pathlib import Path

import numpy as np

from surefoot.arrays import Array
from surefoot.supervisor.adaptive.authority import Authority, Poise
from surefoot.supervisor.adaptive.gait_forecast import STEPS, GaitForecast
from surefoot.supervisor.adaptive.steady_error import SteadyError
from surefoot.supervisor.config import PERIOD, Part, SupervisorConfig
from surefoot.supervisor.interface import COMMANDED, SupervisorInput, SupervisorOutput, limited
from surefoot.supervisor.ocp.solver import NOT_FINITE, SUCCESS, OcpSolver
from surefoot.supervisor.response_model import DESIRED_TWIST, is_one_step

PROBLEM = Path(__file__).parents[1] / "ocp" / "adaptive_problem.py"
HORIZON = 8  # stages

# Among the faster responses measured on trained policies. A slower policy is then under-corrected,
# which is safe; a model slower than the policy would ring.
TIME_CONSTANTS = np.array([0.1, 0.1, 0.03])  # s
GAINS = np.array([1.0, 0.7, 0.85])  # steady velocity per unit of correction
KEPT = np.exp(-PERIOD / TIME_CONSTANTS)
LATE = np.array([0.55, 0.55, 0.7])  # share of a command that acts one step late
EFFECT = (1.0 - KEPT) * GAINS

# Weights are beside 1 on the squared velocity error.
CORRECTION_WEIGHTS = [0.2, 0.15, 0.15]
DRIFT_WEIGHTS = [80.0, 70.0, 160.0]
DRIFT_KEPT = math.exp(-PERIOD / 0.3)  # lost distance is made up only within the same stride
# m or rad. Drift at this limit means that something holds the robot, and nothing is learned from
# that: it would come out as a lunge once the robot is free.
LARGEST_DRIFT = 0.05
LARGEST_RESIDUAL = 0.5  # m/s or rad/s in one step


class AdaptiveMpc:
    period = PERIOD

    def __init__(self, config: SupervisorConfig, low: Array, high: Array) -> None:
        self._low, self._high, self._without = low, high, config.without
        self._solver = OcpSolver(
            PROBLEM,
            horizon=HORIZON,
            period=PERIOD,
            kept=KEPT.tolist(),
            effect=EFFECT.tolist(),
            late=LATE.tolist(),
            drift_kept=DRIFT_KEPT,
            drift_weights=[0.0] * 3 if Part.DRIFT in config.without else DRIFT_WEIGHTS,
            correction_weights=CORRECTION_WEIGHTS,
        )
        self._steady = SteadyError(with_gain=Part.GAIN not in config.without)
        self._gait = GaitForecast()
        self._authority = Authority()
        self._poise = Poise()
        self._forecast = np.zeros((HORIZON, 3))
        self.reset()

    def reset(self) -> None:
        for part in (self._solver, self._steady, self._gait, self._authority, self._poise):
            part.reset()
        self._time = -math.inf
        self._wanted, self._reference, self._error, self._drift = np.zeros((4, 3))
        self._correction, self._quaternion = np.zeros(3), np.zeros(4)

    def step(self, sample: SupervisorInput, now: float) -> SupervisorOutput:
        wanted = sample.wanted
        authority = self._authority.step(sample.health, sample.contacts)
        measured = np.concatenate(
            [sample.twist, sample.quaternion, sample.q, sample.contacts, sample.applied]
        )
        if not math.isfinite(measured.dot(measured)):
            return self._hands_off(wanted, NOT_FINITE)
        poise = self._poise.step(sample.quaternion)
        if authority == 0 or not wanted.any():
            return self._hands_off(wanted, SUCCESS)

        residual = self._observe(sample, now, authority)
        mean, deviation = self._gait.step(sample, residual)
        if Part.GAIT not in self._without:
            self._forecast[:STEPS] = mean
        steady_command = wanted - self._steady.at(wanted)
        self._solver.set_parameters(self._forecast)
        self._solver.set_bounds(self._low - steady_command, self._high - steady_command)
        # The plan hurries towards a new command, but the time that takes is no drift to make up.
        state = np.concatenate(
            [self._reference + self._error - wanted, self._drift, sample.applied - steady_command]
        )
        correction, status = self._solver.solve(state)
        if status != SUCCESS:
            return self._hands_off(wanted, status)
        command = wanted + authority * (steady_command + poise * correction - wanted)
        twists = (DESIRED_TWIST.dot(values) for values in (residual, mean[0], deviation[0]))
        return SupervisorOutput(self._in_range(command), *twists, authority * poise, status)

    def _observe(self, sample: SupervisorInput, now: float, authority: float) -> Array:
        """Update the error, the drift and the steady error. Returns what they leave unexplained."""
        velocity, wanted = sample.twist[COMMANDED], self._wanted
        interval = now - self._time
        continues = is_one_step(interval)
        before, self._quaternion = self._quaternion, sample.quaternion
        self._time, self._wanted = now, sample.wanted
        correction, last = sample.applied - wanted, self._correction
        self._correction = correction
        if not continues:
            self._reference, self._error, self._drift = velocity, np.zeros(3), np.zeros(3)
            self._gait.interrupt()
            return np.zeros(3)
        # One gyro sample a step would pass its noise and the footfalls' jolts off as slow turning.
        velocity[2] = _turn(before, sample.quaternion) / interval
        # `applied` is what the policy really got, so no limit downstream can wind anything up.
        predicted = KEPT * self._error + EFFECT * (correction + LATE * (last - correction))
        self._reference = wanted + KEPT * (self._reference - wanted)
        self._error = velocity - self._reference
        self._drift = limited(DRIFT_KEPT * self._drift + PERIOD * self._error, LARGEST_DRIFT)
        residual = limited(self._error - predicted, LARGEST_RESIDUAL)
        free = np.abs(self._drift) < LARGEST_DRIFT
        if Part.STEADY not in self._without:
            self._steady.learn(wanted, residual / EFFECT, authority * free)
        if authority < 1 or not free.all():
            self._gait.interrupt()
        return residual - EFFECT * self._steady.at(wanted)

    def _hands_off(self, wanted: Array, status: int) -> SupervisorOutput:
        self._time = -math.inf
        return SupervisorOutput(self._in_range(wanted), *np.zeros((3, 6)), 0.0, status)

    def _in_range(self, command: Array) -> Array:
        return np.minimum(np.maximum(command, self._low), self._high)


def _turn(before: Array, after: Array) -> float:
    """The small rotation about the base's z axis between two wxyz quaternions, rad."""
    (w0, x0, y0, z0), (w1, x1, y1, z1) = before.tolist(), after.tolist()
    sign = math.copysign(2.0, before.dot(after))  # q and -q are the same orientation
    return float(sign * (w0 * z1 - z0 * w1 - x0 * y1 + y0 * x1))
