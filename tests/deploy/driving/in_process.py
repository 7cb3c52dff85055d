"""`surefoot.client` on a `Walk`, with no socket and no thread."""

import threading

from surefoot.client import Robot, RunEndedError
from surefoot.deploy.programs.calls import Call, describe_state, obey
from surefoot.deploy.programs.command_input import CommandInput
from surefoot.errors import InputError
from surefoot.go2.state import PERIOD
from surefoot.trials import channels


def command_input(walk, topic=channels.CLIENT):
    def raise_alarm(fault):
        walk.run.alarms |= 1 << fault

    walk.wait(PERIOD)
    return CommandInput(topic, walk.mission, walk.run, raise_alarm)


class Client(Robot):
    """Its calls are the real ones, and each lets the walk go on as a lockstep run would."""

    def __init__(self, walk, commands=None):
        self._walk, self.commands = walk, commands or command_input(walk)
        self._thread, self.lockstep, self.hardware = threading.local(), True, walk.mission.hardware

    def _exchange(self, request):
        if self._walk.over:
            raise RunEndedError("The run has ended.")
        call = Call(id=0, **request)
        try:
            obey(call, self, self.commands)
        except InputError:
            self._walk.wait(PERIOD)
            raise
        self.commands.flush()
        self._walk.wait(max(call.wait, PERIOD))
        return describe_state(self.commands, self)
