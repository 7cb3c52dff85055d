"""Writes one run to one MCAP file."""

import itertools
import time
from collections.abc import Mapping
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from surefoot import __version__
from surefoot.trials.channels import GUARD, codecs
from surefoot.trials.disk import DiskWriter, unused_path
from surefoot.trials.events import EVENT_SCHEMA, EVENTS, Event, Level, Status, events_between
from surefoot.trials.framing import sealed
from surefoot.trials.header import FORMAT_VERSION, NAMESPACES, Header
from surefoot.trials.mcap_stream import McapStream
from surefoot.trials.tables import schemas

# Names of the records that are not messages.
HEADER_RECORD, CLOSING_RECORD, POLICY_RECORD = "surefoot.header", "surefoot.closing", "policy.onnx"
ERROR_RECORD = "surefoot.error"

BACKLOG_LIMIT = 32 << 20  # bytes held for a failing disk, a few minutes' worth
_FLUSH_AFTER = 2000  # messages, about a second's worth, for callers that never flush


def new_log_path() -> Path:
    """An unused name under ./logs, by local date and time."""
    return unused_path("logs", time.strftime("%Y-%m-%d_%H-%M-%S"), ".mcap")


class Recorder:
    """A `Sink` that never waits for the disk and, once open, never raises because of it."""

    def __init__(
        self,
        path: Path,
        header: Header,
        policy: bytes,
        attachments: Mapping[str, bytes] | None = None,
    ) -> None:
        """Raises InputError if `path` exists or cannot be written."""
        self.path, self.header = path, header
        self.dropped = 0  # messages that will never be in the file
        self._start = start = header.stamp(0.0)
        self._stream = McapStream("ros2", f"surefoot {__version__}")
        fields = sealed(header.model_dump(mode="json"))
        self._stream.add_metadata(HEADER_RECORD, fields)
        self._stream.add_attachment(start, POLICY_RECORD, "application/onnx", policy)
        for name, data in (attachments or {}).items():
            self._stream.add_attachment(start, name, "application/octet-stream", data)
        self._channels = {}
        for topic, (name, definition, _) in (schemas(header) | {EVENTS: EVENT_SCHEMA}).items():
            stored = NAMESPACES[FORMAT_VERSION] + topic
            self._channels[topic] = self._stream.add_channel(stored, name, definition.encode())

        guard: Any = codecs(header.observation_size, header.action_size)[GUARD].dtype
        self._status_fields, self._status = guard[list(Status._fields)], Status()
        offsets = (guard.fields[name][1] for name in Status._fields)
        self._status_bytes, self._last_bytes = itemgetter(*(slice(n, n + 8) for n in offsets)), ()
        self._event_numbers = itertools.count()
        self._pending = self._reported = 0
        self._now = 0.0
        self._losing = self._closed = False
        # Schemas are stored with the first message.
        self._announce(Event(0.0, Level.INFO, "Recording started"))
        self._stream.end_chunk()
        self._stream.add_metadata(HEADER_RECORD, fields)  # a spare: no message is readable without
        self._disk = DiskWriter(path, self._stream.take())

    @property
    def failing(self) -> bool:
        """Whether the disk is full or slow now, or messages were dropped since the last flushes."""
        return self._losing or self.dropped > self._reported or self._disk.failing

    def write(self, topic: str, sequence: int, time: float, data: bytes) -> None:
        if self._disk.backlog > BACKLOG_LIMIT:
            self.dropped += 1
            return
        stamp = self._start + round(time * 1e9)
        self._stream.add_message(self._channels[topic], sequence % 2**32, stamp, data)
        if topic == GUARD:
            self._now = time
            if (status := self._status_bytes(data)) != self._last_bytes:
                self._last_bytes = status
                self._announce_status(Status(*np.frombuffer(data, self._status_fields).item()))
        self._pending += 1
        if self._pending >= _FLUSH_AFTER:
            self.flush()

    def note_dropped(self, topic: str, n: int) -> None:
        """Counts `n` messages that were lost on their way here."""
        self.dropped += n

    def note_error(self, text: str) -> None:
        """Stores what the user is told went wrong, such as a loop's traceback."""
        self._announce(Event(self._now, Level.ERROR, text))
        self._stream.add_metadata(ERROR_RECORD, sealed({"text": text}))
        self._disk.put(self._stream.take(), 0)

    def flush(self) -> None:
        """Hands everything written so far to the disk."""
        self._losing = self.dropped > self._reported
        if not self._pending:
            return
        if self._losing:
            text = f"The log lost {self.dropped - self._reported} messages"
            self._announce(Event(self._now, Level.WARNING, text))
            self._reported = self.dropped
        self._stream.end_chunk()
        self._disk.put(self._stream.take(), self._pending)
        self._pending = 0

    def close(self) -> None:
        """Adds the index and waits for the disk, for as long as it makes progress."""
        if self._closed:
            return
        self._closed = True
        self.flush()
        self._stream.add_metadata(CLOSING_RECORD, sealed({"dropped": self.dropped}))
        self._stream.finish()
        self._disk.put(self._stream.take(), 0)
        self.dropped += self._disk.close()

    def _announce_status(self, status: Status) -> None:
        for event in events_between(self._status, status, self._now):
            self._announce(event)
        self._status = status

    def _announce(self, event: Event) -> None:
        stamp, number = self.header.stamp(event.time), next(self._event_numbers)
        self._stream.add_message(self._channels[EVENTS], number, stamp, event.encode(stamp))
