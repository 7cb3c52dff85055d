"""Injected faults of the controller, applied around its loops: to what they read and return."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from surefoot.deploy.catch.lineup import Lineup
from surefoot.deploy.injection import FaultSchedule, InjectedError, TimedFault
from surefoot.deploy.ipc.bus import Bus, Tap
from surefoot.policy_export.policy import Policy, PolicyOutput
from surefoot.policy_export.senses import Senses
from surefoot.trials import channels

Step = Callable[[float], Any]


class Sabotage:
    """Give a loop `bus`, and call its step through `around`. Without faults neither is altered."""

    def __init__(self, faults: Sequence[TimedFault], bus: Bus) -> None:
        self._schedule, self._now, self._active = FaultSchedule(faults), 0.0, bool(faults)
        self._begun, self.bus = self._schedule.begun, bus
        if faults:
            tapped: Any = {topic: bus[topic] for topic in channels.TOPICS}
            tapped[channels.GUARD] = Tap(bus[channels.GUARD], self._guard)
            self.bus = tapped

    def around(self, step: Step) -> Step:
        def sabotaged(now: float) -> Any:
            self._now = now
            tick = step(now)
            return tick and self._tick(tick)

        return sabotaged if self._active else step

    def _guard(self, tick: Any) -> Any:
        self._schedule.due(tick, self._now)
        return tick

    def _tick(self, tick: Any) -> Any:
        return tick


class _Failing(Policy):
    """A policy with the faults that have `begun`."""

    def __init__(self, policy: Policy, begun: set[str]) -> None:
        self._begun: set[str] = set()
        super().__init__(policy.model, policy.description)
        self._begun = begun

    def step(self, senses: Senses) -> PolicyOutput:
        if "target-stale" not in self._begun:
            self._last = super().step(senses)
        spoilt = "target-nan" in self._begun
        return self._last._replace(targets=self._last.targets * np.nan) if spoilt else self._last


class PolicySabotage(Sabotage):
    _last: Any = None
    _swing = 0.15  # rad

    def lineup(self, lineup: Lineup) -> Lineup:
        """With the user's policies made to fail. The catcher stays sound."""
        if not self._active:
            return lineup
        return lineup._replace(policies=[_Failing(each, self._begun) for each in lineup.policies])

    def _tick(self, tick: Any) -> Any:
        if tick.active and self._last and tick.targets is self._last.targets:
            tick = tick._replace(state_tick=self._last.state_tick)  # the state behind them
        self._last = tick
        if tick.active and "controller-error" in self._begun:
            raise InjectedError("injected fault: controller-error")
        if tick.active and "target-oscillating" in self._begun:
            self._swing = -self._swing
            return tick._replace(targets=tick.targets + self._swing)
        if tick.active and "policy-wild" in self._begun:
            return tick._replace(targets=tick.targets + 1.5)
        return tick


class SupervisorSabotage(Sabotage):
    def _guard(self, tick: Any) -> Any:
        super()._guard(tick)
        failing = "solver-failure" in self._begun
        return tick._replace(velocity=tick.velocity * np.nan) if failing else tick

    def _tick(self, tick: Any) -> Any:
        return None if "supervisor-dead" in self._begun else tick
