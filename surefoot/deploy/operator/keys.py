"""The keyboard as a command source. `keyboard` reads the terminal, in another process."""

from surefoot.deploy.ipc.bus import Channel
from surefoot.deploy.operator.source import SILENT, Demand, Situation
from surefoot.safety.envelope import Envelope
from surefoot.safety.faults import Fault
from surefoot.safety.interlocks import command_is_sane
from surefoot.safety.modes import Request
from surefoot.trials.records import OperatorInput

KEY_LIFETIME = 0.5  # s for which a keyboard command holds


class KeySource:
    """The newest message of the operator channel, until it expires."""

    manual = True

    def __init__(self, channel: Channel[OperatorInput], envelope: Envelope) -> None:
        self._channel, self._envelope = channel, envelope
        self._request_count = 0
        self._held = SILENT
        self.sequence = -1  # of the message that the last step consumed

    def step(self, situation: Situation) -> Demand:
        seen, (self.sequence, typed) = self.sequence, self._channel.latest()
        if typed is None:
            return SILENT
        age = situation.now - typed.time
        if self.sequence == seen:
            return self._held if age < KEY_LIFETIME else SILENT
        self._held = SILENT
        if not command_is_sane(typed.wanted, typed.request, age):
            return Demand(faults=1 << Fault.INVALID_COMMAND)
        if age < KEY_LIFETIME and typed.wanted.any():
            self._held = Demand(self._envelope.cap(typed.wanted))
        new, self._request_count = typed.request_count != self._request_count, typed.request_count
        return self._held._replace(request=Request(typed.request)) if new else self._held
