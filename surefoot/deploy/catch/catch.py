"""When the catcher has the legs: in a stumble, or once the policy has failed."""

from operator import sub

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.catch.risk import Posture, RiskModel, expit
from surefoot.deploy.catch.trigger import Trigger
from surefoot.go2.kinematics import foot_positions
from surefoot.policy_export.policy import Policy, PolicyOutput
from surefoot.policy_export.senses import Senses
from surefoot.safety.envelope import STILL
from surefoot.safety.target_checks import is_sane

_FOOTFALL = 11.5  # m/s^2 of specific force
# A policy with a gait clock stops it at zero command, and is slow to take a step from there.
CREEP = np.array([0.06, 0.0, 0.0])  # m/s
CALM_RISK, CALM_RATE = 0.1, 1.5  # the rate is of roll and pitch, rad/s
STUMBLING = 0.5  # risk
STEP_FOR, STAND_FOR = 0.5, 0.3  # s of calm: stepping in place, and then standing
_FIRST_PAIR = np.array([1.0, -1.0, -1.0, 1.0])  # FR and RL swing in the first half of the clock
_LOOK_AHEAD = 0.04  # s


class Catch:
    """One catch after another: watch, step until calm, stand, hand back."""

    def __init__(self, model: RiskModel) -> None:
        self._model, self._posture, self._trigger = model, Posture(), Trigger()
        self._calm_for = 0.0
        self.reset()

    @property
    def command(self) -> Array:
        return CREEP if self._calm_for < STEP_FOR else STILL

    def reset(self, forget: bool = True) -> None:
        self.caught = False
        if forget:
            self._posture.fresh[:] = True
            self._trigger.reset()
            self.risk, self._last_odds = 0.0, -np.inf

    def begin(self) -> None:
        if not self.caught:
            self.caught, self._calm_for = True, 0.0

    def step(self, senses: Senses, dt: float) -> None:
        """`senses.command` is what the policy that has the legs was last told."""
        posture, last = self._posture.step(senses, dt), self._last_odds
        self._last_odds = odds = float(self._model.odds(posture)[0])
        # A hard footfall jolts the IMU sideways as a shove does, but upwards too, and for one tick.
        odds = min(odds, last) if senses.accelerometer[2] > _FOOTFALL else odds
        self.risk, trigger = float(expit(odds)), self._trigger.step(posture[0], dt)
        if self.caught:
            calm = self.risk < CALM_RISK and np.hypot(*senses.gyro[:2]) < CALM_RATE
            # One rough step sets the count back a little, and a new stumble all the way.
            lost = self._calm_for if self.risk > STUMBLING else 2 * dt
            self._calm_for = self._calm_for + dt if calm else max(self._calm_for - lost, 0.0)
            self.caught = self._calm_for < STEP_FOR + STAND_FOR
        elif odds > trigger:
            self.begin()


WILD_JUMP = 1.0  # rad between successive targets, averaged over the joints
FROZEN_FOR = 0.05  # s
_MOVED = 0.01  # rad/s: a change of joint speed that no working policy ignores to the last bit


class FailureMonitor:
    """A policy has failed if its output is impossible, leaps, or freezes while the robot moves."""

    def __init__(self) -> None:
        self._targets: list[float] | None = None
        self._dq = np.zeros(12)
        self._frozen_for = -np.inf  # until it first changes: a constant policy is not a frozen one

    def failed(self, output: PolicyOutput, dq: Array, dt: float) -> bool:
        if not is_sane(output.targets, output.kp, output.kd):
            return True
        before, self._targets = self._targets, output.targets.tolist()
        if before is None:
            return False
        jump = sum(map(abs, map(sub, self._targets, before))) / 12
        if jump:
            self._frozen_for, self._dq = 0.0, dq
        elif np.abs(dq - self._dq).max() > _MOVED:
            self._frozen_for += dt
        return bool(jump > WILD_JUMP or self._frozen_for > FROZEN_FOR)


def start_in_stride(policy: Policy, senses: Senses) -> None:
    """Reset a policy that takes the legs, with any gait clock set to their stride."""
    policy.reset()
    for term in policy.description.observations:
        if term.term == "gait_phase":
            policy.observer.set_clock(first_phase(senses.q, senses.dq) * term.params["period"])


def first_phase(q: Array, dq: Array) -> Array:
    """0 or 0.5 cycles: the diagonal that is in the air lands, and the loaded one steps next."""
    phase: Array = 0.5 * (foot_positions(q + _LOOK_AHEAD * dq)[..., 2] @ _FIRST_PAIR > 0)
    return phase
