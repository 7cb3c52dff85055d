"""The paper's MPC on its nominal model: alone, with a GP's correction, or with integral action."""

import math
from operator import add, sub
from pathlib import Path

import numpy as np

from surefoot.arrays import Array, clip
from surefoot.go2.rotations import downward
from surefoot.supervisor.config import SUPERVISOR_PERIOD, SupervisorConfig
from surefoot.supervisor.interface import COMMANDED, SupervisorInput, SupervisorOutput, within
from surefoot.supervisor.ocp.solver import SUCCESS, OcpSolver
from surefoot.supervisor.online_gp import OnlineGp
from surefoot.supervisor.response_model import ResponseModel

PROBLEM = Path(__file__).parent / "ocp" / "paper_problem.py"
HORIZON = 10  # stages
PAPER_LOW, PAPER_HIGH = np.array([0.0, -0.15, -0.8]), np.array([0.8, 0.15, 0.8])  # Eq. 41
LARGEST_STEP = np.array([0.03, 0.03, 0.05])  # of the command per update, Eq. 43
RESIDUAL_LIMIT = 0.5  # Eq. 22
CORRECTION_GAIN, CORRECTION_LIMIT = 1.5, 0.15  # Eq. 27
DECAY = 0.8 ** np.arange(HORIZON)[:, None]  # of the correction along the horizon, Eq. 31

# The GP's 19 inputs, Eq. 19. The state is position, roll-pitch-yaw and twist. Of these x, y and yaw
# stay zero: they drift on a robot and say nothing about its response.
HEIGHT, ROLL, PITCH, TWIST = 2, 3, 4, slice(6, 12)
COMMAND, TERRAIN = slice(12, 15), slice(15, 19)
GP_INPUTS = 19

INTEGRAL_GAIN = np.array([1.5, 1.5, 1.5])  # 1/s
LARGEST_SHIFT = np.array([0.15, 0.15, 0.2])  # of the reference
LARGEST_ERROR = 0.2  # a larger one is a change of command or a stumble, and counts as this


class NominalMpc:
    """The paper's MPC-RL: an MPC on a first-order model of the policy, behind a rate limit."""

    period = SUPERVISOR_PERIOD
    _largest_step = LARGEST_STEP

    def __init__(self, config: SupervisorConfig, low: Array, high: Array) -> None:
        self._model = ResponseModel(config.time_constants)
        lags = config.time_constants
        self._solver = OcpSolver(
            PROBLEM,
            horizon=HORIZON,
            period=SUPERVISOR_PERIOD,
            time_constants=[lags.vx, lags.vy, lags.wz],
        )
        self._solver.set_bounds(low, high)
        self._reference = [0.0, 0.0, 0.0]

    def reset(self) -> None:
        self._model.reset()
        self._solver.reset()

    def step(self, sample: SupervisorInput, now: float) -> SupervisorOutput:
        residual = self._model.residual(sample.twist, sample.applied, now)
        command, status = self._command(sample)
        residual = np.zeros(6) if residual is None else residual
        return SupervisorOutput(command, residual, np.zeros(6), np.zeros(6), 0.0, status)

    def _target(self, sample: SupervisorInput) -> Array:
        return sample.wanted

    def _command(self, sample: SupervisorInput) -> tuple[Array, int]:
        reference = self._target(sample)
        if (values := reference.tolist()) != self._reference:
            self._reference = values
            self._solver.set_references(reference, reference)
        best, status = self._solver.solve(sample.twist.take(COMMANDED))
        goal, applied = best if status == SUCCESS else sample.wanted, sample.applied.tolist()
        change = map(within, map(sub, goal.tolist(), applied), self._largest_step.tolist())
        return np.array([*map(add, applied, change)]), status


class GpMpc(NominalMpc):
    """The paper's GP-MPC-RL: that MPC, with an online GP's forecast of its forward residual."""

    def __init__(self, config: SupervisorConfig, low: Array, high: Array) -> None:
        super().__init__(config, low, high)
        self._gp = OnlineGp(GP_INPUTS, 6)
        self._point = np.zeros(GP_INPUTS)

    def reset(self) -> None:
        super().reset()
        self._gp.reset()

    def step(self, sample: SupervisorInput, now: float) -> SupervisorOutput:
        residual = self._model.residual(sample.twist, sample.applied, now)
        point = self._point
        # The last state and the command that followed it are what led to this residual. That
        # command also stands in for the next one in the query, which is not yet chosen.
        point[COMMAND] = sample.applied
        if residual is None:
            residual = np.zeros(6)
        elif math.isfinite(math.hypot(*residual.tolist(), *point.tolist())):
            self._gp.add(point, [within(each, RESIDUAL_LIMIT) for each in residual.tolist()])
        point[HEIGHT], point[TWIST], point[TERRAIN] = sample.height, sample.twist, sample.terrain
        x, y, z = downward(*sample.quaternion.tolist())
        point[ROLL], point[PITCH] = math.atan2(-y, -z), math.atan2(x, math.hypot(y, z))

        if self._gp.ready:
            mean, deviation = self._gp.predict(point)
            confidence = math.exp(-2.0 * sum(deviation.tolist()) / 6)  # Eq. 26
        else:
            mean, deviation, confidence = np.zeros(6), np.zeros(6), 0.0
        correction = within(CORRECTION_GAIN * confidence * mean.item(0), CORRECTION_LIMIT)
        self._solver.set_parameters(DECAY * correction)
        command, status = self._command(sample)
        return SupervisorOutput(command, residual, mean, deviation, confidence, status)


class IntegralMpc(NominalMpc):
    """The paper's MPC with integral action in place of its GP: the plain remedy for a steady error.

    reference = wanted + INTEGRAL_GAIN * integral(wanted - velocity)
    """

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
        error = clip(sample.wanted - velocity, -LARGEST_ERROR, LARGEST_ERROR)
        if sample.wanted.any() and np.isfinite(error).all():
            shift = self._shift + SUPERVISOR_PERIOD * INTEGRAL_GAIN * error
            self._shift = clip(shift, -LARGEST_SHIFT, LARGEST_SHIFT)
        else:
            self._shift = np.zeros(3)
        return sample.wanted + self._shift
