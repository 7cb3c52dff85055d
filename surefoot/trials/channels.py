"""The one table of channels, and each record's bytes: little-endian CDR, as ROS 2 tools expect.

A row of the table is all that a channel needs: rings, lockstep, the log and replay follow it.
"""

import struct
from collections.abc import Mapping
from typing import Any, Generic, Protocol, TypeVar, get_args, get_type_hints

import numpy as np

from surefoot.go2.layout import CDR_HEADER, LOW_CMD, LOW_STATE, Layout
from surefoot.go2.state import RobotState
from surefoot.trials.records import (
    GamepadInput,
    GuardTick,
    OperatorInput,
    OutsideSample,
    PolicyTick,
    ProgramInput,
    SupervisorTick,
    Truth,
)

Value = TypeVar("Value")
Record = TypeVar("Record", bound=tuple[Any, ...])
_SCALARS = {float: "<f8", int: "<i8", bool: "?"}
_FLOAT64 = np.dtype("<f8")
_STRUCT_CODES = {"f": "d", "i": "q", "b": "?"}  # by numpy's kind


class Topic(str, Generic[Value]):
    """A channel's name in the log, which also knows what the channel carries."""

    name: str  # a tick's field `NAME_seq` says which of its messages that tick consumed
    carries: type[Value]
    rate: int  # Hz, at most
    wire: Layout | None  # for a channel that holds the robot's messages unchanged

    def too_early_by(self, last_sent: float, now: float) -> float:
        """The seconds that a message must wait for the channel to keep to its rate, or zero."""
        early = last_sent + 1 / self.rate - now
        return early if early > 1e-9 else 0.0


TOPICS: list[Topic[Any]] = []


def _channel(
    path: str, name: str, carries: type[Value], rate: int, wire: Layout | None = None
) -> Topic[Value]:
    topic: Topic[Value] = Topic(path)
    topic.name, topic.carries, topic.rate, topic.wire = name, carries, rate, wire
    TOPICS.append(topic)
    return topic


LOWSTATE = _channel("/lowstate", "state", RobotState, 500, LOW_STATE)
LOWCMD = _channel("/lowcmd", "command", bytes, 500, LOW_CMD)
GUARD = _channel("/guard", "guard", GuardTick, 500)
POLICY = _channel("/policy", "policy", PolicyTick, 200)
SUPERVISOR = _channel("/supervisor", "supervisor", SupervisorTick, 25)
OPERATOR = _channel("/operator", "operator", OperatorInput, 50)
GAMEPAD = _channel("/gamepad", "gamepad", GamepadInput, 50)
CLIENT = _channel("/client", "client", ProgramInput, 500)
ROS = _channel("/ros", "ros", ProgramInput, 500)
OUTSIDE = _channel("/outside", "outside", OutsideSample, 100)
TRUTH = _channel("/truth", "truth", Truth, 100)

RECORD_TYPES: dict[str, Any] = {topic: topic.carries for topic in TOPICS if not topic.wire}


class Sink(Protocol):
    """Takes messages as bytes, in order within each topic."""

    def write(self, topic: str, sequence: int, time: float, data: bytes) -> None: ...


class Codec(Generic[Record]):
    """Turns one record type into bytes and back. `dtype` views the bytes, header included."""

    def __init__(self, record_type: type[Record], lengths: Mapping[str, int]) -> None:
        """`lengths` gives the vectors whose length is a name and not a number."""
        self._record_type = record_type
        fields: list[tuple[Any, ...]] = []
        for name, hint in get_type_hints(record_type, include_extras=True).items():
            if hint in _SCALARS:
                fields.append((name, _SCALARS[hint]))
            else:
                length = get_args(hint)[1]
                fields.append((name, "<f8", (lengths.get(length, length),)))
        self.dtype = Layout(record_type.__name__, fields).flat()
        body: Any = self.dtype.fields
        codes, end = f"<{len(CDR_HEADER)}s", len(CDR_HEADER)
        self._vectors: list[tuple[int, int]] = []  # place after the header, and size in bytes
        for place, (dtype, offset) in enumerate(body.values(), 1):
            code = f"{dtype.itemsize}s" if dtype.shape else _STRUCT_CODES[dtype.kind]
            codes += f"{offset - end}x{code}"
            end = offset + dtype.itemsize
            self._vectors += [(place, dtype.itemsize)] * bool(dtype.shape)
        self._struct = struct.Struct(codes)  # several times faster than going through `dtype`

    def encode(self, record: Record) -> bytes:
        values: list[Any] = [CDR_HEADER, *record]
        for place, size in self._vectors:
            values[place] = vector = np.asarray(values[place], _FLOAT64).tobytes()
            if len(vector) != size:
                raise ValueError(f"field {place - 1} of {record} needs {size // 8} values")
        return self._struct.pack(*values)

    def decode(self, data: bytes) -> Record:
        values = list(self._struct.unpack(data))
        for place, _ in self._vectors:
            values[place] = np.frombuffer(bytearray(values[place]), _FLOAT64)
        return self._record_type(*values[1:])


def codecs(observation_size: int, action_size: int, outside_size: int = 1) -> dict[str, Codec[Any]]:
    """A codec for each topic in `RECORD_TYPES`, for a policy of these sizes."""
    lengths = {"observation": observation_size, "action": action_size, "outside": outside_size}
    return {topic: Codec(record, lengths) for topic, record in RECORD_TYPES.items()}
