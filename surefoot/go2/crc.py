"""Unitree's message checksum: CRC-32/MPEG-2 over the 32-bit words of the C struct."""

import zlib

import numpy as np

from surefoot.go2.layout import Layout

_BYTE = np.dtype(np.uint8)
_MIRROR = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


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
