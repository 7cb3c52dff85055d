"""The log's channels, and each record's bytes: little-endian CDR, as ROS 2 tools expect."""

from collections.abc import Mapping
from typing import Any, Generic, NamedTuple, Protocol, TypeVar, get_args, get_type_hints

import numpy as np

from surefoot.go2.layout import CDR_HEADER
from surefoot.trials.records import GuardTick, OperatorInput, PolicyTick, SupervisorTick, Truth

LOWSTATE, LOWCMD = "/lowstate", "/lowcmd"  # carry the wire bytes unchanged
GUARD, POLICY, SUPERVISOR = "/guard", "/policy", "/supervisor"
OPERATOR, TRUTH = "/operator", "/truth"
RECORD_TYPES: dict[str, type[NamedTuple]] = {
    GUARD: GuardTick,
    POLICY: PolicyTick,
    SUPERVISOR: SupervisorTick,
    OPERATOR: OperatorInput,
    TRUTH: Truth,
}

Record = TypeVar("Record", bound=tuple[Any, ...])
_SCALARS = {float: "<f8", int: "<i8", bool: "?"}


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
        # CDR counts alignment from the end of the header and adds no trailing padding.
        body: Any = np.dtype(fields, align=True).fields
        self.dtype = np.dtype(
            {
                "names": list(body),
                "formats": [dtype for dtype, _ in body.values()],
                "offsets": [offset + len(CDR_HEADER) for _, offset in body.values()],
            }
        )
        self._blank = CDR_HEADER.ljust(self.dtype.itemsize, b"\0")

    def encode(self, record: Record) -> bytes:
        data = bytearray(self._blank)
        np.frombuffer(data, self.dtype)[0] = record
        return bytes(data)

    def decode(self, data: bytes) -> Record:
        return self._record_type(*np.frombuffer(data, self.dtype).copy().item())


def codecs(observation_size: int, action_size: int) -> dict[str, Codec[Any]]:
    """A codec for each topic in `RECORD_TYPES`, for a policy of these sizes."""
    lengths = {"observation": observation_size, "action": action_size}
    return {topic: Codec(record, lengths) for topic, record in RECORD_TYPES.items()}
