"""The adaptive supervisor's update. Vectors of three are vx, vy and wz.

It works on plain floats, which are several times faster than arrays of three.
"""

import math
from pathlib import Path

import numpy as np

from surefoot.arrays import Array, clip
from surefoot.go2.rotations import downward
from surefoot.supervisor.adaptive.authority import (
    POSTURE_TIME,
    FootingGate,
    StallGate,
    StumbleGate,
    SwayBackoff,
    ramp,
)
from surefoot.supervisor.adaptive.axis import Aim, Axis
from surefoot.supervisor.adaptive.gait_forecast import STEPS, GaitForecast
from surefoot.supervisor.adaptive.tuning import AXES, blend
from surefoot.supervisor.config import SUPERVISOR_PERIOD, Part, SupervisorConfig
from surefoot.supervisor.interface import SupervisorInput, SupervisorOutput
from surefoot.supervisor.ocp.solver import NOT_FINITE, SUCCESS, OcpSolver
from surefoot.supervisor.response_model import is_one_step

PROBLEM = Path(__file__).parents[1] / "ocp" / "adaptive_problem.py"
HORIZON = 8  # stages

RECENT_TIME = 0.27  # s over which the operator's recent command is averaged
STEADY_COMMAND = 0.05  # m/s or rad/s from that, within which the gait stays the same
STARTING_TIME = 0.6  # s from rest, in which the policy's lag would pass for an offset
# s. The first forward offset is a mean over this long, and over half of the time that it has had.
FIRST_LEARNING_TIME = 0.15
FEEDBACK_RANGE = POSTURE_TIME, POSTURE_TIME + 0.5  # s from rest: an even gait has to be seen

_KEPT = np.array([axis.kept for axis in AXES])
# The forecast for each stage: past its last step, it fades to nothing.
_STAGES = np.vstack([np.eye(STEPS), np.outer([0.8, 0.6, 0.4, 0.2], np.eye(STEPS)[-1])])


