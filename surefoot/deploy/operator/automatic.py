"""Command sources with no person behind them: a script, and the operator of an unattended run."""

from surefoot.deploy.operator.source import SILENT, Demand, Situation
from surefoot.deploy.script import Script
from surefoot.safety.interlocks import dead_man_held
from surefoot.safety.modes import Mode, Request

FIRST_STAND_DELAY = 0.5  # s lying still, in which the estimator takes the feet's zero
PATIENCE = 5.0  # s that an unattended run waits for the robot to be ready


class ScriptSource:
    """A script's velocities. Its clock stops while it is not heard."""

    manual = False

    def __init__(self, script: Script, hardware: bool) -> None:
        self._script, self._hardware = script, hardware

    def step(self, situation: Situation) -> Demand:
        if not dead_man_held(situation.remote, self._hardware):
            return SILENT
        return Demand(self._script.command_at(situation.walked))


class UnattendedSource:
    """The button presses that stand a virtual robot up and start its walk."""

    manual = False

    def step(self, situation: Situation) -> Demand:
        machine = situation.machine
        waiting = machine.mode in (Mode.IDLE, Mode.STANDING)
        # A stop, or a person who has ended the walk, is never overruled.
        interrupted = machine.slowing or machine.mode == Mode.LYING_DOWN
        if machine.stop_reason or interrupted or (waiting and machine.time_in_mode > PATIENCE):
            return Demand(request=Request.QUIT)
        if machine.mode == Mode.IDLE and machine.time_in_mode >= FIRST_STAND_DELAY:
            return Demand(request=Request.STAND)
        return Demand(request=Request.WALK) if machine.settled else SILENT
