"""Messages as CDR, the encoding of DDS and ROS 2, and the fields of LowCmd and LowState.

The wire and the C struct differ. CDR aligns each primitive on its own, while C also aligns each
nested struct, so on the wire the first motor's mode sits in what C leaves as padding.
"""

import functools
import math
import zlib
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

_BYTE = np.dtype(np.uint8)
_MIRROR = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def cdr(*fields: int | str | bytes | NDArray[np.float64]) -> bytes:
    """A message from its fields in order: 32-bit counts, strings, octets and arrays of float64.

    It is for messages whose size varies. `Layout` is for the others. The DDS bindings' own
    serialiser would take more CPU than the loops that publish.
    """
    body = bytearray()
    for field in fields:
        if isinstance(field, np.ndarray):
            data, alignment = field.tobytes(), 8
        elif isinstance(field, str):
            text = field.encode() + b"\0"
            data, alignment = len(text).to_bytes(4, "little") + text, 4
        elif isinstance(field, int):
            data, alignment = field.to_bytes(4, "little"), 4
        else:
            data, alignment = field, 1
        body += bytes(_padding(len(body), alignment)) + data
    return CDR_HEADER + body


def _padding(position: int, size: int) -> int:
    """CDR aligns each primitive to its own size, counting from the end of the header."""
    return -position % size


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
            body += _padding(body, size)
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

    def flat(self) -> np.dtype[np.void]:
        """A view of the bytes on the wire, header included, for a message with no nested type."""
        fields: Any = self.struct.fields
        offsets = [self.wire_index[offset] for _, offset in fields.values()]
        formats = [dtype for dtype, _ in fields.values()]
        return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets})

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


class Checksum:
    """The checksum of one message type, computed from its wire bytes."""

    def __init__(self, layout: Layout) -> None:
        # Every word but the last, which holds the checksum, with its top byte first.
        self._order = layout.wire_index[:-4].reshape(-1, 4)[:, ::-1].flatten()

    def of(self, message: bytes | bytearray) -> bytes:
        """The four bytes that must end `message`."""
        words = np.frombuffer(message, _BYTE).take(self._order).tobytes()
        # zlib's CRC has the same polynomial with mirrored bits and a final inversion.
        mirrored = zlib.crc32(words.translate(_MIRROR)) ^ 0xFFFFFFFF
        return mirrored.to_bytes(4, "big").translate(_MIRROR)
