"""Command sources with no person behind them: programs, a route, a script, an unattended run."""

from collections.abc import Callable

from surefoot.deploy.ipc.bus import Bus
from surefoot.deploy.mission import Mission
from surefoot.deploy.operator.source import SILENT, Demand, Situation
from surefoot.deploy.script import Script
from surefoot.safety.envelope import STILL, Envelope
from surefoot.safety.faults import Fault
from surefoot.safety.interlocks import dead_man_held
from surefoot.safety.modes import IDLE, LYING_DOWN, STANDING, Request
from surefoot.safety.programs import (
    CommandChecks,
    HandOver,
    ProgramHolds,
    RouteChecks,
    fresh,
    possible,
)
from surefoot.safety.timing import Debounce
from surefoot.trials.channels import Topic
from surefoot.trials.records import ProgramInput

FIRST_STAND_DELAY = 0.5  # s lying still, in which the estimator takes the feet's zero
PATIENCE = 5.0  # s that an unattended run waits for the robot to be ready
MAPPER_PATIENCE = 60.0  # s, the same for a program's first outside observations
BLOCKED_PATIENCE = 1.0  # s, and for a program to pause a plan that has met an obstacle


class ProgramSource:
    """The newest message of one programs' channel, as far as the safety rules allow.

    Beside a script or a route, programs may stop or pause the robot and not steer it: were one to
    die while holding it still, the robot would walk on.
    """

    manual = False

    def __init__(
        self, topic: Topic[ProgramInput], bus: Bus, mission: Mission, holds: ProgramHolds
    ) -> None:
        self._topic, self._channel, self._holds = topic, bus[topic], holds
        self._envelope, self._steers = mission.envelope(), not mission.planned
        self._checks, self._hand_over = CommandChecks(), HandOver(mission.hardware)
        self._capped, self._choices = STILL, 0
        self.sequence = -1  # of the message that the last step consumed
        self.drives = False  # whether its velocities count

    def step(self, situation: Situation) -> Demand:
        allowed = self._hand_over.step(
            situation.remote, situation.machine, situation.manual, situation.loss_shows
        )
        self.drives = allowed and self._steers
        seen, (self.sequence, message) = self.sequence, self._channel.latest()
        if message is None:
            return SILENT
        if self.sequence != seen:
            self._capped = self._envelope.cap(message.wanted)
            self._holds.hear(self._topic, message)
        faults = self._checks.step(message.wanted, message.received, situation.elapsed)
        wanted = None
        if self.drives and fresh(situation.now - message.arrived):
            wanted = STILL if faults else self._capped
        chose, self._choices = message.choices != self._choices, message.choices
        policy = message.policy if chose and self.drives else None
        return Demand(wanted, Request.QUIT if message.finished else Request.NONE, faults, policy)


class RouteSource:
    """The velocities that the controller's `RouteFollower` asks for, within the envelope."""

    manual = False

    def __init__(self, envelope: Envelope, hardware: bool) -> None:
        self._envelope, self._hardware, self._checks = envelope, hardware, RouteChecks()
        self._read_at, self._followed, self._demand = -1.0, 0.0, SILENT

    def step(self, situation: Situation) -> Demand:
        if (tick := situation.controller) is not None and tick.time != self._read_at:
            dt = situation.followed - self._followed
            self._read_at, self._followed = tick.time, situation.followed
            if not situation.following:
                self._checks.pause()
            faults = self._checks.step(tick.advances, situation.located, dt)
            sane = possible(*tick.steering.tolist())
            self._demand = Demand(
                self._envelope.cap(tick.steering) if sane else STILL,
                Request.QUIT if tick.arrived else Request.NONE,
                faults | (not sane) << Fault.INVALID_COMMAND,
            )
        return self._demand if dead_man_held(situation.remote, self._hardware) else SILENT


class ScriptSource:
    """A script's velocities. Its clock stops while it does not have control."""

    manual = False

    def __init__(self, script: Script, hardware: bool, index_of: Callable[[str], int]) -> None:
        self._script, self._hardware = script, hardware
        self._step, self._demand = -1, SILENT
        steps = enumerate(script.steps)
        self._switches = {number: index_of(step.policy) for number, step in steps if step.policy}

    def step(self, situation: Situation) -> Demand:
        step = self._script.step_at(situation.followed)
        if step != self._step:
            self._step, self._demand = step, Demand(self._script.command_at(situation.followed))
        demand = self._demand if dead_man_held(situation.remote, self._hardware) else SILENT
        return (
            demand._replace(policy=self._switches.pop(step)) if step in self._switches else demand
        )


class UnattendedSource:
    """The button presses that stand a virtual robot up, start its walk, and give it up."""

    manual = False

    def __init__(self, mission: Mission, holds: ProgramHolds) -> None:
        self._holds, self._planned = holds, mission.planned
        self._unready, self._blocked = Debounce(PATIENCE), Debounce(BLOCKED_PATIENCE)
        self._unseeing = Debounce(MAPPER_PATIENCE * mission.takes_outside)

    def step(self, situation: Situation) -> Demand:
        machine, holds, dt = situation.machine, self._holds, situation.elapsed
        if machine.cruising and not (machine.stop_reason or situation.faults):
            self._blocked.exceeded(False, dt)
            return SILENT
        # Nobody can steer a script or a route round an obstacle.
        stuck = self._planned and situation.faults >> Fault.BLOCKED & 1 == 1
        stuck = self._blocked.exceeded(stuck and not (holds.paused or holds.stopped), dt)
        unseeing = machine.settled and situation.faults >> Fault.OUTSIDE_STALE & 1 == 1
        waits = not self._unseeing.exceeded(unseeing, dt) and unseeing
        starting = machine.mode == IDLE or (machine.mode == STANDING and not holds.walk_is_theirs)
        unready = self._unready.exceeded(starting and not waits, dt)
        # A stop, or a person who has ended the walk, is never overruled.
        interrupted = (machine.slowing and not holds.walk_is_theirs) or machine.mode == LYING_DOWN
        if machine.stop_reason or interrupted or unready or stuck:
            return Demand(request=Request.QUIT)
        if machine.mode == IDLE and machine.time_in_mode >= FIRST_STAND_DELAY:
            return Demand(request=Request.STAND)
        starts = machine.settled and not (holds.stopped or waits)
        return Demand(request=Request.WALK) if starts else SILENT
