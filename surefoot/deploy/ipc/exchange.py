"""The shared memory of one real-time run: a ring for every channel of the log."""

import os
import time
from typing import Any

from surefoot.deploy.ipc.bus import Bus
from surefoot.deploy.ipc.ring import Ring
from surefoot.deploy.mission import PolicyFacts
from surefoot.go2.layout import LOW_CMD, LOW_STATE
from surefoot.go2.state import RobotState
from surefoot.trials import channels

BUFFERED = 4.0  # s that the recorder may fall behind before it loses messages
_RATES = {  # Hz, at most
    channels.LOWSTATE: 500,
    channels.LOWCMD: 500,
    channels.GUARD: 500,
    channels.POLICY: 200,
    channels.SUPERVISOR: 25,
    channels.OPERATOR: 50,
    channels.TRUTH: 100,
}
TOPICS = tuple(_RATES)


def allocate() -> dict[str, int]:
    """File descriptors of nameless memory, which vanishes with the last process that holds it."""
    return {topic: os.memfd_create("surefoot") for topic in TOPICS}


class Exchange:
    def __init__(self, fds: dict[str, int], policy: PolicyFacts) -> None:
        self._codecs = channels.codecs(policy.observation_size, policy.action_size)
        formats: dict[str, tuple[int, Any]] = {
            channels.LOWSTATE: (LOW_STATE.size, RobotState),
            channels.LOWCMD: (LOW_CMD.size, bytes),
            **{topic: (c.dtype.itemsize, c.decode) for topic, c in self._codecs.items()},
        }
        self.rings: dict[str, Ring[Any]] = {
            topic: Ring(fds[topic], size, int(BUFFERED * _RATES[topic]), decode)
            for topic, (size, decode) in formats.items()
        }
        self.bus = Bus.of(self.rings)
        self.epoch = 0.0  # the monotonic clock's reading at zero on the run's clock

    def now(self) -> float:
        return time.monotonic() - self.epoch

    def publish(self, topic: str, record: Any) -> None:
        self.rings[topic].publish(record.time, self._codecs[topic].encode(record))

    def publish_timed(self, topic: str, record: Any, lateness: float) -> None:
        """Publish a loop's tick with its timing, which are its last two fields."""
        timed = (*record[:-2], lateness, self.now() - record.time)
        self.rings[topic].publish(record.time, self._codecs[topic].encode(timed))
