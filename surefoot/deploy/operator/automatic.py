"""Command sources with no person behind them: a script, and the operator of an unattended run."""

from collections.abc import Callable, Sequence

from surefoot.deploy.operator.source import SILENT, Demand, Situation
from surefoot.deploy.script import Script
from surefoot.safety.interlocks import dead_man_held
from surefoot.safety.modes import IDLE, LYING_DOWN, STANDING, Request
from surefoot.safety.programs import ProgramStop

FIRST_STAND_DELAY = 0.5  # s lying still, in which the estimator takes the feet's zero
PATIENCE = 5.0  # s that an unattended run waits for the robot to be ready


class ScriptSource:
    """A script's velocities. Its clock stops while it is not heard."""

    manual = False

    def __init__(self, script: Script, hardware: bool, index_of: Callable[[str], int]) -> None:
        self._script, self._hardware = script, hardware
        self._step, self._demand = -1, SILENT
        steps = enumerate(script.steps)
        self._switches = {number: index_of(step.policy) for number, step in steps if step.policy}

    def step(self, situation: Situation) -> Demand:
        step = self._script.step_at(situation.walked)
        if step != self._step:
            self._step, self._demand = step, Demand(self._script.command_at(situation.walked))
        demand = self._demand if dead_man_held(situation.remote, self._hardware) else SILENT
        return (
            demand._replace(policy=self._switches.pop(step)) if step in self._switches else demand
        )


class UnattendedSource:
    """The button presses that stand a virtual robot up and start its walk."""

    manual = False

    def __init__(self, stops: Sequence[ProgramStop]) -> None:
        self._stops = stops

    def step(self, situation: Situation) -> Demand:
        machine = situation.machine
        if machine.cruising and not machine.stop_reason:
            return SILENT
        held = any(stop.holding for stop in self._stops)  # until its program resumes
        waiting = machine.mode == IDLE or (machine.mode == STANDING and not held)
        # A stop, or a person who has ended the walk, is never overruled.
        interrupted = (machine.slowing and not held) or machine.mode == LYING_DOWN
        if machine.stop_reason or interrupted or (waiting and machine.time_in_mode > PATIENCE):
            return Demand(request=Request.QUIT)
        if machine.mode == IDLE and machine.time_in_mode >= FIRST_STAND_DELAY:
            return Demand(request=Request.STAND)
        return Demand(request=Request.WALK) if machine.settled and not held else SILENT
