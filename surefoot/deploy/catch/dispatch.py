"""Which policy has the legs: the one that the operator chose, or the catcher."""

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.catch.catch import Catch, FailureMonitor
from surefoot.deploy.catch.lineup import Lineup
from surefoot.deploy.catch.transfer import Transfer
from surefoot.go2.kinematics import foot_positions
from surefoot.go2.rotations import projected_gravity
from surefoot.policy_export.policy import Policy, PolicyOutput
from surefoot.policy_export.senses import Senses, standing_senses
from surefoot.safety.faults import Fault
from surefoot.trials.records import CATCHER

RESUME_TIME = 0.5  # s over which the command returns after a catch or a switch
LONGEST_WAIT = 0.8  # s that a switch waits for a steady moment


class Dispatcher:
    """Runs one policy of the lineup at each tick. `driver` is its index, or CATCHER."""

    def __init__(self, lineup: Lineup) -> None:
        self._policies, self._catcher = lineup.policies, lineup.catcher
        self._catch = Catch(lineup.risk) if lineup.risk and lineup.catcher else None
        self._waited = 0.0  # s, for a switch
        is_steady(senses := standing_senses(self._policies[0].default_pose))
        if self._catch:  # both compile, before any motor moves
            self._catch.step(senses, 0.0)
        self.restart(0)

    @property
    def period(self) -> float:
        return self._policy.description.period

    @property
    def risk(self) -> float:
        return self._catch.risk if self._catch else 0.0

    @property
    def faults(self) -> int:
        """After a failure the catcher keeps the legs, and is CAUGHT only while they stumble."""
        caught = self._catch is not None and self._catch.caught
        return caught << Fault.CAUGHT | self._failed << Fault.POLICY_FAILED

    def restart(self, chosen: int) -> None:
        """For a robot that no policy is driving."""
        self._failed, self._resumed = False, 1.0
        self._output: PolicyOutput | None = None
        self.applied: Array = np.zeros(3)
        self._give(chosen, self._policies[chosen])
        self._policy.reset()
        if self._catch:
            self._catch.reset()

    def shadow(self, senses: Senses) -> PolicyOutput:
        """After `restart`: a first output, for the guard to judge while it holds the legs."""
        self.applied = senses.command
        return self._policy.step(senses)

    def walk(self, senses: Senses, chosen: int, dt: float, ending: bool = False) -> PolicyOutput:
        """`senses.command` is for the chosen policy. `applied` is then what the driver was told.

        A catcher does not hand back a walk that is `ending`: the policy might stumble again.
        """
        if self._catch:
            self._catch.step(senses._replace(command=self.applied), dt)
        kept = self._failed or (ending and self.driver == CATCHER)
        if kept or (self._catch and self._catch.caught):
            self._output = self._caught(senses)
            return self._output
        self._waited = self._waited + dt if self.driver != chosen else 0.0
        if self.driver != chosen and (
            self.driver == CATCHER or self._waited > LONGEST_WAIT or is_steady(senses)
        ):
            self._switch(chosen)
        self._resumed = min(self._resumed + dt / RESUME_TIME, 1.0)
        self.applied = senses.command * self._resumed
        if self.driver != chosen:
            self.applied = _within_range(self.applied, self._policy)
        output = self._attempt(senses._replace(command=self.applied), dt)
        if output is None:
            self._failed, output = True, self._caught(senses)
        elif self._transfer:
            output = self._transfer.step(output, senses, self.period)
        self._output = output
        return output

    def _give(self, driver: int, policy: Policy) -> None:
        self.driver, self._policy, self._monitor = driver, policy, FailureMonitor()
        self._transfer: Transfer | None = None
        self._waited = 0.0

    def _switch(self, chosen: int) -> None:
        before, policy = self._policy, self._policies[chosen]
        self._resumed = 0.0
        self._give(chosen, policy)
        if policy is not before:
            policy.reset()
            self._transfer = self._output and Transfer(self._output)

    def _attempt(self, senses: Senses, dt: float) -> PolicyOutput | None:
        """None if the policy failed and there is a catcher. Otherwise the guard will judge."""
        if not self._catch:
            return self._policy.step(senses)
        try:
            output = self._policy.step(senses)
        except Exception:  # a term may be the user's code; replay without the catch raises it
            return None
        return None if self._monitor.failed(output, senses.dq, dt) else output

    def _caught(self, senses: Senses) -> PolicyOutput:
        catch, catcher = self._catch, self._catcher
        assert catch and catcher
        if self.driver != CATCHER:
            catch.begin()
            # A policy that is its own catcher keeps its history and its stride.
            goes_on = not self._failed and _same(self._policy, catcher)
            self._give(CATCHER, self._policy if goes_on else catcher)
            _start_in_stride(catcher, senses)
        self.applied = _within_range(catch.command, catcher)
        return self._policy.step(senses._replace(command=self.applied))


def _within_range(command: Array, policy: Policy) -> Array:
    low, high = policy.description.command_low, policy.description.command_high
    return np.clip(command, np.minimum(low, 0), np.maximum(high, 0))


def _start_in_stride(policy: Policy, senses: Senses) -> None:
    policy.reset()
    for term in policy.description.observations:
        if term.term == "gait_phase":
            policy.observer.set_clock(first_phase(senses.q, senses.dq) * term.params["period"])


def _same(one: Policy, other: Policy) -> bool:
    return one.model == other.model and one.description == other.description


_FIRST_PAIR = np.array([1.0, -1.0, -1.0, 1.0])  # FR and RL swing in the first half of the clock
_LOOK_AHEAD = 0.04  # s
_LEAN_AHEAD, _MAX_LEAN = 0.12, 0.1  # s, rad
_MAX_LIFT = 0.03  # m between the highest foot and the lowest


def first_phase(q: Array, dq: Array) -> Array:
    """0 or 0.5 cycles: the diagonal that is in the air lands, and the loaded one steps next."""
    phase: Array = 0.5 * (foot_positions(q + _LOOK_AHEAD * dq)[..., 2] @ _FIRST_PAIR > 0)
    return phase


def is_steady(senses: Senses) -> bool:
    """Whether all four feet are down, under a trunk that is level and is staying so."""
    down = projected_gravity(senses.quaternion)
    lean = down[:2] + _LEAN_AHEAD * np.array([senses.gyro[1], -senses.gyro[0]])
    return bool(np.ptp(foot_positions(senses.q) @ down) < _MAX_LIFT and np.hypot(*lean) < _MAX_LEAN)
