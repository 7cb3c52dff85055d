"""The adaptive supervisor's update. Vectors of three are vx, vy and wz.

It works on plain floats, which are several times faster than arrays of three.
"""

import math
from operator import mul
from pathlib import Path

import numpy as np

from surefoot.arrays import Array, clip
from surefoot.go2.rotations import downward
from surefoot.safety.config import SafetyConfig
from surefoot.supervisor.adaptive.authority import Footing, Progress
from surefoot.supervisor.adaptive.axis import Axis
from surefoot.supervisor.adaptive.gait_forecast import STEPS, GaitForecast
from surefoot.supervisor.adaptive.tuning import AXES
from surefoot.supervisor.command_map import SCALES, CommandMap
from surefoot.supervisor.config import SUPERVISOR_PERIOD, Part, SupervisorConfig
from surefoot.supervisor.interface import SupervisorInput, SupervisorOutput
from surefoot.supervisor.ocp.solver import NOT_FINITE, SUCCESS, OcpSolver
from surefoot.supervisor.response_model import is_one_step

PROBLEM = Path(__file__).parents[1] / "ocp" / "adaptive_problem.py"
HORIZON = 8  # stages
ROOM = 0.01  # m/s under the most that a stalled robot is told, down to which it counts as told that

# The forecast for each stage: past its last step, it fades to nothing.
_FADE = np.linspace(1, 0, HORIZON - STEPS + 3)[1:-1]
_STAGES = np.vstack([np.eye(STEPS), np.outer(_FADE, np.eye(STEPS)[-1])])
_RIPPLE_SHARES = np.array([tuning.ripple_share for tuning in AXES])


