"""Takes the messages out of MCAP chunks. The library makes an object of each, which is slow."""

import struct
from collections.abc import Iterator, Sequence

import numpy as np
from mcap.opcode import Opcode
from numpy.typing import DTypeLike, NDArray

from surefoot.trials.framing import FRAME
from surefoot.trials.tables import Table, TableFormat

_LENGTH = struct.Struct("<xQ")
_MESSAGE = [("channel", "<u2"), ("sequence", "<u4"), ("logged", "<i8"), ("published", "<i8")]
_PREFIX = np.dtype(_MESSAGE).itemsize


class Chunk:
    """The decompressed records of one chunk."""

    def __init__(self, contents: bytes | memoryview) -> None:
        self._contents = contents
        length_at, frame, size = _LENGTH.unpack_from, FRAME.size, len(contents)
        end, edges = 0, [0]
        while (end := end + frame + length_at(contents, end)[0]) <= size - frame:
            edges.append(end)
        bounds = np.array(edges + [end] * (end <= size))  # a record that overruns is left out
        self._starts, self._lengths = bounds[:-1] + frame, np.diff(bounds) - frame
        self._opcodes = self._read(bounds[:-1], "u1")
        messages = (self._opcodes == Opcode.MESSAGE) & (self._lengths >= _PREFIX)
        self._channels = np.full(len(messages), -1)
        self._channels[messages] = self._read(self._starts[messages], "<u2")

    def definitions(self) -> Iterator[tuple[int, bytes | memoryview]]:
        """The opcode and the body of each record that is no message."""
        for n in np.flatnonzero(self._channels < 0):
            start = self._starts[n]
            yield int(self._opcodes[n]), self._contents[start : start + self._lengths[n]]

    def starts_of(self, channel: int, size: int) -> NDArray[np.intp]:
        """Of this channel's records whose messages have `size` bytes."""
        chosen = (self._channels == channel) & (self._lengths == _PREFIX + size)
        starts: NDArray[np.intp] = self._starts[chosen]
        return starts

    def records(self, starts: NDArray[np.intp], size: int) -> Table:
        whole = self._read(starts, f"V{_PREFIX + size}")
        return whole.view([*_MESSAGE, ("data", "u1", (size,))])

    def _read(self, starts: NDArray[np.intp], dtype: DTypeLike) -> Table:
        count = len(self._contents) - np.dtype(dtype).itemsize + 1
        at_every_byte: Table = np.ndarray(count, dtype, self._contents, strides=1)
        return at_every_byte[starts]


def table_in(chunks: Sequence[Chunk], channel: int, form: TableFormat, zero: int) -> Table:
    """One channel's messages. `zero` is the run's start, in ns."""
    found = [chunk.starts_of(channel, form.message_size) for chunk in chunks]
    table, row = np.zeros(sum(map(len, found)), form.dtype), 0
    for chunk, starts in zip(chunks, found, strict=True):
        if len(starts):  # a chunk at a time, while the processor's cache holds it
            records, rows = chunk.records(starts, form.message_size), table[row : row + len(starts)]
            form.fill(rows, records["data"], records["sequence"], (records["logged"] - zero) / 1e9)
            row += len(starts)
    return table
