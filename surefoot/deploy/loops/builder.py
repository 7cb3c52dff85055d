"""The one assembly of the controller's loops, for real time, lockstep and replay."""

from collections.abc import Callable
from typing import Any, NamedTuple

from surefoot.arrays import Array
from surefoot.deploy.catch.lineup import Lineup
from surefoot.deploy.ipc.bus import Bus
from surefoot.deploy.loops.policy import PolicyLoop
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
    error: Callable[[], Exception | None] | None = None  # the first that it has outlived


Loops = dict[Topic[Any], Loop]  # by the topic that each writes
HeightMap = Callable[[], Array] | None
Assemble = Callable[[Mission, Bus, Lineup, HeightMap], Loops]


def controller_loops(
    mission: Mission, bus: Bus, lineup: Lineup, height_map: HeightMap = None
) -> Loops:
    """The guard is not among them: it must load no model."""
    return policy_loop(mission, bus, lineup) | supervisor_loop(mission, bus, height_map)


def policy_loop(mission: Mission, bus: Bus, lineup: Lineup) -> Loops:
    policy = PolicyLoop(mission, bus, lineup)
    dispatcher = policy.dispatcher
    loop = Loop(
        policy.step, mission.policy.period, 0.0, lambda: dispatcher.period, lambda: dispatcher.error
    )
    return {channels.POLICY: loop}


def supervisor_loop(mission: Mission, bus: Bus, height_map: HeightMap) -> Loops:
    """Empty for a run without a supervisor."""
    if mission.config.controller == Controller.POLICY:
        return {}
    supervisor = SupervisorLoop(mission, bus, height_map)
    return {channels.SUPERVISOR: Loop(supervisor.step, supervisor.period, PHASE)}
