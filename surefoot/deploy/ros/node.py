"""Topics on a ROS 2 domain, named and matched as a ROS 2 node's are."""

import os
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from html import escape
from pathlib import Path
from typing import Any, Self
from uuid import UUID

from cyclonedds._clayer import ddspy_take, ddspy_write
from cyclonedds.builtin import BuiltinDataReader, BuiltinTopicDcpsPublication
from cyclonedds.core import (
    DDSException,
    InstanceState,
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
from surefoot.deploy.ros.messages import TYPE_HASHES
from surefoot.deploy.ros.settings import RosSettings
from surefoot.errors import SurefootError

_RELIABLE = Policy.Reliability.Reliable(max_blocking_time=0)
_NEWS_AT_ONCE = 32  # publishers looked at in one call, so that a crowd delays no stop

# A node with default settings announces itself by multicast, which loopback lacks. So we call it.
_LOOPBACK = loopback_config(participants=61, persistent=True)
_INTERFACE = """<CycloneDDS><Domain id="any">
<General><Interfaces><NetworkInterface name="{}"/></Interfaces></General>
</Domain></CycloneDDS>"""
# Without these, Fast DDS never learns that one of our subscriptions has gone.
_KEY_HASHES = """<CycloneDDS><Domain id="any">
<Internal><GenerateKeyhash>true</GenerateKeyhash></Internal>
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

    def __init__(self, reader: Any, message_type: Any, depth: int, waitset: Any) -> None:
        self._reader, self._type, self._depth = reader, message_type, depth
        self._waitset, self._unread = waitset, ReadCondition(reader, ANY_SAMPLE)
        waitset.attach(self._unread)

    def close(self) -> None:
        self._waitset.detach(self._unread)
        _delete(self._unread, self._reader)

    def take(self) -> tuple[Any, int]:
        """The newest message or None, and how many came since the last call, up to the depth."""
        taken = ddspy_take(self._reader._ref, *TAKE_MASK, self._depth)
        messages = [data for data, info in taken if info.valid_data]  # others: a writer has left
        with suppress(UnicodeError, IndexError):  # text that is not UTF-8, or no message
            return self._type.deserialize(messages[-1]), len(messages)
        return None, 0


class SubscriptionToAny:
    """Subscribes to each of a topic's types only while something publishes that type.

    `ros2 bag record` skips a topic on which it sees two types, even if one is only subscribed to.
    """

    def __init__(
        self, news: Any, topic: str, openers: Mapping[str, Callable[[], Subscription]]
    ) -> None:
        self._news, self._topic, self._openers = news, topic, openers  # those by type's name
        self._publishers: dict[UUID, str] = {}
        self._open: dict[str, Subscription] = {}

    def take(self) -> list[tuple[Any, int]]:
        """As `Subscription.take`, for each type."""
        for each in self._news.take(_NEWS_AT_ONCE):
            if each.sample_info.instance_state != InstanceState.Alive:
                self._publishers.pop(each.key, None)
            elif each.topic_name == self._topic and each.type_name in self._openers:
                self._publishers[each.key] = each.type_name
        taken = [subscription.take() for subscription in self._open.values()]
        published = set(self._publishers.values())
        for name in self._open.keys() - published:
            self._open.pop(name).close()
        for name in published - self._open.keys():
            self._open[name] = self._openers[name]()
        return taken


class Node:
    """This process's place on one ROS 2 domain."""

    def __init__(self, settings: RosSettings) -> None:
        self.settings = settings
        config = _INTERFACE.format(escape(settings.interface)) if settings.interface else _LOOPBACK
        others = _descriptors()
        try:
            self._domain = Domain(settings.domain, f"{config},{_KEY_HASHES}")
            self._participants = [DomainParticipant(settings.domain)]
        except DDSException as error:
            raise SurefootError(f"--ros: DDS could not start on {settings}: {error}") from None
        silence_dds()
        if settings.interface is None:
            _confine_to_loopback(_descriptors() - others)
        self._topics: dict[str, dict[Any, tuple[Any, Any]]] = {}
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
        return Subscription(reader, message_type, depth, self._waitset)

    def subscription_to_any(
        self, name: str, message_types: Sequence[Any], depth: int
    ) -> SubscriptionToAny:
        news = BuiltinDataReader(self._participants[0], BuiltinTopicDcpsPublication)
        self._waitset.attach(ReadCondition(news, ANY_SAMPLE))
        openers = {
            self._topic(name, kind)[1].typename: partial(self.subscription, name, kind, depth=depth)
            for kind in message_types
        }
        return SubscriptionToAny(news, self._dds_name(name), openers)

    def wait(self, seconds: float) -> bool:
        """Whether any subscription has a message, within this time."""
        return bool(self._waitset.wait(int(max(seconds, 0.0) * 1e9)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        _delete(self._waitset, *self._participants, self._domain)

    def _dds_name(self, name: str) -> str:
        return f"rt/{self.settings.topic(name)}"

    def _topic(self, name: str, message_type: Any) -> tuple[Any, Any]:
        # A participant can give a topic only one type, and cmd_vel has two.
        by_type = self._topics.setdefault(name, {})
        if message_type not in by_type:
            if len(by_type) == len(self._participants):
                self._participants.append(DomainParticipant(self.settings.domain))
            participant = self._participants[len(by_type)]
            topic = Topic(participant, self._dds_name(name), message_type)
            by_type[message_type] = participant, topic
        return by_type[message_type]


def _delete(*entities: Any) -> None:
    for entity in entities:
        entity.__del__()  # the bindings have no other way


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
