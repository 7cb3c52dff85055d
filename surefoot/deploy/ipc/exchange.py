"""The shared memory of one real-time run: a ring for every channel of the log."""

import time
from collections.abc import Callable
from typing import Any

from surefoot.deploy.ipc.bus import Bus
from surefoot.deploy.ipc.memory import memory_file
from surefoot.deploy.ipc.ring import Ring
from surefoot.deploy.mission import PolicyFacts
from surefoot.trials import channels
from surefoot.trials.header import Header

BUFFERED = 4.0  # s that the recorder may fall behind before it loses messages


def allocate() -> dict[str, int]:
    """File descriptors of nameless memory, which vanishes with the last process that holds it."""
    return {topic: memory_file("surefoot") for topic in channels.TOPICS}


class Exchange:
    """One process's view of the rings, and the run's clock."""

    def __init__(
        self, fds: dict[str, int], policy: PolicyFacts | Header, writable: bool = True
    ) -> None:
        outside = policy.outside_size if isinstance(policy, Header) else policy.outside.size
        self._codecs = channels.codecs(policy.observation_size, policy.action_size, outside)
        self.rings: dict[str, Ring[Any]] = {}
        decode: Callable[[bytes], Any]
        for topic in channels.TOPICS:
            if topic.wire:
                size, decode = topic.wire.size, topic.carries
            else:
                size, decode = self._codecs[topic].dtype.itemsize, self._codecs[topic].decode
            self.rings[topic] = Ring(fds[topic], size, int(BUFFERED * topic.rate), decode, writable)
        self.bus: Bus = self.rings
        self.epoch = 0.0  # the monotonic clock's reading at zero on the run's clock

    def now(self) -> float:
        return time.monotonic() - self.epoch

    def publish(self, topic: str, record: Any) -> None:
        self.rings[topic].publish(record.time, self._codecs[topic].encode(record))

    def publish_timed(self, topic: str, record: Any, *timing: float) -> None:
        """Publish a loop's tick, whose last fields become `timing` and then its compute time."""
        began = record.time
        timed = *record[: -len(timing) - 1], *timing, self.now() - began
        self.rings[topic].publish(began, self._codecs[topic].encode(timed))
