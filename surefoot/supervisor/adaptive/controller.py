"""The adaptive supervisor's update. Vectors of three are vx, vy and wz.

The operator's command passes straight through, and the supervisor adds a correction. What its
response model misses is learned in two parts: a steady error, and the effect of the gait.
"""

import math
from pathlib import Path

import numpy as np

from surefoot.arrays import Array
from surefoot.supervisor.adaptive.authority import Authority, Poise, Restraint
from surefoot.supervisor.adaptive.deviation import DRIFT_KEPT, EFFECT, KEPT, LATE, Deviation
from surefoot.supervisor.adaptive.gait_forecast import STEPS, GaitForecast
from surefoot.supervisor.config import PERIOD, Part, SupervisorConfig
from surefoot.supervisor.interface import SupervisorInput, SupervisorOutput, limited
from surefoot.supervisor.ocp.solver import NOT_FINITE, SUCCESS, OcpSolver
from surefoot.supervisor.response_model import DESIRED_TWIST

PROBLEM = Path(__file__).parents[1] / "ocp" / "adaptive_problem.py"
HORIZON = 8  # stages

# Weights on the squares.
ERROR_WEIGHTS = [1.0, 0.5, 1.0]
CORRECTION_WEIGHTS = [0.075, 0.1, 0.18]
DRIFT_WEIGHTS = [62.0, 100.0, 410.0]
# A policy leans when its sway is opposed in full.
FORECAST_SHARES = np.array([1.0, 0.8, 1.0])

STEADY_LEARNING_TIME = 2.2  # s
LARGEST_STEADY_ERROR = np.array([0.4, 0.3, 0.5])  # m/s, m/s, rad/s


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
            drift_kept=DRIFT_KEPT.tolist(),
            error_weights=ERROR_WEIGHTS,
            drift_weights=[0.0] * 3 if Part.DRIFT in config.without else DRIFT_WEIGHTS,
            correction_weights=CORRECTION_WEIGHTS,
        )
        self._deviation = Deviation()
        self._gait = GaitForecast()
        self._authority = Authority()
        self._poise = Poise()
        self._restraint = Restraint()
        self._forecast = np.zeros((HORIZON, 3))
        self.reset()

    def reset(self) -> None:
        self._steady_error = np.zeros(3)  # how far past its command the policy settles
        shares = self._authority, self._poise, self._restraint
        for part in (self._solver, self._deviation, self._gait, *shares):
            part.reset()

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

        residual = self._learn(sample, now, authority)
        steady_command = wanted - self._steady_error
        last = sample.applied - steady_command
        mean, deviation = self._gait.step(sample, self._deviation.error, residual, last)
        # The GP learns nothing while the robot does not follow, so a forecast that were itself the
        # cause would never be put right.
        trusted = self._deviation.following.all() and Part.GAIT not in self._without
        self._forecast[:STEPS] = FORECAST_SHARES * mean if trusted else 0.0
        self._solver.set_parameters(self._forecast)
        self._solver.set_bounds(self._low - steady_command, self._high - steady_command)
        correction, status = self._solver.solve(
            np.concatenate([self._deviation.velocity - wanted, self._deviation.drift, last])
        )
        if status != SUCCESS:
            return self._hands_off(wanted, status)
        restraint = self._restraint.step(residual.item(2))
        change = authority * poise * (restraint * correction - self._steady_error)
        return SupervisorOutput(
            command=self._in_range(wanted + change),
            residual=DESIRED_TWIST.dot(residual),
            gp_mean=DESIRED_TWIST.dot(mean[0]),
            gp_deviation=DESIRED_TWIST.dot(deviation[0]),
            confidence=authority * poise * restraint,
            status=status,
        )

    def _learn(self, sample: SupervisorInput, now: float, authority: float) -> Array:
        """Update the steady error. Returns what it leaves of the last step's residual."""
        residual, following = self._deviation.step(sample, now), self._deviation.following
        # What it learned while something held the robot would come out as a lunge afterwards.
        if residual is None or authority < 1 or not following.all():
            self._gait.interrupt()
        if residual is None:
            return np.zeros(3)
        if Part.STEADY not in self._without:
            rate = authority * PERIOD / STEADY_LEARNING_TIME * following
            change = rate * (residual / EFFECT - self._steady_error)
            self._steady_error = limited(self._steady_error + change, LARGEST_STEADY_ERROR)
        return residual - EFFECT * self._steady_error

    def _hands_off(self, wanted: Array, status: int) -> SupervisorOutput:
        self._deviation.reset()
        nothing = np.zeros(6)
        return SupervisorOutput(self._in_range(wanted), nothing, nothing, nothing, 0.0, status)

    def _in_range(self, command: Array) -> Array:
        return np.minimum(np.maximum(command, self._low), self._high)
