"""Injected faults of the controller, applied around its loops: to what they read and return."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from surefoot.deploy.catch.lineup import Lineup
from surefoot.deploy.config import TimedFault
from surefoot.deploy.ipc.bus import Bus, Channel
from surefoot.deploy.loops.builder import (
    HeightMap,
    Loop,
    Loops,
    controller_loops,
    policy_loop,
    supervisor_loop,
)
from surefoot.deploy.mission import Mission
from surefoot.policy_export.policy import Policy, PolicyOutput
from surefoot.policy_export.senses import Senses
from surefoot.sim2real.injection import FaultSchedule, InjectedError
from surefoot.trials import channels


def faulty_loops(mission: Mission, bus: Bus, lineup: Lineup, height_map: HeightMap = None) -> Loops:
    """`controller_loops`, with the faults of the mission's config. The catcher stays sound."""
    if not (faults := mission.config.faults):
        return controller_loops(mission, bus, lineup, height_map)
    on_policy, on_supervisor = _PolicyInjector(faults, bus), _SupervisorInjector(faults, bus)
    failing = [_FailingPolicy(each, on_policy.begun) for each in lineup.policies]
    policy = policy_loop(mission, on_policy.bus, lineup._replace(policies=failing))
    supervisor = supervisor_loop(mission, on_supervisor.bus, height_map)
    return on_policy.around(policy) | on_supervisor.around(supervisor)


class _Tap:
    """Another channel, with `edit` applied to whatever is read from it."""

    def __init__(self, channel: Channel[Any], edit: Callable[[Any], Any]) -> None:
        self._channel, self._edit = channel, edit

    def latest(self) -> tuple[int, Any]:
        sequence, value = self._channel.latest()
        return sequence, self._edit(value)

    def at(self, sequence: int) -> Any:
        return self._edit(self._channel.at(sequence))


class FaultInjector:
    """The faults of one loop. Build the loop on `bus`, and run it as `around` returns it."""

    def __init__(self, faults: Sequence[TimedFault], bus: Bus) -> None:
        self._schedule, self._now = FaultSchedule(faults), 0.0
        self.begun = self._schedule.begun
        self.bus: Any = {topic: bus[topic] for topic in channels.TOPICS}
        self.bus[channels.GUARD] = _Tap(bus[channels.GUARD], self._read)

    def around(self, loops: Loops) -> Loops:
        return {t: loop._replace(step=partial(self._step, loop)) for t, loop in loops.items()}

    def _step(self, loop: Loop, now: float) -> Any:
        self._now = now
        tick = loop.step(now)
        return tick and self._written(tick)

    def _read(self, guard: Any) -> Any:
        self._schedule.due(guard, self._now)
        return guard

    def _written(self, tick: Any) -> Any:
        return tick


class _FailingPolicy(Policy):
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


class _PolicyInjector(FaultInjector):
    _last: Any = None
    _swing = 0.15  # rad

    def _written(self, tick: Any) -> Any:
        if tick.active and self._last and tick.targets is self._last.targets:
            tick = tick._replace(state_tick=self._last.state_tick)  # the state behind them
        self._last = tick
        if tick.active and "controller-error" in self.begun:
            raise InjectedError("injected fault: controller-error")
        if tick.active and "target-oscillating" in self.begun:
            self._swing = -self._swing
            return tick._replace(targets=tick.targets + self._swing)
        if tick.active and "policy-wild" in self.begun:
            return tick._replace(targets=tick.targets + 1.5)
        return tick


class _SupervisorInjector(FaultInjector):
    def _read(self, guard: Any) -> Any:
        super()._read(guard)
        failing = "solver-failure" in self.begun
        return guard._replace(velocity=guard.velocity * np.nan) if failing else guard

    def _written(self, tick: Any) -> Any:
        return None if "supervisor-dead" in self.begun else tick