class AdaptiveMpc:
    """An MPC on a model of this policy: its map from command to motion, and its lag.

    The map's inverse is fed forward, and one GP learns where this robot differs from it. Another
    forecasts the gait's ripple. The MPC opposes what is left, within the acceleration limits.

    A robot that stands while it is behind gets the command that starts its gait. Under the slowest
    steady speed that recurs, so it goes in pulses whose mean is right.
    """

    period = SUPERVISOR_PERIOD

    def __init__(
        self,
        config: SupervisorConfig,
        low: Array,
        high: Array,
        command_map: CommandMap,
        safety: SafetyConfig,
    ) -> None:
        self._low, self._high = low, high
        self._with_gait = Part.GAIT not in config.without
        self._with_map = Part.STEADY not in config.without
        with_drift = Part.DRIFT not in config.without
        self._map = command_map if self._with_map else CommandMap(lags=command_map.lags)
        rates = safety.max_acceleration, safety.max_acceleration, safety.max_yaw_acceleration
        self._steps = SUPERVISOR_PERIOD * np.array(rates) if safety.envelope else high - low + 1
        self._solver = OcpSolver(
            PROBLEM,
            horizon=HORIZON,
            period=SUPERVISOR_PERIOD,
            drift_weights=[with_drift * tuning.drift_weight for tuning in AXES],
            correction_weights=[tuning.correction_weight for tuning in AXES],
            change_weights=[tuning.change_weight for tuning in AXES],
        )
        self.reset()

    def reset(self) -> None:
        self._solver.reset()
        self._axes = [Axis(index, self._map) for index in range(3)]
        self._parameters = np.tile([axis.kept for axis in self._axes], (HORIZON, 2))
        self._gait, self._footing = GaitForecast(), Footing()
        self._let_go()

    def _let_go(self) -> None:
        """What follows is a new course. What was learnt is kept."""
        self._progress, self._time, self._heading = Progress(), -math.inf, 0.0
        for axis in self._axes:
            axis.drift = 0.0

    def step(self, sample: SupervisorInput, now: float) -> SupervisorOutput:
        wanted, applied, q = sample.wanted.tolist(), sample.applied.tolist(), sample.q.tolist()
        twist, contacts = sample.twist.tolist(), sample.contacts.tolist()
        quaternion = sample.quaternion.tolist()
        size = math.hypot(*twist, *quaternion, *q, *contacts, *applied)
        if not math.isfinite(size * size + sample.heading):
            self._let_go()
            return self._hands_off(sample, NOT_FINITE)
        axes, gait, footing = self._axes, self._gait, self._footing
        lean = complex(*downward(*quaternion)[:2])
        footing.step(q, lean, contacts, sample.health, idle=not any(wanted))
        if not any(wanted):
            self._let_go()
            return self._hands_off(sample)

        self._observe(wanted, applied, twist, sample.heading, now)
        settled = all(axis.settled for axis in axes)
        behind = self._along([axis.drift for axis in axes]) <= 0
        start = [max(a.mapped, a.share * a.response.push, key=abs) for a in axes]
        excess = self._along(applied) - self._along(start)
        # A robot that is pushed has to answer the push too, or something holds it back.
        asked = [a.scale * a.expected + a.share * max(excess, 0.0) for a in axes]
        velocity = [axis.scale * axis.velocity for axis in axes]
        self._progress.step(velocity, asked, footing.stepping, behind)
        if not settled:
            self._progress.try_again()
        moving = self._progress.moving
        acts = footing.sound and self._may_act(wanted)
        regular = settled and footing.sound and footing.stepping
        gait.step(sample.q, lean, [axis.disturbance for axis in axes], regular)
        ripples = _STAGES.dot(gait.mean) * (gait.trust if self._with_gait else 0.0)
        # What it learnt while something held the robot would come out as a lunge afterwards.
        has_room = moving or excess < -ROOM
        for axis, ripple in zip(axes, ripples[0].tolist(), strict=True):
            if self._progress.hopeless:
                axis.forget()
            axis.learn(ripple, self._with_map and acts and regular and has_room)
        if not acts:
            return self._hands_off(sample)

        command, status = self._solve(sample.applied, ripples)
        if status != SUCCESS:
            return self._hands_off(sample, status)
        if behind and not moving:
            eases_off = not settled and self._along([a.expected for a in axes]) > self._along(
                wanted
            )
            starts = not (footing.stepping or eases_off)
            command = np.array(start) if starts else self._up_to(start, command)
        residual = [axis.residual for axis in axes]
        twists = _twists(residual, gait.mean[0].tolist(), gait.deviation[0].tolist())
        command = clip(command, self._low, self._high)
        return SupervisorOutput(command, twists[0], twists[1], twists[2], axes[0].certainty, status)

    def _observe(
        self, wanted: list[float], applied: list[float], twist: list[float], yaw: float, now: float
    ) -> None:
        if afresh := not is_one_step(now - self._time):
            yaw_rate = twist[5]
            self._gait.interrupt()
        else:  # one gyro sample a step would pass its bias and the footfalls' jolts off as turning
            yaw_rate = (yaw - self._heading) / (now - self._time)
        self._time, self._heading = now, yaw
        size = math.hypot(*map(mul, wanted, SCALES)) or 1.0
        velocity = twist[0], twist[1], yaw_rate
        for axis, want, told, made in zip(self._axes, wanted, applied, velocity, strict=True):
            axis.observe(want, axis.scale * want / size, told, made, afresh)

    def _along(self, vector: list[float]) -> float:
        """Its part in the wanted direction, with turning scaled to m/s."""
        return sum(a.share * a.scale * each for a, each in zip(self._axes, vector, strict=True))

    def _may_act(self, wanted: list[float]) -> bool:
        """A policy that a push may tip has to walk by itself, on a command that it can keep to."""
        main = max(self._axes, key=lambda axis: abs(axis.share))
        if main.response.may_push:
            return not self._progress.hopeless
        sustained = self._along(wanted) >= main.scale * main.response.sustaining
        return sustained and self._progress.moving

    def _up_to(self, most: list[float], command: Array) -> Array:
        excess = max(self._along(command.tolist()) - self._along(most), 0.0)
        return np.subtract(command, [excess * axis.share / axis.scale for axis in self._axes])

    def _solve(self, applied: Array, ripples: Array) -> tuple[Array, int]:
        """The command, and the solver's status. `ripples` has a row for each stage."""
        axes, parameters, opposed = self._axes, self._parameters, ripples * _RIPPLE_SHARES
        parameters[:, 3:] = opposed[1:] - parameters[:, :3] * opposed[:-1]
        gains = np.array([axis.gain for axis in axes])
        self._solver.set_parameters(parameters)
        self._solver.set_bounds(-gains * self._steps, gains * self._steps)
        state = np.array(list(map(Axis.state, axes, ripples[0].tolist()))).ravel("F")
        change, status = self._solver.solve(state)
        change /= gains
        # vx and vy share one limit. Asked for more, the limiter would hold back the turn as well.
        change[:2] /= max(math.hypot(change[0], change[1]) / self._steps[0], 1.0)
        return applied + change, status

    def _hands_off(self, sample: SupervisorInput, status: int = SUCCESS) -> SupervisorOutput:
        command, nothing = clip(sample.wanted, self._low, self._high), np.zeros(6)
        return SupervisorOutput(command, nothing, nothing, nothing, 0.0, status)


def _twists(*vectors: list[float]) -> Array:
    return np.array([(vx, vy, 0.0, 0.0, 0.0, wz) for vx, vy, wz in vectors])
