"""The one assembly of the controller's loops, for real time, lockstep and replay."""

from collections.abc import Callable
from typing import Any, NamedTuple

from surefoot.arrays import Array
from surefoot.deploy.catch.lineup import Lineup
from surefoot.deploy.ipc.bus import Bus
from surefoot.deploy.loops.policy import PolicyLoop
from surefoot.deploy.loops.sabotage import PolicySabotage, SupervisorSabotage
from surefoot.deploy.loops.supervisor import PHASE, SupervisorLoop
from surefoot.deploy.mission import Mission
from surefoot.supervisor.config import Controller
from surefoot.trials import channels
from surefoot.trials.channels import Topic


class Loop(NamedTuple):
    """A periodic job. Its driver calls `step` with the time, and publishes any tick it returns."""

    step: Callable[[float], Any]
    period: float  # s
    phase: float = 0.0  # s
    pace: Callable[[], float] | None = None  # after a step: the period now, where it may change


def controller_loops(
    mission: Mission, bus: Bus, lineup: Lineup, height_map: Callable[[], Array] | None = None
) -> dict[Topic[Any], Loop]:
    """By the topic that each writes. The guard is not among them: it must load no model."""
    failing = PolicySabotage(mission.config.faults, bus)
    policy = PolicyLoop(mission, failing.bus, failing.lineup(lineup))
    loops: dict[Topic[Any], Loop] = {
        channels.POLICY: Loop(
            failing.around(policy.step),
            mission.policy.period,
            pace=lambda: policy.dispatcher.period,
        )
    }
    if mission.config.controller != Controller.POLICY:
        sabotage = SupervisorSabotage(mission.config.faults, bus)
        supervisor = SupervisorLoop(mission, sabotage.bus, height_map)
        loops[channels.SUPERVISOR] = Loop(
            sabotage.around(supervisor.step), supervisor.period, PHASE
        )
    return loops
