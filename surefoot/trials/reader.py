"""Reads a log front to back, so that one that was cut short or damaged opens too."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from mcap import records
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.summary import Summary

from surefoot.errors import InputError
from surefoot.trials.bag import is_bag_folder, read_bag
from surefoot.trials.framing import DAMAGE, Chunk, Framing, stream_of, table_in, unsealed
from surefoot.trials.header import FORMAT_VERSION, NAMESPACES, Header
from surefoot.trials.recorder import CLOSING_RECORD, ERROR_RECORD, HEADER_RECORD, POLICY_RECORD
from surefoot.trials.tables import Joiner, Schema, Table, TableFormat, schemas
from surefoot.trials.trial import Losses, Trial

_PIECE_SIZE = 16 << 20  # bytes of messages, about 13 s of a run


def read_log(path: Path | str, topics: Collection[str] | None = None) -> Trial:
    """A whole log in memory, 75 MB a minute. Tables of topics not in `topics` are left empty."""
    joiners: dict[str, Joiner] = defaultdict(Joiner)
    for piece in read_pieces(path, topics):
        for topic, table in piece.tables.items():
            joiners[topic].add(table)
    return replace(piece, tables={topic: joiner.table() for topic, joiner in joiners.items()})


def read_pieces(path: Path | str, topics: Collection[str] | None = None) -> Iterator[Trial]:
    """A log as one or more consecutive trials of some seconds each, for logs of any length.

    The last piece's `losses` are those of the whole log. It may be a ROS 2 bag.
    """
    path = Path(path)
    try:
        if not is_bag_folder(path) and path.suffix.lower() != ".db3":
            with path.open("rb") as file, suppress(_NoHeaderError):
                yield from _Scan(path, file, topics).pieces()
                return
        yield from read_bag(path, topics)
    except OSError as error:
        raise InputError(f"cannot read the log {path}: {error.strerror}") from None


class _NoHeaderError(Exception):
    """Another program wrote the file, or its first bytes are damaged."""


class _Scan:
    """One pass over one file."""

    def __init__(self, path: Path, file: BinaryIO, topics: Collection[str] | None) -> None:
        self._path, self._file, self._wanted = path, file, topics
        self._framing = Framing(file)
        self._header: Header | None = None
        self._opening = 0  # records before the first chunk: MCAP's header, ours, and the models
        self._attachments: dict[str, bytes] = {}
        self._errors: list[str] = []
        self._losses = Losses(cut=True)
        self._schemas: dict[int, Schema] = {}
        self._channels: dict[str, tuple[int, Schema]] = {}  # by their names in the file
        self._formats: dict[str, tuple[int, TableFormat]] = {}
        self._chunks: list[Chunk] = []
        self._held = 0
        self._counts: dict[str, int] = defaultdict(int)
        self._missing: dict[str, int] = {}

    def pieces(self) -> Iterator[Trial]:
        framing = self._framing
        if not framing.is_mcap:
            raise InputError(
                f"{self._path} is not a log: give the .mcap file of a run, or a ROS 2 bag"
            )
        opened = False
        for opcode, body in framing:
            with suppress(*DAMAGE):  # of a record that holds no messages
                self._take(opcode, body)
            if not opened and (opened := opcode == Opcode.CHUNK):
                self._look_for_lost_models()
            self._opening += not opened
            if self._held >= _PIECE_SIZE:
                yield self._piece()
        self._losses.cut &= not framing.indexes(CLOSING_RECORD)
        framing.damaged -= self._losses.cut and framing.ragged_end  # that is the cut itself
        yield self._piece()

    def _take(self, opcode: int, body: bytes | memoryview) -> None:
        if opcode == Opcode.CHUNK:
            self._take_chunk(body)
        elif opcode == Opcode.SCHEMA:
            self._define(records.Schema.read(stream_of(body)))
        elif opcode == Opcode.CHANNEL:
            self._define(records.Channel.read(stream_of(body)))
        elif opcode == Opcode.ATTACHMENT:
            attachment = records.Attachment.read(stream_of(body))
            if int.from_bytes(body[-4:], "little") in (0, zlib.crc32(body[:-4])):
                self._attachments[attachment.name] = attachment.data
        elif opcode == Opcode.METADATA:
            metadata = records.Metadata.read(stream_of(body))
            fields = unsealed(metadata.metadata)
            if metadata.name == HEADER_RECORD:
                self._take_header(fields)
            elif metadata.name == ERROR_RECORD:
                self._errors.append(fields["text"])
            elif metadata.name == CLOSING_RECORD:
                self._losses.cut = False
                self._losses.dropped = max(self._losses.dropped, int(fields["dropped"]))

    def _look_for_lost_models(self) -> None:
        """Damage may have reached a model's name, so the names come from the file's index."""
        if self._framing.damaged or self._opening != 2 + len(self._attachments):
            index = self._index()
            names = [each.name for each in index.attachment_indexes] if index else ["unknown"]
            self._losses.models = tuple(sorted({*names} - {*self._attachments, POLICY_RECORD}))

    def _index(self) -> Summary | None:
        """None for a log that was never closed."""
        with suppress(*DAMAGE, OSError):
            self._file.seek(0)
            return SeekingReader(self._file).get_summary()
        return None

    def _define(self, record: records.Schema | records.Channel) -> None:
        if isinstance(record, records.Schema):
            self._schemas.setdefault(record.id, Schema(record.name, record.data.decode()))
        else:
            self._channels.setdefault(record.topic, (record.id, self._schemas[record.schema_id]))

    def _take_header(self, fields: dict[str, Any]) -> None:
        if fields["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{self._path} has log format {fields['format_version']}, and this release reads "
                f"up to {FORMAT_VERSION}: upgrade Surefoot"
            )
        self._header = Header.model_validate(fields)

    def _take_chunk(self, contents: bytes | memoryview) -> None:
        chunk = Chunk(contents)
        self._chunks.append(chunk)
        self._held += len(contents)
        for opcode, body in chunk.definitions():
            self._take(opcode, body)

    def _piece(self) -> Trial:
        if self._header is None:
            raise _NoHeaderError
        if not self._formats:
            self._formats = self._stored_formats(self._header)
        tables = {topic: self._table(topic, self._header) for topic in self._formats}
        self._chunks.clear()
        self._held = 0
        models = dict(self._attachments)
        policy = models.pop(POLICY_RECORD, b"")
        losses = replace(
            self._losses,
            damaged_chunks=self._framing.damaged,
            dropped=max(self._losses.dropped, sum(self._missing.values())),
            policy=not policy,
        )
        return Trial(self._header, tables, policy, losses, tuple(self._errors), models)

    def _stored_formats(self, header: Header) -> dict[str, tuple[int, TableFormat]]:
        """Each topic's channel in the file, or -1, and the layout that the file gives it."""
        # If the first chunk is lost, the index repeats its definitions.
        if not self._channels and (index := self._index()):
            with suppress(*DAMAGE):
                for schema in index.schemas.values():
                    self._define(schema)
                for channel in index.channels.values():
                    self._define(channel)
        formats = {}
        for topic, current in schemas(header).items():
            name = NAMESPACES[header.format_version] + topic
            number, stored = self._channels.get(name, (-1, current))
            try:
                formats[topic] = number, TableFormat(stored, current)
            except (*DAMAGE, IndexError, RecursionError):
                raise InputError(
                    f"{self._path}: cannot read the schema of {topic}: upgrade Surefoot"
                ) from None
        return formats

    def _table(self, topic: str, header: Header) -> Table:
        number, form = self._formats[topic]
        wanted = self._wanted is None or topic in self._wanted
        # A message whose length its schema does not explain is left out, and counts as missing.
        chunks = self._chunks if wanted and number >= 0 else ()
        table = table_in(chunks, number, form, header.stamp(0))
        if len(table):
            self._counts[topic] += len(table)
            self._missing[topic] = max(0, int(table["sequence"][-1]) + 1 - self._counts[topic])
        return table
