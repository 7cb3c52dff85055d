"""The adaptive supervisor's update. Vectors of three are vx, vy and wz."""

import math
from pathlib import Path

import numpy as np

from surefoot.arrays import Array
from surefoot.supervisor.adaptive.authority import (
    FootingGate,
    PushBackoff,
    StallGate,
    StumbleGate,
)
from surefoot.supervisor.adaptive.gait_forecast import STEPS, GaitForecast
from surefoot.supervisor.adaptive.offset import Offset
from surefoot.supervisor.adaptive.response import LATE, A, B, DisturbanceObserver
from surefoot.supervisor.config import SUPERVISOR_PERIOD, Part, SupervisorConfig
from surefoot.supervisor.interface import SupervisorInput, SupervisorOutput, limited
from surefoot.supervisor.ocp.solver import NOT_FINITE, SUCCESS, OcpSolver
from surefoot.supervisor.response_model import DESIRED_TWIST, is_one_step

PROBLEM = Path(__file__).parents[1] / "ocp" / "adaptive_problem.py"
HORIZON = 8  # stages

# Weights on the squares, beside 1 on the velocity's error.
DRIFT_WEIGHTS = [15.0, 1.0, 4.0]
CORRECTION_WEIGHTS = [0.12, 0.2, 0.4]
ACTIVITY_WEIGHTS = [0.3, 0.3, 0.15]

# The course is held for good, but lost ground is made up only within a stride or so.
DRIFT_DECAY = np.exp(-SUPERVISOR_PERIOD / np.array([0.6, np.inf, np.inf]))
LARGEST_DRIFT = np.array([0.05, 0.15, 0.15])  # m, m, rad
# Yaw answers like a pure delay, so a surprise has passed before a correction could meet it.
SURPRISE_SHARES = np.array([1.0, 1.0, 0.2])
# A policy balances by its sideways sway, and leans if much of that is opposed.
RIPPLE_SHARES = np.array([0.7, 0.3, 1.0])
# The forecast for each stage: past its last step, it fades to nothing.
_STAGES = np.vstack([np.eye(STEPS), np.outer([0.8, 0.6, 0.4, 0.2], np.eye(STEPS)[-1])])


class AdaptiveMpc:
    """An offset-free MPC that adds a correction to the operator's command.

    What its model of the policy leaves unexplained is taken in three parts:

        disturbance = offset + ripple + surprise

    The offset is cancelled. The gait's ripple is opposed ahead of time, on each axis as far as the
    GP has earned trust there. Only the surprise is left to feedback, which can so be gentle enough
    for any delay.
    """

    period = SUPERVISOR_PERIOD

    def __init__(self, config: SupervisorConfig, low: Array, high: Array) -> None:
        self._low, self._high, self._without = low, high, config.without
        self._solver = OcpSolver(
            PROBLEM,
            horizon=HORIZON,
            period=SUPERVISOR_PERIOD,
            a=A.tolist(),
            b=B.tolist(),
            late=LATE.tolist(),
            drift_decay=DRIFT_DECAY.tolist(),
            drift_weights=[0.0] * 3 if Part.DRIFT in config.without else DRIFT_WEIGHTS,
            correction_weights=CORRECTION_WEIGHTS,
            activity_weights=ACTIVITY_WEIGHTS,
        )
        self.reset()

    def reset(self) -> None:
        self._solver.reset()
        self._observer: DisturbanceObserver | None = None
        self._offset, self._gait, self._drift = Offset(), GaitForecast(), np.zeros(3)
        self._footing, self._stumble = FootingGate(), StumbleGate()
        self._stall, self._backoff = StallGate(), PushBackoff()

    def step(self, sample: SupervisorInput, now: float) -> SupervisorOutput:
        wanted = sample.wanted
        authority = self._footing.step(sample.health, sample.contacts)
        measured = np.concatenate(
            [sample.twist, sample.quaternion, sample.q, sample.contacts, sample.applied]
        )
        if not math.isfinite(measured.dot(measured) + sample.heading):
            return self._hands_off(wanted, NOT_FINITE)
        authority *= self._stumble.step(sample.quaternion)
        if authority == 0 or not wanted.any():
            return self._hands_off(wanted, SUCCESS)

        seen = self._observe(sample, now)
        moving = self._stall.step(seen.expected, seen.velocity)
        mean, deviation = self._gait.step(sample, seen.disturbance, seen.steady and authority == 1)
        ripple = mean * (0.0 if Part.GAIT in self._without else self._gait.trust)
        if Part.STEADY not in self._without:
            # What it learnt while something held the robot would come out as a lunge afterwards.
            self._offset.learn(seen.expected, moving * (seen.disturbance - ripple[0]), authority)
        surprise = seen.disturbance - ripple[0] - self._offset.at(seen.expected)
        offset = self._offset.at(wanted)
        correction, status = self._solve(seen, wanted, offset, ripple, surprise, moving)
        if status != SUCCESS:
            return self._hands_off(wanted, status)

        calm = self._backoff.step(surprise.item(1), self._stumble.lurch)
        change = correction - offset
        if change[0] * wanted[0] > 0:  # it would speed the policy up
            change[0] *= calm
        authority *= moving
        return SupervisorOutput(
            command=self._in_range(wanted + authority * change),
            residual=DESIRED_TWIST.dot(surprise + ripple[0]),
            gp_mean=DESIRED_TWIST.dot(mean[0]),
            gp_deviation=DESIRED_TWIST.dot(deviation[0]),
            confidence=authority * calm,
            status=status,
        )

    def _observe(self, sample: SupervisorInput, now: float) -> DisturbanceObserver:
        if self._observer and is_one_step(now - self._observer.time):
            self._observer.step(sample, now)
        else:
            self._observer, self._drift = DisturbanceObserver(sample, now), np.zeros(3)
            self._stall = StallGate()
            self._gait.interrupt()
        return self._observer

    def _solve(
        self,
        seen: DisturbanceObserver,
        wanted: Array,
        offset: Array,
        ripple: Array,
        surprise: Array,
        moving: float,
    ) -> tuple[Array, int]:
        """The correction beyond the steady one, and the solver's status."""
        opposed = RIPPLE_SHARES * _STAGES.dot(ripple)
        error = seen.velocity - seen.expected - ripple[0] + opposed[0]
        drift = DRIFT_DECAY * self._drift + SUPERVISOR_PERIOD * error
        self._drift = limited(drift, LARGEST_DRIFT)
        self._drift[0] *= moving
        error -= (1 - SURPRISE_SHARES) * surprise
        self._solver.set_parameters(opposed[1:] - A * opposed[:-1])
        self._solver.set_bounds(self._low - wanted + offset, self._high - wanted + offset)
        state = error, self._drift, seen.correction + offset, np.zeros(3)
        return self._solver.solve(np.concatenate(state))

    def _hands_off(self, wanted: Array, status: int) -> SupervisorOutput:
        self._observer = None
        nothing = np.zeros(6)
        return SupervisorOutput(self._in_range(wanted), nothing, nothing, nothing, 0.0, status)

    def _in_range(self, command: Array) -> Array:
        return np.minimum(np.maximum(command, self._low), self._high)
