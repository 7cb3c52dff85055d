"""A shared-memory ring with one writer. Loops read its newest slot; the recorder reads them all.

Nobody takes a lock, so a frozen process stalls no other. Each slot carries a checksum, which
exposes a torn read whatever the processor's memory ordering.
"""

import mmap
import os
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

Value = TypeVar("Value")

_COUNT_SIZE = 8  # the ring starts with the number of messages written
_CHECKSUM = struct.Struct("<I")
_STAMP = struct.Struct("<qd")  # sequence number, time
_HEAD = struct.Struct("<Iqd")  # both
_LOOK_BACK = 3  # slots that a reader tries if the newest is not yet visible


class Ring(Generic[Value]):
    def __init__(
        self,
        fd: int,
        message_size: int,
        slots: int,
        decode: Callable[[bytes], Value],
        writable: bool = True,
    ) -> None:
        self._slot_size = _CHECKSUM.size + _STAMP.size + message_size
        self._slots = slots
        self._decode = decode
        size = _COUNT_SIZE + slots * self._slot_size
        if writable:
            os.ftruncate(fd, size)
        elif os.fstat(fd).st_size != size:
            raise ValueError("the ring holds messages of another size")
        access = mmap.PROT_READ | mmap.PROT_WRITE * writable
        # Populated now, so that no loop waits for a page later.
        self._memory = mmap.mmap(fd, size, mmap.MAP_SHARED | mmap.MAP_POPULATE, access)
        self._count = memoryview(self._memory)[:_COUNT_SIZE].cast("q")
        self._cached: tuple[int, Value | None] = (-1, None)
        self._written: tuple[int, tuple[float, bytes] | None] = (-1, None)
        self._drained = 0

    @property
    def head(self) -> int:
        """The sequence number of the newest message, or -1."""
        return self._count[0] - 1

    def publish(self, time: float, message: bytes) -> None:
        sequence = self._count[0]
        body = _STAMP.pack(sequence, time) + message
        start = self._start(sequence)
        self._memory[start : start + self._slot_size] = _CHECKSUM.pack(zlib.crc32(body)) + body
        self._written = sequence, (time, message)
        self._count[0] = sequence + 1

    def latest(self) -> tuple[int, Value | None]:
        head = self._count[0] - 1
        if head == self._cached[0]:
            return self._cached
        for sequence in range(head, max(head - _LOOK_BACK, self._cached[0]), -1):
            if slot := self._read(sequence):
                self._cached = sequence, self._decode(slot[1])
                break
        return self._cached

    def at(self, sequence: int) -> Value | None:
        if sequence == self._cached[0]:
            return self._cached[1]
        slot = self._read(sequence)
        return slot and self._decode(slot[1])

    def drain(self) -> Iterator[tuple[int, float, bytes]]:
        """Sequence number, time and bytes of each message since the last call that survives."""
        count = self._count[0]
        first, self._drained = max(self._drained, count - self._slots), count
        for sequence in range(first, count):
            if slot := self._read(sequence):
                yield sequence, *slot

    def _start(self, sequence: int) -> int:
        return _COUNT_SIZE + sequence % self._slots * self._slot_size

    def _read(self, sequence: int) -> tuple[float, bytes] | None:
        written, own = self._written
        if sequence == written:  # a writer's own last message cannot be torn
            return own
        start = self._start(sequence)
        slot = self._memory[start : start + self._slot_size]
        checksum, stored, time = _HEAD.unpack_from(slot)
        if stored != sequence or checksum != zlib.crc32(slot[_CHECKSUM.size :]):
            return None
        return time, slot[_HEAD.size :]
