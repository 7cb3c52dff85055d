"""The keyboard as a command source. `keyboard` reads the terminal, in another process."""

from surefoot.deploy.ipc.bus import Channel
from surefoot.deploy.operator.source import SILENT, Demand, Situation
from surefoot.safety.envelope import Envelope
from surefoot.safety.modes import Request
from surefoot.trials.records import OperatorInput

KEY_LIFETIME = 0.5  # s for which a keyboard command holds


class KeySource:
    """The newest message of the operator channel, until it expires."""

    manual = True

    def __init__(self, channel: Channel[OperatorInput], envelope: Envelope) -> None:
        self._channel, self._envelope = channel, envelope
        self._request_count = 0
        self.sequence = -1  # of the message that the last step consumed

    def step(self, situation: Situation) -> Demand:
        self.sequence, typed = self._channel.latest()
        if typed is None:
            return SILENT
        new, self._request_count = typed.request_count != self._request_count, typed.request_count
        held = situation.now - typed.time < KEY_LIFETIME and typed.wanted.any()
        return Demand(
            self._envelope.cap(typed.wanted) if held else None,
            Request(typed.request) if new else Request.NONE,
        )
