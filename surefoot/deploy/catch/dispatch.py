"""Which policy has the legs: the one that the operator chose, or the catcher."""

from collections.abc import Sequence

import numpy as np

from surefoot.deploy.catch.catch import Catch, FailureMonitor, start_in_stride
from surefoot.deploy.catch.hold import Footing, StanceHold, Standstill
from surefoot.deploy.catch.lineup import Lineup
from surefoot.go2.kinematics import foot_positions
from surefoot.go2.rotations import projected_gravity
from surefoot.policy_export.policy import Policy, PolicyOutput
from surefoot.policy_export.senses import Senses, standing_senses
from surefoot.safety.config import SafetyConfig
from surefoot.safety.envelope import STILL, CommandLimiter, Envelope
from surefoot.safety.faults import Fault
from surefoot.safety.transfer import BumplessTransfer
from surefoot.trials.records import CATCHER, Hold

LONGEST_WAIT = 0.8  # s that a switch waits for a steady moment
TRANSFER_TIME = 0.12  # s: half a swing
_LEAN_AHEAD, _MAX_LEAN = 0.12, 0.1  # s, rad
_MAX_LIFT = 0.03  # m between the highest foot and the lowest


class Dispatcher:
    """Runs one policy of the lineup at each tick. `driver` is its index, or CATCHER.

    Whichever policy of the user's it is, its command passes the limits last. While that is zero
    and the policy does not keep still, `Standstill` has the legs in its place.
    """

    def __init__(self, lineup: Lineup, envelopes: Sequence[Envelope], safety: SafetyConfig) -> None:
        self._policies, self._catcher = lineup.policies, lineup.catcher
        self._envelopes, self._limiter = envelopes, CommandLimiter(safety)
        self._catch = Catch(lineup.risk) if lineup.risk and lineup.catcher else None
        self._standstill, self._waited = Standstill(lineup.catcher), 0.0  # s, for a switch
        # A catcher has to stand still by itself, and bring-up runs it as the policy to see that.
        self._may_be_held = [
            not (self._catcher and _same(p, self._catcher)) for p in self._policies
        ]
        self.error: Exception | None = None  # the first of a policy's that the catcher covered
        # All compile here, before any motor moves.
        is_steady(senses := standing_senses(self._policies[0].default_pose))
        StanceHold(senses).step(senses, Footing.of(senses), 0.0)
        if self._catch:
            self._catch.step(senses, 0.0)
        self.restart(0)

    @property
    def period(self) -> float:
        return self._standstill.period or self._policy.description.period

    @property
    def risk(self) -> float:
        return self._catch.risk if self._catch else 0.0

    @property
    def hold(self) -> Hold:
        return self._standstill.state

    @property
    def faults(self) -> int:
        """After a failure the catcher keeps the legs, and is CAUGHT only while they stumble."""
        caught = self._catch is not None and self._catch.caught
        return caught << Fault.CAUGHT | self._failed << Fault.POLICY_FAILED

    def restart(self, chosen: int, on_its_feet: bool = False) -> None:
        """For a robot that no policy is driving. The catch goes on watching one `on_its_feet`."""
        self._failed, self.applied = False, STILL
        self._output: PolicyOutput | None = None
        self._give(chosen, self._policies[chosen])
        self._policy.reset()
        self._limiter.restart()
        self._standstill.reset()
        if self._catch:
            self._catch.reset(forget=not on_its_feet)

    def shadow(self, senses: Senses, dt: float) -> PolicyOutput:
        """After `restart`: a first output, for the guard to judge while it holds the legs.

        Against a shove it is the catcher's, which the guard may then let through.
        """
        senses = senses._replace(command=STILL)
        if self._catch:
            self._catch.step(senses, dt)
            if self._catch.caught:
                self._output = self._caught(senses)
                return self._output
        return self._policy.step(senses)

    def walk(
        self, senses: Senses, chosen: int, dt: float, ending: bool = False, may_hold: bool = False
    ) -> PolicyOutput:
        """`senses.command` is for the chosen policy. `applied` is then what the driver was told.

        A catcher does not hand back a walk that is `ending`: the policy might stumble again.
        """
        if self._catch:
            self._catch.step(senses._replace(command=self.applied), dt)
        if self._catch and ending and not may_hold and self._needs_squaring(senses):
            self._catch.begin()
        kept = self._failed or (ending and self.driver == CATCHER)
        if kept or (self._catch and self._catch.caught):
            self._output = self._caught(senses)
            return self._output
        self._waited = self._waited + dt if self.driver != chosen else 0.0
        if self.driver != chosen and self._may_switch(chosen, senses):
            self._switch(chosen)
        self.applied = self._limiter.step(senses.command, self._envelopes[self.driver], dt)
        senses = senses._replace(command=self.applied)
        output = self._held(senses, dt, may_hold) or self._attempt(senses, dt)
        if output is None:
            self._failed, output = True, self._caught(senses)
        self._output = output
        return output

    def _needs_squaring(self, senses: Senses) -> bool:
        """Whether the policy has braked into a stance that would topple as the robot lies down."""
        braked = self.driver != CATCHER and self.hold < Hold.SETTLING and not self.applied.any()
        return braked and Footing.of(senses).narrow

    def _give(self, driver: int, policy: Policy, taken_from: PolicyOutput | None = None) -> None:
        self.driver, self._policy, self._monitor = driver, policy, FailureMonitor()
        self._taken_from, self._driven_for, self._waited = taken_from, 0.0, 0.0
        self._transfer: BumplessTransfer | None = None

    def _may_switch(self, chosen: int, senses: Senses) -> bool:
        """The command goes on as it is, so it first comes within the new policy's range."""
        if self.driver == CATCHER:
            return True
        steady = self._waited > LONGEST_WAIT or is_steady(senses)
        return steady and self._envelopes[chosen].trained_on(self.applied)

    def _switch(self, chosen: int) -> None:
        policy = self._policies[chosen]
        afresh = policy is not self._policy
        self._give(chosen, policy, self._output if afresh else None)
        if afresh:
            policy.reset()

    def _held(self, senses: Senses, dt: float, may_hold: bool) -> PolicyOutput | None:
        """None while the policy has the legs. It gets them back with a command, or a shove."""
        last, was_held = self._output, self.hold >= Hold.SETTLING
        told_to_move = any(senses.command.tolist())
        free = self._may_be_held[self.driver] and (may_hold or was_held)
        if last is None or told_to_move or not free:
            self._standstill.reset()
        elif held := self._standstill.step(senses, dt):
            return PolicyOutput(held[0], held[1], held[2], last.observation, last.action)
        # It goes on with the memory of its last stride: begun afresh, it is slow to take a step.
        if was_held:  # and against a shove, nothing may soften that step
            self._give(self.driver, self._policy, last if told_to_move else None)
        return None

    def _attempt(self, senses: Senses, dt: float) -> PolicyOutput | None:
        """None if the policy failed and there is a catcher. Otherwise the guard will judge."""
        if not self._catch:
            return self._bumpless(self._policy.step(senses), senses)
        try:
            output = self._policy.step(senses)
        except Exception as error:  # a term may be the user's code
            self.error = self.error or error
            return None
        failed = self._monitor.failed(output, senses.dq, dt)
        return None if failed else self._bumpless(output, senses)

    def _bumpless(self, new: PolicyOutput, senses: Senses) -> PolicyOutput:
        if (old := self._taken_from) is None or self._driven_for >= TRANSFER_TIME:
            return new
        if self._transfer is None:
            torque = old.kp * (old.targets - senses.q) + (new.kd - old.kd) * senses.dq
            self._transfer = BumplessTransfer(torque, senses.q, new.targets, new.kp, TRANSFER_TIME)
        self._driven_for += self.period
        return new._replace(targets=new.targets + self._transfer.offset(self._driven_for))

    def _caught(self, senses: Senses) -> PolicyOutput:
        catch, catcher = self._catch, self._catcher
        assert catch and catcher
        if self.driver != CATCHER:
            catch.begin()
            # A policy that is its own catcher keeps its history and its stride.
            goes_on = not self._failed and _same(self._policy, catcher)
            self._give(CATCHER, self._policy if goes_on else catcher)
            self._limiter.restart()
            self._standstill.reset()
            start_in_stride(catcher, senses)
        low, high = catcher.description.command_low, catcher.description.command_high
        self.applied = np.clip(catch.command, np.minimum(low, 0), np.maximum(high, 0))
        return self._policy.step(senses._replace(command=self.applied))


def _same(one: Policy, other: Policy) -> bool:
    return one.model == other.model and one.description == other.description


def is_steady(senses: Senses) -> bool:
    """Whether all four feet are down, under a trunk that is level and is staying so."""
    down = projected_gravity(senses.quaternion)
    lean = down[:2] + _LEAN_AHEAD * np.array([senses.gyro[1], -senses.gyro[0]])
    return bool(np.ptp(foot_positions(senses.q) @ down) < _MAX_LIFT and np.hypot(*lean) < _MAX_LEAN)
