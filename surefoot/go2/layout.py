"""The fields of LowCmd and LowState, and where they lie on the wire and in the C structs.

The two layouts differ. CDR aligns each primitive on its own, while C also aligns each nested
struct, so on the wire the first motor's mode sits in what C leaves as padding.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

CDR_HEADER = b"\x00\x01\x00\x00"  # XCDR1, little-endian
MOTOR_SLOTS = 20  # 12 are used

# Field names are Unitree's. Temperatures are octets on the wire and signed in meaning.
Fields = list[tuple[Any, ...]]
_PREFIX: Fields = [
    ("head", "u1", 2),
    ("level_flag", "u1"),
    ("frame_reserve", "u1"),
    ("sn", "<u4", 2),
    ("version", "<u4", 2),
    ("bandwidth", "<u2"),
]
_MOTOR_CMD: Fields = [
    ("mode", "u1"),
    *((name, "<f4") for name in ("q", "dq", "tau", "kp", "kd")),
    ("reserve", "<u4", 3),
]
_MOTOR_STATE: Fields = [
    ("mode", "u1"),
    *((name, "<f4") for name in ("q", "dq", "ddq", "tau_est", "q_raw", "dq_raw", "ddq_raw")),
    ("temperature", "i1"),
    ("lost", "<u4"),
    ("reserve", "<u4", 2),
]
_IMU_STATE: Fields = [
    ("quaternion", "<f4", 4),
    *((name, "<f4", 3) for name in ("gyroscope", "accelerometer", "rpy")),
    ("temperature", "i1"),
]
_BMS_STATE: Fields = [
    *((name, "u1") for name in ("version_high", "version_low", "status", "soc")),
    ("current", "<i4"),
    ("cycle", "<u2"),
    ("bq_ntc", "i1", 2),
    ("mcu_ntc", "i1", 2),
    ("cell_vol", "<u2", 15),
]
_LOW_CMD: Fields = [
    *_PREFIX,
    ("motor_cmd", _MOTOR_CMD, MOTOR_SLOTS),
    ("bms_cmd", [("off", "u1"), ("reserve", "u1", 3)]),
    ("wireless_remote", "u1", 40),
    ("led", "u1", 12),
    ("fan", "u1", 2),
    ("gpio", "u1"),
    ("reserve", "<u4"),
    ("crc", "<u4"),
]
_LOW_STATE: Fields = [
    *_PREFIX,
    ("imu_state", _IMU_STATE),
    ("motor_state", _MOTOR_STATE, MOTOR_SLOTS),
    ("bms_state", _BMS_STATE),
    ("foot_force", "<i2", 4),
    ("foot_force_est", "<i2", 4),
    ("tick", "<u4"),
    ("wireless_remote", "u1", 40),
    ("bit_flag", "u1"),
    ("adc_reel", "<f4"),
    ("temperature_ntc1", "i1"),
    ("temperature_ntc2", "i1"),
    ("power_v", "<f4"),
    ("power_a", "<f4"),
    ("fan_frequency", "<u2", 4),
    ("reserve", "<u4"),
    ("crc", "<u4"),
]


def _primitives(dtype: np.dtype[Any], start: int = 0) -> Iterator[tuple[int, int]]:
    """(C offset, size) of every primitive, in declaration order."""
    for index in range(math.prod(dtype.shape)):
        element, offset = dtype.base, start + index * dtype.base.itemsize
        if element.fields is None:
            yield offset, element.itemsize
        else:
            for field, field_offset, *_ in element.fields.values():
                yield from _primitives(field, offset + field_offset)


class Layout:
    """One message type. `struct` is its C struct, which the CRC covers."""

    def __init__(self, name: str, fields: Fields) -> None:
        self.name = name
        self.struct = np.dtype(fields, align=True)
        in_struct: list[int] = []
        on_wire: list[int] = []
        body = 0
        for offset, size in _primitives(self.struct):
            body += -body % size
            in_struct += range(offset, offset + size)
            on_wire += range(len(CDR_HEADER) + body, len(CDR_HEADER) + body + size)
            body += size
        self.size = len(CDR_HEADER) + body
        # Gather tables. Padding is read from a byte that is always zero: the first of the header.
        self.wire_index = np.zeros(self.struct.itemsize, np.intp)
        self.wire_index[in_struct] = on_wire
        self._in_struct, self._on_wire = np.array(in_struct), np.array(on_wire)

    def matches(self, data: bytes) -> bool:
        """Whether `data` has this type's length and encoding."""
        return len(data) == self.size and data[:2] == CDR_HEADER[:2]

    def blank(self) -> NDArray[np.void]:
        """An all-zero struct of shape (), to fill by field name."""
        return np.zeros((), self.struct)

    def to_structs(self, data: bytes) -> NDArray[np.void]:
        """Decode n messages laid end to end into structs of shape (n,)."""
        rows = np.frombuffer(data, np.uint8).reshape(-1, self.size)
        return rows.take(self.wire_index, axis=1).view(self.struct)[:, 0]

    def to_wire(self, struct: NDArray[np.void]) -> bytes:
        """Encode one struct as it stands, its `crc` field included."""
        wire = np.zeros(self.size, np.uint8)
        wire[1] = CDR_HEADER[1]
        wire[self._on_wire] = struct.reshape(1).view(np.uint8)[self._in_struct]
        return wire.tobytes()

    def slots(self, *path: str) -> NDArray[np.intp]:
        """Where a field lies in a message viewed as an array of that field's type."""
        blank = self.blank()
        field = functools.reduce(lambda parent, name: parent[name], path, blank)
        offsets = np.full(field.shape, field.ctypes.data - blank.ctypes.data)
        for index, stride in zip(np.indices(field.shape), field.strides, strict=True):
            offsets += index * stride
        slots: NDArray[np.intp] = self.wire_index[offsets] // field.itemsize
        return slots


LOW_CMD = Layout("LowCmd", _LOW_CMD)
LOW_STATE = Layout("LowState", _LOW_STATE)
