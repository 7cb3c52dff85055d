"""Each channel's ROS 2 message definition, and its messages as a table with one row for each."""

import re
from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefoot.go2.layout import CDR_HEADER, LOW_CMD, LOW_STATE, Fields, Layout
from surefoot.safety.faults import Fault, Response
from surefoot.safety.modes import Mode, Request
from surefoot.trials.channels import LOWCMD, LOWSTATE, RECORD_TYPES, codecs
from surefoot.trials.header import Header

SEPARATOR = "=" * 80 + "\nMSG: "  # comes before the definition of each nested type
_PRIMITIVES = {
    "bool",
    *("int8", "int16", "int32", "int64"),
    *("uint8", "uint16", "uint32", "uint64"),
    *("float32", "float64"),
}  # ROS 2 and numpy spell these alike
_UNITREE_TYPES = {
    "imu_state": "unitree_go/IMUState",
    "motor_state": "unitree_go/MotorState",
    "bms_state": "unitree_go/BmsState",
    "motor_cmd": "unitree_go/MotorCmd",
    "bms_cmd": "unitree_go/BmsCmd",
}
# Listed as constants before their field, so that other tools can name the numbers.
_ENUMS: dict[str, type[IntEnum]] = {
    "mode": Mode,
    "response": Response,
    "stop_reason": Fault,
    "request": Request,
}
_FIELD = re.compile(r"^([\w/]+)(?:\[(\d+)\])? (\w+)$", re.MULTILINE)

Table = NDArray[Any]


class Schema(NamedTuple):
    """A message type."""

    name: str
    definition: str
    defaults: Mapping[str, Any] = {}  # by field, for logs made before the field was

    def fields(self) -> Fields:
        """The message as numpy fields. Raises KeyError on a type of no fixed size."""
        top, *nested = self.definition.split(SEPARATOR)
        bodies = dict(text.split("\n", 1) for text in nested)

        def parse(body: str) -> Fields:
            return [
                (name, kind if kind in _PRIMITIVES else parse(bodies[kind]), int(n) if n else ())
                for kind, n, name in _FIELD.findall(body)
            ]

        return parse(top)


def schemas(header: Header) -> dict[str, Schema]:
    """This release's schema of each topic that carries signals."""
    records = codecs(header.observation_size, header.action_size, header.outside_size)
    wire: dict[str, Schema] = {
        LOWSTATE: Schema("unitree_go/msg/LowState", _define(LOW_STATE.struct, {})),
        LOWCMD: Schema("unitree_go/msg/LowCmd", _define(LOW_CMD.struct, {})),
    }
    return wire | {
        topic: Schema(
            f"surefoot/msg/{record.__name__}",
            _define(records[topic].dtype, _ENUMS),
            record._field_defaults,
        )
        for topic, record in RECORD_TYPES.items()
    }


def _define(dtype: np.dtype[Any], enums: dict[str, type[IntEnum]]) -> str:
    body, nested = "", ""
    for name in dtype.names or ():
        field = dtype[name]
        kind = field.base.name
        if field.base.names:
            kind = _UNITREE_TYPES[name]
            nested += f"{SEPARATOR}{kind}\n{_define(field.base, enums)}"
        for member in enums.get(name, ()):
            body += f"{kind} {name.upper()}_{member.name}={member.value}\n"
        body += f"{kind}[{field.shape[0]}] {name}\n" if field.shape else f"{kind} {name}\n"
    return body + nested


class TableFormat:
    """The table of one channel: `sequence`, `time`, and then the message's own fields."""

    def __init__(self, stored: Schema, current: Schema) -> None:
        """Fields that only `current` has were added after the log was made, and read as their
        defaults, or else as zero."""
        fields = stored.fields()
        self._layout = Layout(stored.name, fields)
        self.message_size = self._layout.size
        names = {name for name, *_ in fields}
        self._timed = "time" in names
        prefix = [("sequence", "<i8")] + ([] if self._timed else [("time", "<f8")])
        added = [field for field in current.fields() if field[0] not in names]
        self._defaults = {k: value for k, value in current.defaults.items() if k not in names}
        self.dtype = np.dtype(prefix + fields + added, align=True)

        # A row is its message with a few stretches of bytes shifted, so decoding is a few copies.
        in_struct = np.flatnonzero(self._layout.wire_index)
        on_wire = self._layout.wire_index[in_struct]
        self._prefix = 8 * len(prefix)  # bytes
        in_row = in_struct + self._prefix
        cuts = np.flatnonzero(np.diff(in_row - on_wire)) + 1
        self._stretches = [
            (slice(row[0], row[-1] + 1), slice(wire[0], wire[-1] + 1))
            for row, wire in zip(np.split(in_row, cuts), np.split(on_wire, cuts), strict=True)
        ]

    def decode(self, data: bytes | bytearray, sequences: ArrayLike, times: ArrayLike) -> Table:
        """Messages laid end to end. `times` serves those that carry no time of their own."""
        messages = np.frombuffer(data, np.uint8).reshape(-1, self.message_size)
        table = np.zeros(len(messages), self.dtype)
        self.fill(table, messages, sequences, times)
        return table

    def fill(
        self, table: Table, messages: NDArray[np.uint8], sequences: ArrayLike, times: ArrayLike
    ) -> None:
        """As `decode`, from a message in each row into a table of zeros."""
        rows = table.view(np.uint8).reshape(len(table), self.dtype.itemsize)
        for in_row, on_wire in self._stretches:
            rows[:, in_row] = messages[:, on_wire]
        for name, value in self._defaults.items():
            table[name] = value
        table["sequence"] = sequences
        if not self._timed:
            table["time"] = times

    def encode(self, table: Table) -> Iterator[bytes]:
        """Each row as a message. `table` may have more fields, in any order."""
        struct = self._layout.struct
        for batch in np.split(table, range(1024, len(table), 1024)):
            structs = np.zeros(len(batch), struct)
            structs[:] = batch[list(struct.names or ())]
            rows = structs.view(np.uint8).reshape(len(batch), struct.itemsize)
            wire = np.zeros((len(batch), self.message_size), np.uint8)
            wire[:, : len(CDR_HEADER)] = list(CDR_HEADER)
            for in_row, on_wire in self._stretches:
                wire[:, on_wire] = rows[:, in_row.start - self._prefix : in_row.stop - self._prefix]
            yield from map(bytes, wire)


def table_of(**columns: NDArray[Any]) -> Table:
    """A compact table of the given columns, which are equally long."""
    dtype = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    table = np.zeros(len(next(iter(columns.values()))), dtype)
    for name, column in columns.items():
        table[name] = column
    return table


class Joiner:
    """Joins tables end to end without ever holding two copies of them."""

    def __init__(self) -> None:
        self._bytes = bytearray()

    def add(self, table: Table) -> None:
        self._dtype = table.dtype
        self._bytes += table.view(np.uint8).data

    def table(self) -> Table:
        return np.frombuffer(self._bytes, self._dtype)


def latest(times: NDArray[Any], at: ArrayLike) -> NDArray[np.intp]:
    """Index of the last of `times` that is not after each of `at`; 0 where there is none."""
    index: NDArray[np.intp] = np.maximum(np.searchsorted(times, at, side="right") - 1, 0)
    return index
