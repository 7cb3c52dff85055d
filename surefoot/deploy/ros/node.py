"""Topics on a ROS 2 domain, named and matched as a ROS 2 node's are."""

import os
import socket
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any, Self

from cyclonedds._clayer import ddspy_take, ddspy_write
from cyclonedds.core import (
    DDSException,
    ReadCondition,
    WaitSet,
)
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from surefoot.deploy.link.endpoints import ANY_SAMPLE, TAKE_MASK, matched_readers, silence_dds
from surefoot.deploy.link.network import loopback_config
from surefoot.deploy.mission import RosNetwork
from surefoot.deploy.ros.messages import TYPE_HASHES
from surefoot.errors import SurefootError

_RELIABLE = Policy.Reliability.Reliable(max_blocking_time=0)

# A node with default settings announces itself by multicast, which loopback lacks. So we call it.
_LOOPBACK = loopback_config(participants=61, persistent=True)
_INTERFACE = """<CycloneDDS><Domain id="any">
<General><Interfaces><NetworkInterface name="{}"/></Interfaces></General>
</Domain></CycloneDDS>"""


class Publisher:
    """Reliable, which matches both the default and the sensor-data profile. It never waits."""

    def __init__(self, writer: Any) -> None:
        self._writer = writer

    @property
    def heard(self) -> bool:
        return matched_readers(self._writer) > 0

    def publish(self, message: bytes) -> None:
        ddspy_write(self._writer._ref, message + bytes(-len(message) % 4))


class Subscription:
    """Hands over the newest message, and only counts the rest."""

    def __init__(self, reader: Any, message_type: Any, depth: int) -> None:
        self._reader, self._type, self._depth = reader, message_type, depth

    def take(self) -> tuple[Any, int]:
        """The newest message or None, and how many came since the last call, up to the depth."""
        taken = ddspy_take(self._reader._ref, *TAKE_MASK, self._depth)
        messages = [data for data, info in taken if info.valid_data]  # others: a writer has left
        with suppress(UnicodeError, IndexError):  # text that is not UTF-8, or no message
            return self._type.deserialize(messages[-1]), len(messages)
        return None, 0


class Node:
    """This process's place on one ROS 2 domain."""

    def __init__(self, network: RosNetwork) -> None:
        config = _INTERFACE.format(escape(network.interface)) if network.interface else _LOOPBACK
        others = _descriptors()
        try:
            self._domain = Domain(network.domain, config)
            self._participants = [DomainParticipant(network.domain)]
        except DDSException as error:
            raise SurefootError(f"--ros: DDS could not start on {network}: {error}") from None
        silence_dds()
        if network.interface is None:
            _confine_to_loopback(_descriptors() - others)
        self._number = network.domain
        self._types: dict[str, list[Any]] = {}
        self._waitset = WaitSet(self._domain)

    def publisher(self, name: str, message_type: Any, latched: bool = False) -> Publisher:
        durability = Policy.Durability.TransientLocal if latched else Policy.Durability.Volatile
        qos = _qos(message_type, _RELIABLE, Policy.History.KeepLast(10), durability)
        return Publisher(DataWriter(*self._topic(name, message_type), qos))

    def subscription(
        self, name: str, message_type: Any, reliable: bool = False, depth: int = 1
    ) -> Subscription:
        """Best effort matches any publisher. `reliable` is for messages that are sent once."""
        reliability = _RELIABLE if reliable else Policy.Reliability.BestEffort
        qos = _qos(message_type, reliability, Policy.History.KeepLast(depth))
        reader = DataReader(*self._topic(name, message_type), qos)
        self._waitset.attach(ReadCondition(reader, ANY_SAMPLE))
        return Subscription(reader, message_type, depth)

    def wait(self, seconds: float) -> bool:
        """Whether any subscription has a message, within this time."""
        return bool(self._waitset.wait(int(max(seconds, 0.0) * 1e9)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for entity in (self._waitset, *self._participants, self._domain):
            entity.__del__()  # the bindings have no other way to delete an entity

    def _topic(self, name: str, message_type: Any) -> tuple[Any, Any]:
        # A participant can give a topic only one type, and cmd_vel has two.
        types = self._types.setdefault(name, [])
        if message_type not in types:
            types.append(message_type)
        if len(types) > len(self._participants):
            self._participants.append(DomainParticipant(self._number))
        participant = self._participants[types.index(message_type)]
        return participant, Topic(participant, f"rt/{name}", message_type)


def _qos(message_type: Any, *policies: Any) -> Any:
    type_hash = Policy.Userdata(f"typehash=RIHS01_{TYPE_HASHES[message_type]};".encode())
    return Qos(*policies, type_hash)


def _descriptors() -> set[int]:
    links = [path for path in Path("/proc/self/fd").iterdir() if path.is_socket()]
    return {int(link.name) for link in links}


def _confine_to_loopback(descriptors: set[int]) -> None:
    """Cyclone receives on every address whatever its interface, so another host could reach it."""
    for descriptor in descriptors:
        # Before Linux 5.7 this needs privileges. Replies still cannot leave the computer.
        with socket.socket(fileno=os.dup(descriptor)) as held, suppress(PermissionError):
            if held.family == socket.AF_INET and held.getsockname()[0] == "0.0.0.0":
                held.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
