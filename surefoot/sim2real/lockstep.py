"""The whole stack and a virtual Go2 in one thread, on a virtual clock."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from surefoot.arrays import Array
from surefoot.deploy.catch.lineup import Lineup
from surefoot.deploy.ipc.bus import Slot
from surefoot.deploy.loops.guard import GuardLoop, closing_tick
from surefoot.deploy.loops.policy import mission_of
from surefoot.deploy.mission import Drivers, Mission
from surefoot.deploy.processes.child import CONTROLLER, GUARD
from surefoot.deploy.route import Route
from surefoot.deploy.script import Script
from surefoot.errors import SurefootError, with_traceback
from surefoot.estimation.estimate import Estimate
from surefoot.go2.command import encode_command
from surefoot.go2.state import RobotState
from surefoot.policy_export.policy import Policy
from surefoot.safety import watchdog
from surefoot.safety.faults import Fault
from surefoot.safety.interlocks import DAMPED_TIME
from surefoot.safety.levelling import blind_damping
from surefoot.safety.modes import POLICY_DRIVES
from surefoot.sim2real.command_maps import maps_for
from surefoot.sim2real.faulty_loops import faulty_loops
from surefoot.sim2real.injection import STACK_FAULTS, FaultSchedule, InjectedError
from surefoot.sim2real.robot.faults import ROBOT_FAULTS, inject
from surefoot.sim2real.robot.mapper import mapper_for
from surefoot.sim2real.run_config import RunConfig, simulated_header
from surefoot.sim2real.virtual_go2 import VirtualGo2
from surefoot.supervisor.terrain import from_height_map
from surefoot.trials import channels
from surefoot.trials.channels import Sink
from surefoot.trials.records import TRUTH_PERIOD, GuardTick
from surefoot.trials.trial import MemorySink, Trial


class _Timer:
    """Fires at the first step at or after each of its deadlines."""

    def __init__(self, period: float, phase: float = 0.0) -> None:
        self._period = period
        self.deadline = period + phase - 1e-9

    def due(self, now: float) -> bool:
        if now < self.deadline:
            return False
        self.deadline += self._period
        return True

    def retime(self, period: float) -> None:
        self.deadline += period - self._period
        self._period = period


class Lockstep:
    """The loops, driven by a virtual robot's steps.

    Iterate over `steps`. Between them, `robot`, `bus` and `alarms` may be read and poked.
    """

    _sink: Sink

    def __init__(
        self, policy: Policy | Lineup, mission: Mission, robot: VirtualGo2, *, wire: bool = True
    ) -> None:
        """`wire` records LowState and LowCmd."""
        lineup = policy if isinstance(policy, Lineup) else Lineup.of([policy], mission.config)
        self.robot, self.mission = robot, mission
        self._record_wire = robot.checksums = wire
        facts, self._mapper = mission.policy, mapper_for(mission, robot)
        self._codecs = channels.codecs(
            facts.observation_size, facts.action_size, facts.outside.size
        )
        self.bus: dict[str, Slot] = {topic: Slot() for topic in channels.TOPICS}
        amend = self._true_estimate if mission.config.true_velocity else None
        self._guard = GuardLoop(mission, self.bus, amend)
        self._loops = [
            (topic, loop, _Timer(loop.period, loop.phase))
            for topic, loop in faulty_loops(mission, self.bus, lineup, self._terrain).items()
        ]
        self._watchdog = watchdog.Watchdog()
        self._watchdog_timer = _Timer(watchdog.PERIOD)
        self._truth_timer = _Timer(TRUTH_PERIOD)
        self.injected = FaultSchedule(mission.config.faults)
        self._injects, self._ticks = bool(mission.config.faults), self.bus[channels.GUARD]
        self._now, self._next_loop = robot.time, -math.inf  # the earliest of the loops' deadlines
        self._guard_resumes = 0.0
        self._controller_runs = True
        self._guard_lost_at = math.inf
        self.alarms = 0

    @property
    def errors(self) -> list[SurefootError]:
        """Those that the run has outlived."""
        found = [(self._guard.estimator_error, "The estimator")]
        found += [(loop.error(), "The policy") for _, loop, _ in self._loops if loop.error]
        return [with_traceback(error, culprit) for error, culprit in found if error]

    def steps(self, sink: Sink) -> Iterator[float]:
        """Run to the end, recording to `sink`. Yields the time after every 2 ms."""
        self._sink = sink
        while not (self._guard.finished or self._now >= self._guard_lost_at + DAMPED_TIME):
            self._step()
            yield self._now
        self.publish(
            channels.GUARD, closing_tick(self.bus[channels.GUARD].latest()[1], self.alarms)
        )

    def _step(self) -> None:
        robot = self.robot
        if self._injects:
            for name in self.injected.due(self._ticks.value, robot.time):
                self._inject(name)
        state = robot.step()
        self._now = now = robot.time
        if self._truth_timer.due(now):
            self.publish(channels.TRUTH, truth := robot.truth())
            if self._mapper and "outside-lost" not in self.injected.begun:
                self.publish(channels.OUTSIDE, self._mapper.step(truth))
        if now >= self._guard_resumes:
            self._step_guard(state, now)
        if self._controller_runs:
            self._step_controller(now)

    def _step_guard(self, state: bytes | None, now: float) -> None:
        if state is not None:
            self._publish_wire(channels.LOWSTATE, RobotState(state), state)
        message = self._guard.command(now, self.alarms)
        if message is not None:
            self.robot.receive(message)
            self._publish_wire(channels.LOWCMD, message, message)
        self.publish(channels.GUARD, self._guard.report())

    def _step_controller(self, now: float) -> None:
        if self._watchdog_timer.due(now) and self._watchdog.guard_lost(self._ticks.sequence, now):
            self._lose_guard(now)
        if now >= self._next_loop:
            self._step_loops(now)
            self._next_loop = min([timer.deadline for _, _, timer in self._loops])

    def _step_loops(self, now: float) -> None:
        for topic, loop, timer in self._loops:
            if not timer.due(now):
                continue
            started = time.thread_time()
            try:
                tick = loop.step(now)
            except InjectedError:
                self.alarms |= 1 << Fault.SOFTWARE_ERROR
                continue
            if loop.pace:
                timer.retime(loop.pace())
            if tick and topic is channels.SUPERVISOR:  # the one figure that is not reproducible
                tick = tick._replace(compute=time.thread_time() - started)
            self.publish(topic, tick)

    def _lose_guard(self, now: float) -> None:
        self.alarms |= 1 << Fault.GUARD_LOST
        self._guard_lost_at = min(self._guard_lost_at, now)
        mid_stride = self._controller_runs and self.bus[channels.GUARD].value.mode in POLICY_DRIVES
        self.robot.receive(encode_command(blind_damping(now - self._guard_lost_at, mid_stride)))

    def _inject(self, name: str) -> None:
        if name in ROBOT_FAULTS:
            inject(self.robot, name)
        elif name == "second-writer":  # lockstep has no bus for one to write to
            self.alarms |= 1 << Fault.SECOND_WRITER
        elif fault := STACK_FAULTS.get(name):
            self.alarms |= bool(fault.alarm) << fault.alarm
            self._controller_runs &= fault.process != CONTROLLER
            if fault.process == GUARD:
                self._guard_resumes = self.robot.time + fault.lasts
        if not self._controller_runs and self._guard_resumes > self.robot.time:
            self._lose_guard(self.robot.time)  # the launcher's part

    def _true_estimate(self, estimate: Estimate) -> Estimate:
        return estimate._replace(velocity=self.robot.truth().velocity, health=1.0)

    def _terrain(self) -> Array:
        truth = self.robot.truth()
        return from_height_map(self.robot.terrain.heights, truth.position, truth.quaternion)

    def now(self) -> float:
        return self.robot.time

    def publish(self, topic: str, record: Any) -> None:
        if record is not None:
            slot = self.bus[topic]
            slot.put(record)
            self._sink.write(topic, slot.sequence, record.time, self._codecs[topic].encode(record))

    def _publish_wire(self, topic: str, value: object, message: bytes) -> None:
        slot = self.bus[topic]
        slot.put(value)
        if self._record_wire:
            self._sink.write(topic, slot.sequence, self._now, message)


@contextmanager
def assembled(
    policies: Mapping[str, Policy],
    config: RunConfig,
    plan: Script | Route | None,
    wire: bool = False,
    listen: bool = False,
) -> Iterator[Lockstep]:
    """The stack on a new virtual robot, ready for its first step. The first policy starts."""
    lineup = Lineup.of(list(policies.values()), config)
    script, route = (None, plan) if isinstance(plan, Route) else (plan, None)
    mission = mission_of(lineup, list(policies), config, script)
    mission = mission._replace(drivers=Drivers(route=route, listen=listen))
    mission.check()
    mission = mission._replace(maps=maps_for(lineup.policies, config))
    with VirtualGo2(config.virtual_robot()) as robot:
        yield Lockstep(lineup, mission, robot, wire=wire)


def run_lockstep(
    policy: Policy,
    config: RunConfig,
    script: Script | Route,
    wire: bool = False,
    until: Callable[[GuardTick], bool] | None = None,
    others: Mapping[str, Policy] | None = None,
) -> Trial:
    """Stand, follow `script` and lie down, in memory, or end early at a tick that suits `until`.

    `wire` also keeps LowState and LowCmd. The script may switch to `others` by name, and back to
    "policy".
    """
    with assembled({"policy": policy, **(others or {})}, config, script, wire) as run:
        sink = MemorySink(simulated_header(config, run.mission))
        for _ in run.steps(sink):
            if until and (tick := run.bus[channels.GUARD].latest()[1]) and until(tick):
                break
    return replace(sink.trial(), errors=tuple(map(str, run.errors)))
