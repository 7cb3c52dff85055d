"""Raw message bytes into and out of Cyclone DDS.

The bindings' public `take` and `write` serialise in Python, at about 250 microseconds a message.
These call the C layer beneath them, which is why cyclonedds is pinned exactly.
"""

import ctypes
import time
from typing import Any, Self
from weakref import WeakValueDictionary

from cyclonedds._clayer import ddspy_take, ddspy_write
from cyclonedds.builtin import BuiltinDataReader, BuiltinTopicDcpsParticipant
from cyclonedds.core import (
    DDSException,
    InstanceState,
    ReadCondition,
    SampleState,
    ViewState,
    WaitSet,
)
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.internal import DDS
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from surefoot.deploy.link.network import Network, has_cyclone_0_10
from surefoot.deploy.link.types import (
    LOWCMD_TOPIC,
    LOWSTATE_TOPIC,
    TOPIC_TYPES,
    require_robot_types,
)
from surefoot.deploy.target import Target
from surefoot.errors import SurefootError
from surefoot.go2.layout import LOW_STATE
from surefoot.go2.state import TICK_BYTES, TICK_MODULUS

__all__ = [
    "ANY_SAMPLE",
    "LOWCMD_TOPIC",
    "LOWSTATE_TOPIC",
    "TAKE_MASK",
    "Link",
    "Reader",
    "Writer",
    "matched_readers",
    "silence_dds",
]

ANY_SAMPLE = SampleState.Any | ViewState.Any | InstanceState.Any
# The arguments of `ddspy_take` between the reader and the count.
TAKE_MASK = () if has_cyclone_0_10() else (ANY_SAMPLE,)
# A best-effort reader and a reliable writer match whatever the robot chose for its own ends.
_READER_QOS = Qos(
    Policy.Reliability.BestEffort, Policy.History.KeepLast(1), Policy.IgnoreLocal.Participant
)
_WRITER_QOS = Qos(Policy.Reliability.Reliable(max_blocking_time=0), Policy.History.KeepLast(1))
_LOG_FATAL = 1  # DDS_LC_FATAL
_NO_ROOM = ctypes.c_size_t(0)  # for a list of matches, so that Cyclone only counts them

# A process can create a domain only once, so its links share it. The last to close ends it.
_domains: WeakValueDictionary[Network, Any] = WeakValueDictionary()


class Stamper:
    """Writes the time of arrival into the `tick` of a simulator that leaves it at zero.

    Unitree's Python simulator does. A real robot's states are never touched: there, a tick that
    stands still is a fault. So is one that has moved before.
    """

    def __init__(self, hardware: bool) -> None:
        self._clockless = not hardware

    def stamp(self, state: bytes, now: float) -> bytes:
        self._clockless = self._clockless and not any(state[TICK_BYTES])
        if not (self._clockless and LOW_STATE.matches(state)):
            return state
        tick = (round(1000 * now) % TICK_MODULUS).to_bytes(4, "little")
        return state[: TICK_BYTES.start] + tick + state[TICK_BYTES.stop :]


def silence_dds() -> None:
    """With the cable out, each write would print an error, and block on a stalled terminal."""
    DDS._dll_handle.dds_set_log_mask(_LOG_FATAL)


def matched_readers(writer: Any) -> int:
    """How many are connected to a DataWriter. The 0.10 binding has no call for it."""
    return int(DDS._dll_handle.dds_get_matched_subscriptions(writer._ref, None, _NO_ROOM))


class Reader:
    """Keeps only the newest sample, so that a slow caller never works through a backlog."""

    def __init__(self, participant: Any, topic: Any) -> None:
        self._reader = DataReader(participant, topic, _READER_QOS)
        self._handle = self._reader._ref
        self._waitset = WaitSet(participant)
        self._waitset.attach(ReadCondition(self._reader, ANY_SAMPLE))

    @property
    def matched(self) -> int:
        """How many writers of other links are connected."""
        return int(DDS._dll_handle.dds_get_matched_publications(self._handle, None, _NO_ROOM))

    def take(self, timeout_s: float = 0.0) -> bytes | None:
        """The newest sample not yet taken, or None. Other threads run while it waits."""
        deadline = timeout_s > 0 and time.monotonic() + timeout_s
        while True:
            if deadline and not self._waitset.wait(int(timeout_s * 1e9)):
                return None
            for data, info in ddspy_take(self._handle, *TAKE_MASK, 1):
                if info.valid_data:  # otherwise a notice that a writer has left
                    sample: bytes = data
                    return sample
            if not deadline or (timeout_s := deadline - time.monotonic()) <= 0:
                return None


class _StateReader(Reader):
    """A reader of LowState that lends a clock to a simulator without one."""

    def __init__(self, participant: Any, topic: Any, hardware: bool) -> None:
        super().__init__(participant, topic)
        self._stamper = Stamper(hardware)

    def take(self, timeout_s: float = 0.0) -> bytes | None:
        state = Reader.take(self, timeout_s)
        return state and self._stamper.stamp(state, time.monotonic())


class Writer:
    """Sends at once, from the calling thread."""

    def __init__(self, participant: Any, topic: Any) -> None:
        self._writer = DataWriter(participant, topic, _WRITER_QOS)
        self._handle = self._writer._ref

    @property
    def matched(self) -> int:
        """How many readers of other links are connected."""
        return matched_readers(self._writer)

    def write(self, data: bytes) -> None:
        """Never waits for a peer. A sample that cannot be sent is dropped for the next."""
        ddspy_write(self._handle, data)


class Link:
    """One participant on a network. It never hears its own writers.

    DDS's threads start with the first link of a process and inherit its scheduling priority.
    """

    def __init__(self, network: Network) -> None:
        require_robot_types(*TOPIC_TYPES.values())
        self.network = network
        try:
            self._domain = _domains.get(network) or Domain(network.domain, network.config)
            self._participant = DomainParticipant(network.domain)
        except DDSException as error:
            raise SurefootError(f"DDS could not start on {network}: {error}") from None
        _domains[network] = self._domain
        silence_dds()
        self._topics = {
            name: Topic(self._participant, name, idl_type) for name, idl_type in TOPIC_TYPES.items()
        }

    @property
    def peers(self) -> int:
        """How many other DDS participants, of any program, have been discovered."""
        reader = BuiltinDataReader(self._participant, BuiltinTopicDcpsParticipant)
        return sum(peer.key != self._participant.guid for peer in reader.read(N=256))

    def reader(self, topic: str) -> Reader:
        return Reader(self._participant, self._topics[topic])

    def states(self) -> Reader:
        """The robot's states, for whoever counts on their `tick`."""
        hardware = self.network.target == Target.REAL
        return _StateReader(self._participant, self._topics[LOWSTATE_TOPIC], hardware)

    def writer(self, topic: str) -> Writer:
        return Writer(self._participant, self._topics[topic])

    def close(self) -> None:
        """Leave the network, ending every reader and writer."""
        self._participant.__del__()  # the bindings have no other way to delete an entity
        self._domain = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
