"""The channels through which the loops hear each other. A reader never waits."""

from typing import Any, Generic, Protocol, TypeVar

from surefoot.trials.channels import Topic

Value = TypeVar("Value", covariant=True)
Carried = TypeVar("Carried")


class Channel(Protocol, Generic[Value]):
    """The reader's end of one topic."""

    def latest(self) -> tuple[int, Value | None]:
        """The newest value and its sequence number, or (-1, None) before the first."""

    def at(self, sequence: int) -> Value | None:
        """A recent value, or None if it is gone."""


class Bus(Protocol):
    """Each topic's channel: shared memory in real time, slots in lockstep, the log in replay."""

    def __getitem__(self, topic: Topic[Carried], /) -> Channel[Carried]: ...


class Port(Protocol):
    """A run's clock and channels: an `Exchange`, or a lockstep run."""

    @property
    def bus(self) -> Bus: ...

    def now(self) -> float: ...

    def publish(self, topic: str, record: Any) -> None: ...


class Slot:
    """A channel within one thread, which holds only its newest value."""

    def __init__(self) -> None:
        self.sequence = -1
        self.value: Any = None

    def put(self, value: object) -> None:
        self.sequence, self.value = self.sequence + 1, value

    def latest(self) -> tuple[int, Any]:
        return self.sequence, self.value

    def at(self, sequence: int) -> Any:
        return self.value if sequence == self.sequence else None
