"""Unitree's hand-held remote, as the 40 bytes inside LowState."""

import functools
import struct
from typing import NamedTuple

# Bits of the key word. Plain ints, because the guard tests them 500 times a second.
R1, L1, START, SELECT, R2, L2, F1, F2, A, B, X, Y, UP, RIGHT, DOWN, LEFT = (
    1 << bit for bit in range(16)
)

_FORMAT = struct.Struct("<2sHfff4xf16x")
_HEADER = b"\x55\x51"  # any non-zero value tells a live remote from an absent one
ABSENT = bytes(_FORMAT.size)


class Remote(NamedTuple):
    """Keys held and stick positions, -1 to 1, positive to the right and forward."""

    keys: int = 0
    left_x: float = 0.0
    right_x: float = 0.0
    right_y: float = 0.0
    left_y: float = 0.0

    def holds(self, keys: int) -> bool:
        """Whether all of `keys` are down."""
        return self.keys & keys == keys

    def encode(self) -> bytes:
        return _FORMAT.pack(_HEADER, *self)


@functools.lru_cache(1)  # most states repeat the last block
def decode_remote(block: bytes) -> Remote | None:
    """None for an all-zero block, which Unitree's own code takes for a lost remote."""
    return None if block == ABSENT else Remote(*_FORMAT.unpack(block)[1:])
