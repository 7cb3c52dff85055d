"""Reads a log front to back, needing no index, so that a log that was cut short opens too."""

import io
import json
import struct
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.stream_reader import get_chunk_data_stream
from mcap.writer import MCAP0_MAGIC
from zstandard import ZstdError

from surefoot.errors import InputError
from surefoot.trials.header import FORMAT_VERSION, Header
from surefoot.trials.recorder import CLOSING_RECORD, HEADER_RECORD, POLICY_RECORD
from surefoot.trials.schemas import Schema, schemas
from surefoot.trials.tables import Joiner, Table, TableFormat
from surefoot.trials.trial import Losses, Trial

_PIECE_SIZE = 16 << 20  # bytes of messages, about 13 s of a run
_FRAME = struct.Struct("<BQ")  # before every record: opcode and length
_MESSAGE_FRAME = struct.Struct("<BQH")  # and the channel, if it is a message
_MESSAGE_FIELDS = [("channel", "<u2"), ("sequence", "<u4"), ("logged", "<i8"), ("published", "<i8")]
_MESSAGE_PREFIX = np.dtype(_MESSAGE_FIELDS).itemsize
_DAMAGE = (McapError, ZstdError, ValueError, KeyError, OverflowError, MemoryError, struct.error)


def read_log(path: Path | str, topics: Collection[str] | None = None) -> Trial:
    """A whole log in memory, 75 MB a minute. Tables of topics not in `topics` are left empty."""
    joiners: dict[str, Joiner] = defaultdict(Joiner)
    for piece in read_pieces(path, topics):
        for topic, table in piece.tables.items():
            joiners[topic].add(table)
    return replace(piece, tables={topic: joiner.table() for topic, joiner in joiners.items()})


def read_pieces(path: Path | str, topics: Collection[str] | None = None) -> Iterator[Trial]:
    """A log as one or more consecutive trials of some seconds each, for logs of any length.

    The last piece's `losses` are those of the whole log.
    """
    try:
        with Path(path).open("rb") as file:
            yield from _Scan(Path(path), topics).pieces(file)
    except OSError as error:
        raise InputError(f"cannot read the log {path}: {error.strerror}") from None


def _stream(body: bytes | memoryview) -> ReadDataStream:
    return ReadDataStream(io.BytesIO(body))


class _Scan:
    """One pass over one file."""

    def __init__(self, path: Path, topics: Collection[str] | None) -> None:
        self._path, self._wanted = path, topics
        self._header: Header | None = None
        self._policy = b""
        self._losses = Losses(cut=True)
        self._schemas: dict[int, Schema] = {}
        self._channels: dict[str, tuple[int, Schema]] = {}
        self._formats: dict[str, TableFormat] = {}
        self._messages: dict[tuple[int, int], bytearray] = defaultdict(bytearray)
        self._held = 0
        self._counts: dict[str, int] = defaultdict(int)
        self._missing: dict[str, int] = {}

    def pieces(self, file: io.BufferedReader) -> Iterator[Trial]:
        if file.read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
            raise InputError(f"{self._path} is not a log: give the .mcap file of a `surefoot run`")
        size = self._path.stat().st_size
        while len(frame := file.read(_FRAME.size)) == _FRAME.size:
            opcode, length = _FRAME.unpack(frame)
            if opcode == Opcode.DATA_END:
                self._losses.cut = False
            # A power cut can leave zeros where the last bytes should be.
            if opcode in (0, Opcode.DATA_END) or length > size - file.tell():
                break
            try:
                self._take(opcode, file.read(length))
            except _DAMAGE:
                self._losses.damaged_chunks += 1
            if self._held >= _PIECE_SIZE:
                yield self._piece()
        yield self._piece()

    def _take(self, opcode: int, body: bytes | memoryview) -> None:
        if opcode == Opcode.CHUNK:
            stream, size = get_chunk_data_stream(records.Chunk.read(_stream(body)), True)
            self._take_chunk(memoryview(stream.read(size)))
        elif opcode == Opcode.SCHEMA:
            schema = records.Schema.read(_stream(body))
            self._schemas[schema.id] = Schema(schema.name, schema.data.decode())
        elif opcode == Opcode.CHANNEL:
            channel = records.Channel.read(_stream(body))
            self._channels[channel.topic] = channel.id, self._schemas[channel.schema_id]
        elif opcode == Opcode.ATTACHMENT:
            attachment = records.Attachment.read(_stream(body))
            if attachment.name == POLICY_RECORD:
                self._policy = attachment.data
        elif opcode == Opcode.METADATA:
            metadata = records.Metadata.read(_stream(body))
            if metadata.name == HEADER_RECORD:
                self._take_header({k: json.loads(v) for k, v in metadata.metadata.items()})
            elif metadata.name == CLOSING_RECORD:
                self._losses.dropped = max(self._losses.dropped, int(metadata.metadata["dropped"]))

    def _take_header(self, fields: dict[str, int]) -> None:
        if fields["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{self._path} has log format {fields['format_version']}, and this release reads "
                f"up to {FORMAT_VERSION}: upgrade Surefoot"
            )
        self._header = Header.model_validate(fields)

    def _take_chunk(self, chunk: memoryview) -> None:
        # The library makes an object of each message, which takes ten times as long as this.
        unpack, messages, message = _MESSAGE_FRAME.unpack_from, self._messages, int(Opcode.MESSAGE)
        end, size, frame = 0, len(chunk), _FRAME.size
        while end < size:
            opcode, length, channel = unpack(chunk, end)
            start = end + frame
            end = start + length
            if opcode == message:
                messages[channel, length] += chunk[start:end]
            else:
                self._take(opcode, chunk[start:end])
        self._held += size

    def _piece(self) -> Trial:
        if self._header is None:
            raise InputError(
                f"{self._path} has no readable Surefoot header: another program wrote it, or its "
                "first bytes are damaged. Give the .mcap file of a `surefoot run`."
            )
        if not self._formats:
            self._formats = self._stored_formats(self._header)
        tables = {topic: self._table(topic, self._header) for topic in self._formats}
        self._messages.clear()
        self._held = 0
        self._losses.dropped = max(self._losses.dropped, sum(self._missing.values()))
        return Trial(self._header, tables, self._policy, replace(self._losses))

    def _stored_formats(self, header: Header) -> dict[str, TableFormat]:
        formats = {}
        for topic, current in schemas(header).items():
            _, stored = self._channels.get(topic, (0, current))
            try:
                formats[topic] = TableFormat(stored, current)
            except (*_DAMAGE, IndexError, RecursionError):
                raise InputError(
                    f"{self._path}: cannot read the schema of {topic}: upgrade Surefoot"
                ) from None
        return formats

    def _table(self, topic: str, header: Header) -> Table:
        form = self._formats[topic]
        wanted = topic in self._channels and (self._wanted is None or topic in self._wanted)
        # A message whose length its schema does not explain is left out, and counts as missing.
        key = self._channels[topic][0] if wanted else -1, _MESSAGE_PREFIX + form.message_size
        rows = np.frombuffer(
            self._messages[key], [*_MESSAGE_FIELDS, ("data", "u1", (form.message_size,))]
        )
        if len(rows):
            self._counts[topic] += len(rows)
            self._missing[topic] = max(0, int(rows["sequence"][-1]) + 1 - self._counts[topic])
        return form.decode(rows["data"], rows["sequence"], (rows["logged"] - header.stamp(0)) / 1e9)
