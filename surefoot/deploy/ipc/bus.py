"""The channels through which the loops hear each other. A reader never waits."""

from collections.abc import Mapping
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from surefoot.go2.state import RobotState
from surefoot.trials import channels
from surefoot.trials.records import GuardTick, OperatorInput, PolicyTick, SupervisorTick

Value = TypeVar("Value", covariant=True)


class Channel(Protocol, Generic[Value]):
    def latest(self) -> tuple[int, Value | None]:
        """The newest value and its sequence number, or (-1, None) before the first."""

    def at(self, sequence: int) -> Value | None:
        """A recent value, or None if it is gone."""


class Bus(NamedTuple):
    """Shared memory in real time, plain objects in lockstep, and the log in replay."""

    state: Channel[RobotState]
    guard: Channel[GuardTick]
    policy: Channel[PolicyTick]
    supervisor: Channel[SupervisorTick]
    operator: Channel[OperatorInput]

    @classmethod
    def of(cls, by_topic: Mapping[str, Channel[Any]]) -> "Bus":
        return cls(
            by_topic[channels.LOWSTATE],
            by_topic[channels.GUARD],
            by_topic[channels.POLICY],
            by_topic[channels.SUPERVISOR],
            by_topic[channels.OPERATOR],
        )


class Slot:
    """A channel within one thread, which holds only its newest value."""

    def __init__(self) -> None:
        self.sequence = -1
        self.value: Any = None

    def latest(self) -> tuple[int, Any]:
        return self.sequence, self.value

    def at(self, sequence: int) -> Any:
        return self.value if sequence == self.sequence else None
