"""Programs as a command source. Their messages arrive through `programs` and `ros`."""

from surefoot.arrays import Array
from surefoot.deploy.ipc.bus import Channel
from surefoot.deploy.mission import Mission
from surefoot.deploy.operator.source import SILENT, STILL, Demand, Situation
from surefoot.safety.modes import Request
from surefoot.safety.programs import CommandChecks, HandOver, ProgramStop, fresh
from surefoot.trials.records import ProgramInput


class ProgramSource:
    """The newest message of one programs' channel, as far as the safety rules allow.

    Beside a script or a route, programs may stop the robot and not steer it: were one to die while
    holding it still, the robot would walk on.
    """

    manual = False

    def __init__(self, channel: Channel[ProgramInput], mission: Mission) -> None:
        self._channel, self._envelope, self._steers = (
            channel,
            mission.envelope(),
            not mission.planned,
        )
        self._checks, self._hand_over = CommandChecks(), HandOver(mission.hardware)
        self.stop = ProgramStop(mission.hardware)
        self._capped: Array | None = None
        self._choices = 0
        self.sequence = -1  # of the message that the last step consumed
        self.drives = False  # whether its velocities count

    def step(self, situation: Situation) -> Demand:
        machine = situation.machine
        allowed = self._hand_over.step(
            situation.remote, machine, situation.manual, situation.loss_shows
        )
        self.drives = allowed and self._steers
        seen, (self.sequence, message) = self.sequence, self._channel.latest()
        if message is None:
            return SILENT
        if self.sequence != seen:
            self._capped = self._envelope.cap(message.wanted)
        faults = self._checks.step(message.wanted, message.received, situation.elapsed)
        request = self.stop.step(message.stops, message.resumed, machine)
        wanted = None
        if self.drives and fresh(situation.now - message.arrived):
            wanted = STILL if faults else self._capped
        chose, self._choices = message.choices != self._choices, message.choices
        policy = message.policy if chose and self.drives else None
        return Demand(wanted, Request.QUIT if message.finished else request, faults, policy)
