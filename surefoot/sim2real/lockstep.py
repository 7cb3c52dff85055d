"""The whole stack and a virtual Go2 in one thread, on a virtual clock."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

from surefoot.arrays import Array
from surefoot.deploy.injection import INJECTED_ALARMS, THAW_AFTER, FaultSchedule
from surefoot.deploy.ipc.bus import Bus, Slot
from surefoot.deploy.loops import supervisor as supervisor_loop
from surefoot.deploy.loops.guard import DAMPED_TIME, DAMPING_MESSAGE, GuardLoop, closing_tick
from surefoot.deploy.loops.policy import PolicyLoop, facts_of
from surefoot.deploy.mission import Mission
from surefoot.deploy.script import Script
from surefoot.estimation.estimate import Estimate
from surefoot.estimation.estimator import Estimator
from surefoot.go2.state import RobotState
from surefoot.policy_export.policy import Policy
from surefoot.safety import watchdog
from surefoot.safety.faults import Fault
from surefoot.sim2real.robot.faults import ROBOT_FAULTS, inject
from surefoot.sim2real.run_config import RunConfig, describe_run
from surefoot.sim2real.virtual_go2 import VirtualGo2
from surefoot.supervisor.config import PERIOD as SUPERVISOR_PERIOD
from surefoot.supervisor.config import Controller
from surefoot.supervisor.terrain import from_height_map
from surefoot.trials import channels
from surefoot.trials.channels import Sink
from surefoot.trials.records import TRUTH_PERIOD, GuardTick
from surefoot.trials.trial import MemorySink, Trial

_ALARMS = {**INJECTED_ALARMS, "second-writer": Fault.SECOND_WRITER}


class _Timer:
    """Fires at the first step at or after each of its deadlines."""

    def __init__(self, period: float, phase: float = 0.0) -> None:
        self._period = period
        self._deadline = period + phase - 1e-9

    def due(self, now: float) -> bool:
        if now < self._deadline:
            return False
        self._deadline += self._period
        return True


class Lockstep:
    """Iterate over `steps`. Between them, `robot`, `bus` and `alarms` may be read and poked."""

    _sink: Sink

    def __init__(
        self,
        policy: Policy,
        mission: Mission,
        robot: VirtualGo2,
        *,
        wire: bool = True,
        true_velocity: bool = False,
    ) -> None:
        """`wire` records LowState and LowCmd. `true_velocity` stands in for the estimate."""
        self.robot = robot
        self._record_wire = wire
        self._codecs = channels.codecs(policy.observation_size, policy.action_size)
        self._slots = {
            topic: Slot() for topic in (channels.LOWSTATE, channels.LOWCMD, *self._codecs)
        }
        self.bus = bus = Bus.of(self._slots)
        self._estimator = Estimator(mission.config.estimator)
        estimate = self._true_estimate if true_velocity else self._estimator.step
        self._guard = GuardLoop(mission, bus, estimate)
        self._policy = PolicyLoop(mission, bus, policy)
        supervised = mission.config.controller != Controller.POLICY
        self._supervisor = (
            supervisor_loop.SupervisorLoop(mission, bus, self._terrain) if supervised else None
        )
        self._watchdog = watchdog.Watchdog()
        self._policy_timer = _Timer(mission.policy.period)
        self._supervisor_timer = _Timer(SUPERVISOR_PERIOD, supervisor_loop.PHASE)
        self._watchdog_timer = _Timer(watchdog.PERIOD)
        self._truth_timer = _Timer(TRUTH_PERIOD)
        self.injected = FaultSchedule(mission.faults)
        self._guard_resumes = 0.0
        self._controller_runs = self._policy_runs = True
        self._guard_lost_at = math.inf
        self.alarms = 0

    def steps(self, sink: Sink) -> Iterator[float]:
        """Run to the end, recording to `sink`. Yields the time after every 2 ms."""
        self._sink = sink
        while not (self._guard.finished or self.robot.time >= self._guard_lost_at + DAMPED_TIME):
            self._step()
            yield self.robot.time
        self._publish(channels.GUARD, closing_tick(self.bus.guard.latest()[1], self.alarms))

    def _step(self) -> None:
        robot = self.robot
        for name in self.injected.due(self._slots[channels.GUARD].value, robot.time):
            self._inject(name)
        state = robot.step()
        now = robot.time
        if self._truth_timer.due(now):
            self._publish(channels.TRUTH, robot.truth())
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
        self._publish(channels.GUARD, self._guard.report())

    def _step_controller(self, now: float) -> None:
        guard_seq = self._slots[channels.GUARD].sequence
        if self._watchdog_timer.due(now) and self._watchdog.guard_lost(guard_seq, now):
            self._lose_guard(now)
        if self._policy_runs and self._policy_timer.due(now):
            try:
                self._publish(channels.POLICY, self._policy.step(now))
            except Exception:
                if "controller-error" not in self.injected.begun:
                    raise
                self.alarms |= 1 << Fault.SOFTWARE_ERROR
                self._policy_runs = False
        if self._supervisor and self._supervisor_timer.due(now):
            started = time.thread_time()
            tick = self._supervisor.step(now)
            # The one figure in a lockstep log that is not reproducible.
            tick = tick and tick._replace(compute=time.thread_time() - started)
            self._publish(channels.SUPERVISOR, tick)

    def _lose_guard(self, now: float) -> None:
        self.alarms |= 1 << Fault.GUARD_LOST
        self._guard_lost_at = min(self._guard_lost_at, now)
        self.robot.receive(DAMPING_MESSAGE)

    def _inject(self, name: str) -> None:
        if name in ROBOT_FAULTS:
            inject(self.robot, name)
        elif name in _ALARMS:
            self.alarms |= 1 << _ALARMS[name]
        elif name in ("controller-kill", "controller-freeze"):
            self._controller_runs = False
        elif name in ("guard-kill", "guard-freeze"):
            self._guard_resumes = self.robot.time + THAW_AFTER if "freeze" in name else math.inf
        if not self._controller_runs and self._guard_resumes > self.robot.time:
            self._lose_guard(self.robot.time)  # the launcher's part

    def _true_estimate(self, state: RobotState, now: float) -> Estimate:
        estimate = self._estimator.step(state, now)
        return estimate._replace(velocity=self.robot.truth().velocity, health=1.0)

    def _terrain(self) -> Array:
        truth = self.robot.truth()
        return from_height_map(self.robot.terrain.height, truth.position, truth.quaternion)

    def _publish(self, topic: str, record: Any) -> None:
        if record is not None:
            slot = self._slots[topic]
            slot.sequence, slot.value = slot.sequence + 1, record
            self._sink.write(topic, slot.sequence, record.time, self._codecs[topic].encode(record))

    def _publish_wire(self, topic: str, value: object, message: bytes) -> None:
        slot = self._slots[topic]
        slot.sequence, slot.value = slot.sequence + 1, value
        if self._record_wire:
            self._sink.write(topic, slot.sequence, self.robot.time, message)


def run_lockstep(
    policy: Policy,
    config: RunConfig,
    script: Script,
    wire: bool = False,
    until: Callable[[GuardTick], bool] | None = None,
) -> Trial:
    """Stand, follow `script` and lie down, in memory, or end early at a tick that suits `until`.

    `wire` also keeps LowState and LowCmd.
    """
    mission = Mission(facts_of(policy), config, script, faults=config.faults)
    mission.check()
    sink = MemorySink(describe_run(config, mission, config.sim.backend.value, True, "policy"))
    with VirtualGo2(config.virtual_robot()) as robot:
        run = Lockstep(policy, mission, robot, wire=wire, true_velocity=config.true_velocity)
        for _ in run.steps(sink):
            if until and (tick := run.bus.guard.latest()[1]) and until(tick):
                break
    return sink.trial()
