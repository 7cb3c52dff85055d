"""The adaptive supervisor's update. Vectors of three are vx, vy and wz.

The operator's command passes straight through, and the supervisor adds a correction. What its
response model misses is learned in two parts: a steady error, and the effect of the gait.
"""

import math
from pathlib import Path

import numpy as np

from surefoot.arrays import Array
from surefoot.supervisor.adaptive.authority import Authority, Poise
from surefoot.supervisor.adaptive.deviation import (
    DRIFT_KEPT,
    EFFECT,
    KEPT,
    LARGEST_DRIFT,
    LATE,
    Deviation,
)
from surefoot.supervisor.adaptive.gait_forecast import STEPS, GaitForecast
from surefoot.supervisor.adaptive.steady_error import SteadyError
from surefoot.supervisor.config import PERIOD, Part, SupervisorConfig
from surefoot.supervisor.interface import SupervisorInput, SupervisorOutput
from surefoot.supervisor.ocp.solver import NOT_FINITE, SUCCESS, OcpSolver
from surefoot.supervisor.response_model import DESIRED_TWIST

PROBLEM = Path(__file__).parents[1] / "ocp" / "adaptive_problem.py"
HORIZON = 8  # stages

# Weights are beside 1 on the squared velocity error.
CORRECTION_WEIGHTS = [0.2, 0.15, 0.15]
DRIFT_WEIGHTS = [80.0, 70.0, 160.0]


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
        self._deviation = Deviation()
        self._steady = SteadyError(with_gain=Part.GAIN not in config.without)
        self._gait = GaitForecast()
        self._authority = Authority()
        self._poise = Poise()
        self._forecast = np.zeros((HORIZON, 3))

    def reset(self) -> None:
        for part in (
            self._solver,
            self._deviation,
            self._steady,
            self._gait,
            self._authority,
            self._poise,
        ):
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
        mean, deviation = self._gait.step(sample, residual)
        if Part.GAIT not in self._without:
            self._forecast[:STEPS] = mean
        steady_command = wanted - self._steady.at(wanted)
        self._solver.set_parameters(self._forecast)
        self._solver.set_bounds(self._low - steady_command, self._high - steady_command)
        # The plan hurries towards a new command, but the time that takes is no drift to make up.
        error, last = self._deviation.velocity - wanted, sample.applied - steady_command
        correction, status = self._solver.solve(
            np.concatenate([error, self._deviation.drift, last])
        )
        if status != SUCCESS:
            return self._hands_off(wanted, status)
        return SupervisorOutput(
            command=self._in_range(
                wanted + authority * (steady_command + poise * correction - wanted)
            ),
            residual=DESIRED_TWIST.dot(residual),
            gp_mean=DESIRED_TWIST.dot(mean[0]),
            gp_deviation=DESIRED_TWIST.dot(deviation[0]),
            confidence=authority * poise,
            status=status,
        )

    def _learn(self, sample: SupervisorInput, now: float, authority: float) -> Array:
        """Update the steady error. Returns what it leaves of the last step's residual."""
        observed = self._deviation.step(sample, now)
        # What it learned while something held the robot would come out as a lunge afterwards.
        free = np.abs(self._deviation.drift) < LARGEST_DRIFT
        if observed is None or authority < 1 or not free.all():
            self._gait.interrupt()
        if observed is None:
            return np.zeros(3)
        wanted, residual = observed
        if Part.STEADY not in self._without:
            self._steady.learn(wanted, residual / EFFECT, np.where(free, authority, 0.0))
        return residual - EFFECT * self._steady.at(wanted)

    def _hands_off(self, wanted: Array, status: int) -> SupervisorOutput:
        self._deviation.reset()
        nothing = np.zeros(6)
        return SupervisorOutput(self._in_range(wanted), nothing, nothing, nothing, 0.0, status)

    def _in_range(self, command: Array) -> Array:
        return np.minimum(np.maximum(command, self._low), self._high)
