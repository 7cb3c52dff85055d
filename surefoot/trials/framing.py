"""The records of an MCAP file, found again after damage and with no help from its index.

MCAP checksums the contents of chunks and attachments, but neither metadata nor the opcode and
length that lead from one record to the next. So our metadata carries a checksum of its own, and
chunks are found by the name of their compression, whatever the lengths before them say.
"""

import io
import json
import os
import re
import struct
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.stream_reader import get_chunk_data_stream
from mcap.writer import MCAP0_MAGIC
from numpy.typing import DTypeLike, NDArray
from zstandard import ZstdError

from surefoot.trials.tables import Table, TableFormat

FRAME = struct.Struct("<BQ")  # before every record: opcode and length
DAMAGE = (McapError, ZstdError, ValueError, KeyError, OverflowError, MemoryError, struct.error)

# A chunk's compression, its length and zstd's own magic. The index has only the first of these.
_SIGNATURE = re.compile(rb"\x04\0\0\0zstd.{8}\x28\xb5\x2f\xfd", re.DOTALL)
_SIGNATURE_AT, _SIGNATURE_SIZE = 37, 20  # bytes, within a chunk record
_SEARCH_BLOCK = 1 << 16
_OPCODES = frozenset(Opcode)
_SEAL = "crc32"

_LENGTH = struct.Struct("<xQ")
_MESSAGE = [("channel", "<u2"), ("sequence", "<u4"), ("logged", "<i8"), ("published", "<i8")]
_PREFIX = np.dtype(_MESSAGE).itemsize


def sealed(fields: dict[str, Any]) -> dict[str, str]:
    """The entries of a metadata record: a checksum, then each field as JSON."""
    entries = {key: json.dumps(value) for key, value in fields.items()}
    return {_SEAL: _checksum(entries), **entries}


def unsealed(entries: dict[str, str]) -> dict[str, Any]:
    """Raises ValueError if they are damaged. Those of format 1 have no checksum."""
    fields = {key: value for key, value in entries.items() if key != _SEAL}
    if _SEAL in entries and entries[_SEAL] != _checksum(fields):
        raise ValueError("wrong checksum")
    return {key: json.loads(value) for key, value in fields.items()}


def _checksum(entries: dict[str, str]) -> str:
    return str(zlib.crc32(json.dumps(entries, sort_keys=True).encode()))


def stream_of(body: bytes | memoryview) -> ReadDataStream:
    return ReadDataStream(io.BytesIO(body))


class Framing:
    """One pass over the data section of an open file."""

    def __init__(self, file: BinaryIO) -> None:
        self._fd = file.fileno()
        self._size = os.fstat(self._fd).st_size
        self.damaged = 0  # stretches skipped
        self.ragged_end = False  # the last of them ran to the end of the file

    @property
    def is_mcap(self) -> bool:
        """One damaged byte of the magic is forgiven."""
        magic = self._read(0, len(MCAP0_MAGIC))
        return sum(a == b for a, b in zip(magic, MCAP0_MAGIC, strict=False)) >= len(MCAP0_MAGIC) - 1

    def indexes(self, name: str) -> bool:
        """Whether the file's index, if it has one, lists a metadata record of this name."""
        return name.encode() in self._read(max(self._size - 4096, 0), self._size)

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        """Each record's opcode and body. A chunk's is its checked, decompressed contents."""
        position, next_chunk = len(MCAP0_MAGIC), 0
        while position + FRAME.size <= self._size:
            opcode, length = FRAME.unpack(self._read(position, position + FRAME.size))
            start = position + FRAME.size
            at_chunk = position == next_chunk
            if position >= next_chunk:
                next_chunk = self._chunk_after(position)
            if at_chunk:  # it states its length again, further in
                opcode, length = Opcode.CHUNK, next_chunk - start
            if opcode == Opcode.DATA_END and next_chunk == self._size:
                return
            try:
                body, position = self._body(opcode, start, length, next_chunk)
            except DAMAGE:
                self.damaged += 1
                self.ragged_end = next_chunk == self._size
                position = next_chunk
            else:
                yield opcode, body

    def _body(self, opcode: int, start: int, length: int, limit: int) -> tuple[bytes, int]:
        """A record's body and its end, which is never past `limit`."""
        if opcode not in _OPCODES or not start <= start + length <= limit:
            raise ValueError("not a record")
        body = self._read(start, start + length)
        if opcode != Opcode.CHUNK:
            return body, start + length
        stream = stream_of(body)
        contents, size = get_chunk_data_stream(records.Chunk.read(stream), validate_crc=True)
        return contents.read(size), start + stream.count

    def _chunk_after(self, position: int) -> int:
        """Where the next chunk starts, or else the file's end."""
        for block in range(position + _SIGNATURE_AT + 1, self._size, _SEARCH_BLOCK):
            data = self._read(block, block + _SEARCH_BLOCK + _SIGNATURE_SIZE)
            if found := _SIGNATURE.search(data):
                return block + found.start() - _SIGNATURE_AT
        return self._size

    def _read(self, start: int, end: int) -> bytes:
        return os.pread(self._fd, max(min(end, self._size) - start, 0), start)


class Chunk:
    """The records of one chunk, read as arrays. The library's object for each would be slow."""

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
