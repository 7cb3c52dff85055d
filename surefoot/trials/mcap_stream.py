"""An indexed MCAP file as a stream of bytes, made of the library's records.

Over half an hour of messages, the library's own writer took twice the CPU, and grew by 3 MB
against 0.4: it spends 25 calls on each message, and keeps an object for each chunk until the end.
"""

import struct
import zlib
from array import array
from collections import Counter, defaultdict
from typing import Any

import zstandard
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

# Opcode and length, then channel, sequence, log time and publish time.
_MESSAGE = struct.Struct("<BQHIQQ")
_MESSAGE_FIELDS, _MESSAGE_OPCODE = _MESSAGE.size - 9, int(Opcode.MESSAGE)
# Opcode and length, then channel and the length of its entries.
_MESSAGE_INDEX = struct.Struct("<BQHI")
_SUMMARY = (
    Opcode.SCHEMA,
    Opcode.CHANNEL,
    Opcode.STATISTICS,
    Opcode.CHUNK_INDEX,
    Opcode.ATTACHMENT_INDEX,
    Opcode.METADATA_INDEX,
)
_COMPRESSION_LEVEL = 1  # sensor noise is most of a log, and no level shrinks that


def _encoded(record: Any) -> bytes:
    record.write(builder := RecordBuilder())
    encoded: bytes = builder.end()
    return encoded


class McapStream:
    """Messages gather in a chunk until `end_chunk`. `take` gives the file's next bytes."""

    def __init__(self, profile: str, library: str) -> None:
        self._ready, self._taken = bytearray(MCAP0_MAGIC), 0
        self._add(records.Header(profile, library))
        self._chunk = bytearray()
        self._entries: dict[int, list[int]] = defaultdict(list)  # by channel: time, offset, ...
        self._compressor = zstandard.ZstdCompressor(_COMPRESSION_LEVEL)
        self._summary: dict[Opcode, bytearray] = defaultdict(bytearray)
        self._records: Counter[Opcode] = Counter()  # in the summary
        self._messages: Counter[int] = Counter()  # by channel
        self._span: list[int] = []  # the earliest and the latest time

    def take(self) -> bytes:
        data, self._taken = bytes(self._ready), self._position
        self._ready.clear()
        return data

    def add_channel(self, topic: str, schema_name: str, definition: bytes) -> int:
        """A channel of ROS 2 messages, with a schema of its own. Returns its id."""
        number = self._records[Opcode.CHANNEL] + 1
        schema = records.Schema(number, definition, "ros2msg", schema_name)
        self._chunk += self._summarise(Opcode.SCHEMA, schema)
        channel = records.Channel(number, topic, "cdr", {}, number)
        self._chunk += self._summarise(Opcode.CHANNEL, channel)
        return number

    def add_message(self, channel: int, sequence: int, time: int, data: bytes) -> None:
        chunk, length = self._chunk, _MESSAGE_FIELDS + len(data)
        self._entries[channel] += time, len(chunk)
        chunk += _MESSAGE.pack(_MESSAGE_OPCODE, length, channel, sequence, time, time)
        chunk += data

    def add_metadata(self, name: str, entries: dict[str, str]) -> None:
        offset, length = self._add(records.Metadata(name, entries))
        self._summarise(Opcode.METADATA_INDEX, records.MetadataIndex(offset, length, name))

    def add_attachment(self, time: int, name: str, media_type: str, data: bytes) -> None:
        place = self._add(records.Attachment(time, time, name, media_type, data))
        index = records.AttachmentIndex(*place, time, time, len(data), name, media_type)
        self._summarise(Opcode.ATTACHMENT_INDEX, index)

    def end_chunk(self) -> None:
        if not self._entries:
            return
        times = [time for entries in self._entries.values() for time in entries[::2]]
        common: dict[str, Any] = {
            "compression": "zstd",
            "message_start_time": min(times),
            "message_end_time": max(times),
            "uncompressed_size": len(self._chunk),
        }
        self._span = [min(self._span + times), max(self._span + times)]
        data = self._compressor.compress(self._chunk)
        start, length = self._add(
            records.Chunk(data=data, uncompressed_crc=zlib.crc32(self._chunk), **common)
        )
        offsets = {}
        for channel, entries in self._entries.items():
            offsets[channel], size = self._position, 8 * len(entries)
            self._ready += _MESSAGE_INDEX.pack(Opcode.MESSAGE_INDEX, 6 + size, channel, size)
            self._ready += array("Q", entries)
            self._messages[channel] += len(entries) // 2
        index = records.ChunkIndex(
            chunk_start_offset=start,
            chunk_length=length,
            compressed_size=len(data),
            message_index_offsets=offsets,
            message_index_length=self._position - start - length,
            **common,
        )
        self._summarise(Opcode.CHUNK_INDEX, index)
        self._chunk.clear()
        self._entries.clear()

    def finish(self) -> None:
        """Adds the summary and the footer. There must have been a message."""
        self.end_chunk()
        self._add(records.DataEnd(0))
        statistics = records.Statistics(
            attachment_count=self._records[Opcode.ATTACHMENT_INDEX],
            channel_count=self._records[Opcode.CHANNEL],
            channel_message_counts=self._messages,
            chunk_count=self._records[Opcode.CHUNK_INDEX],
            message_count=self._messages.total(),
            message_start_time=self._span[0],
            message_end_time=self._span[1],
            metadata_count=self._records[Opcode.METADATA_INDEX],
            schema_count=self._records[Opcode.SCHEMA],
        )
        self._summarise(Opcode.STATISTICS, statistics)
        start, groups = self._position, []
        for opcode in _SUMMARY:
            groups.append(records.SummaryOffset(opcode, self._position, len(self._summary[opcode])))
            self._ready += self._summary[opcode]
        groups_start = self._position
        for group in groups:
            self._add(group)
        # The checksum covers the summary and the footer up to itself.
        self._ready += _encoded(records.Footer(start, groups_start, 0))[:-4]
        checksum = zlib.crc32(self._ready[start - self._taken :])
        self._ready += checksum.to_bytes(4, "little") + MCAP0_MAGIC

    @property
    def _position(self) -> int:
        return self._taken + len(self._ready)

    def _add(self, record: Any) -> tuple[int, int]:
        """Its offset and length in the file."""
        offset = self._position
        self._ready += _encoded(record)
        return offset, self._position - offset

    def _summarise(self, opcode: Opcode, record: Any) -> bytes:
        self._summary[opcode] += (encoded := _encoded(record))
        self._records[opcode] += 1
        return encoded