class AdaptiveMpc:
    """An offset-free MPC that adds a correction to the operator's command.

    What its model of the policy leaves unexplained is taken in three parts, each of which has to
    earn its authority. The offset is cancelled once the policy walks by itself. The gait's ripple
    is opposed ahead of time, as far as the GP's forecasts come true. Only the surprise is left to
    feedback, which can so be gentle enough for any delay, and is gentler still on an uneven gait.
    """

    period = SUPERVISOR_PERIOD

    def __init__(self, config: SupervisorConfig, low: Array, high: Array) -> None:
        self._low, self._high = low, high
        self._with_gait = Part.GAIT not in config.without
        self._with_offset = Part.STEADY not in config.without
        with_drift = Part.DRIFT not in config.without
        self._solver = OcpSolver(
            PROBLEM,
            horizon=HORIZON,
            period=SUPERVISOR_PERIOD,
            a=_KEPT.tolist(),
            b=(1 - _KEPT).tolist(),
            late=[axis.late for axis in AXES],
            drift_decay=[axis.drift_kept for axis in AXES],
            drift_weights=[with_drift * axis.drift_weight for axis in AXES],
            correction_weights=[axis.correction_weight for axis in AXES],
            activity_weights=[axis.activity_weight for axis in AXES],
        )
        self.reset()

    def reset(self) -> None:
        self._solver.reset()
        self._axes, self._gait = [Axis(tuning) for tuning in AXES], GaitForecast()
        self._footing, self._stumble, self._sway = FootingGate(), StumbleGate(), SwayBackoff()
        self._learning = 0.0  # s spent on the offset
        self._let_go()

    def _let_go(self) -> None:
        """What follows is a start from rest, on a new course. What was learnt is kept."""
        self._stall, self._elapsed = StallGate(), 0.0
        self._time, self._heading, self._recent = -math.inf, 0.0, [0.0] * 3
        for axis in self._axes:
            axis.drift = 0.0

    def step(self, sample: SupervisorInput, now: float) -> SupervisorOutput:
        wanted, applied = sample.wanted.tolist(), sample.applied.tolist()
        twist, contacts = sample.twist.tolist(), sample.contacts.tolist()
        quaternion = sample.quaternion.tolist()
        footing = self._footing.step(sample.health, contacts)
        size = math.hypot(*twist, *quaternion, *sample.q.tolist(), *contacts, *applied)
        if not math.isfinite(size * size + sample.heading):
            return self._hands_off(sample.wanted, NOT_FINITE)
        lean = complex(*downward(*quaternion)[:2])
        footing *= self._stumble.step(lean)
        if footing == 0 or not any(wanted):
            return self._hands_off(sample.wanted, SUCCESS)

        axes, gait = self._axes, self._gait
        steady = self._observe(wanted, applied, twist, sample.heading, now)
        expected, velocity = [axis.expected for axis in axes], [axis.velocity for axis in axes]
        authority = footing * self._stall.step(expected, velocity, self._elapsed)
        self._sway.step(lean, self._stumble.lurch, self._elapsed)
        gait.step(sample.q, lean, [axis.disturbance for axis in axes], steady and footing == 1)
        ripples = _STAGES.dot(gait.mean) * (gait.trust if self._with_gait else 0.0)
        ripple = ripples[0].tolist()
        if self._with_offset and self._elapsed > STARTING_TIME:
            self._learn(ripple, footing)

        # An uneven gait may still be slowed down.
        speeds_up = axes[0].offset.at(wanted[0]) * wanted[0] < 0
        forward = authority * (self._sway.push if speeds_up else 1.0)
        even = self._sway.even * ramp(self._elapsed, *FEEDBACK_RANGE)
        opposed = ripples * [blend(tuning.ripple_share, self._sway.even) for tuning in AXES]
        shares = forward, authority, authority
        aims = list(map(Axis.aim, axes, ripple, opposed[0].tolist(), [even] * 3, shares))
        command, status = self._solve(sample.wanted, aims, opposed, authority)
        if status != SUCCESS:
            return self._hands_off(sample.wanted, status)
        residual = [axis.surprise + part for axis, part in zip(axes, ripple, strict=True)]
        twists = _twists(residual, gait.mean[0].tolist(), gait.deviation[0].tolist())
        return SupervisorOutput(command, twists[0], twists[1], twists[2], forward, status)

    def _observe(
        self, wanted: list[float], applied: list[float], twist: list[float], yaw: float, now: float
    ) -> bool:
        """Tells whether the operator's command is steady."""
        if is_one_step(now - self._time):
            # One gyro sample a step would pass its bias and the footfalls' jolts off as turning.
            yaw_rate = (yaw - self._heading) / (now - self._time)
        else:
            yaw_rate = twist[5]
            self._gait.interrupt()
            for index, axis in enumerate(self._axes):
                axis.settle(wanted[index], applied[index])
        self._time, self._heading = now, yaw
        self._elapsed += SUPERVISOR_PERIOD
        steady, recent = True, self._recent
        for index, velocity in enumerate((twist[0], twist[1], yaw_rate)):
            self._axes[index].observe(wanted[index], applied[index], velocity)
            recent[index] += SUPERVISOR_PERIOD / RECENT_TIME * (wanted[index] - recent[index])
            steady &= abs(wanted[index] - recent[index]) < STEADY_COMMAND
        return steady

    def _learn(self, ripple: list[float], pace: float) -> None:
        self._learning += SUPERVISOR_PERIOD
        times = [blend(tuning.learning_time, self._sway.even) for tuning in AXES]
        times[0] = min(times[0], FIRST_LEARNING_TIME + self._learning / 2)
        for axis, part, time in zip(self._axes, ripple, times, strict=True):
            # What it learnt while something held the robot would come out as a lunge afterwards.
            disturbance = axis.disturbance - part if self._stall.moving else 0.0
            axis.offset.learn(axis.expected, disturbance, pace * SUPERVISOR_PERIOD / time)

    def _solve(
        self, wanted: Array, aims: list[Aim], opposed: Array, authority: float
    ) -> tuple[Array, int]:
        """The command, and the solver's status. `opposed` is the ripple at each stage."""
        errors, drifts, corrections, steady = zip(*aims, strict=True)
        command = wanted + steady
        self._solver.set_parameters(opposed[1:] - _KEPT * opposed[:-1])
        self._solver.set_bounds(self._low - command, self._high - command)
        state = np.array([*errors, *drifts, *corrections, 0.0, 0.0, 0.0])
        correction, status = self._solver.solve(state)
        return self._in_range(command + authority * correction), status

    def _hands_off(self, wanted: Array, status: int) -> SupervisorOutput:
        self._let_go()
        nothing = np.zeros(6)
        return SupervisorOutput(self._in_range(wanted), nothing, nothing, nothing, 0.0, status)

    def _in_range(self, command: Array) -> Array:
        return clip(command, self._low, self._high)


def _twists(*vectors: list[float]) -> Array:
    return np.array([(vx, vy, 0.0, 0.0, 0.0, wz) for vx, vy, wz in vectors])
