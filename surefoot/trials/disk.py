"""Putting logs and results on a disk that may be slow or full. Nothing is ever replaced."""

import contextlib
import itertools
import os
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from surefoot.errors import InputError

_RETRY = 0.25  # s between attempts on a full disk
_SLOW = 2.0  # s that a batch may wait before the disk counts as failing
_PATIENCE = 5.0  # s without progress after which closing gives up


def unused_path(folder: str, stem: str, suffix: str = "") -> Path:
    """`folder/stem.suffix`, numbered from 2 if that is taken."""
    names = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
    paths = (Path(folder, name + suffix) for name in names)
    return next(path for path in paths if not path.exists())


def check_destination(output: Path | None, usual: str) -> None:
    """Refuse now what `creating` would refuse after all the work: `output`, or one in `usual`."""
    if output and output.exists():
        raise InputError(f"--output: {output} exists, and is left alone. Name a new folder.")
    folder = (output or Path(usual, "any")).absolute()
    above = next(parent for parent in folder.parents if parent.exists())
    if not (above.is_dir() and os.access(above, os.W_OK)):
        raise InputError(f"--output: no folder can be made in {above}. Name another place.")


@contextlib.contextmanager
def creating(path: Path) -> Iterator[Path]:
    """A path at which to make a file or a folder, which becomes `path` if the block succeeds."""
    try:
        if path.exists():
            raise InputError(f"{path} exists and is left alone: remove it or choose another name")
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".surefoot-", dir=path.parent) as scratch:
            draft = Path(scratch, path.name)
            yield draft
            draft.rename(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


class _Batch(NamedTuple):
    data: bytes
    messages: int
    queued: float


class DiskWriter:
    """Appends batches to a new file, in order, from a thread.

    A write that fails is retried where it stopped, so the file is always a prefix of the stream
    and carries on intact if space comes back.
    """

    def __init__(self, path: Path, opening: bytes) -> None:
        """Creates `path` and writes `opening` at once, so that a useless disk is found early."""
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        except OSError as error:
            reason = "it exists, and logs are never overwritten" if path.exists() else error
            raise InputError(f"cannot create the log {path}: {reason}. Choose another.") from None
        self._offset = 0
        try:
            self._store(opening, sync=True)
        except OSError as error:
            os.close(self._file)
            path.unlink()
            raise InputError(
                f"cannot write the log {path}: {error.strerror}. Free space or use another disk."
            ) from None
        self._queued = len(opening)
        self._batches: deque[_Batch] = deque()
        self._changed = threading.Condition()
        self._refused = self._closed = False
        threading.Thread(target=self._work, name="log disk", daemon=True).start()

    @property
    def backlog(self) -> int:
        """Bytes not yet written."""
        return self._queued - self._offset

    @property
    def failing(self) -> bool:
        with self._changed:
            slow = bool(self._batches) and time.monotonic() - self._batches[0].queued > _SLOW
        return slow or self._refused

    def put(self, data: bytes, messages: int) -> None:
        with self._changed:
            self._queued += len(data)
            self._batches.append(_Batch(data, messages, time.monotonic()))
            self._changed.notify_all()

    def close(self) -> int:
        """Writes what it can. Returns the number of messages that never reached the disk."""
        with self._changed:
            self._refused = False  # one more attempt: space may have come back
            while self._batches and not self._refused and self._changed.wait(_PATIENCE):
                pass
            self._closed = True
            self._changed.notify_all()
            return sum(batch.messages for batch in self._batches)

    def _store(self, data: bytes, sync: bool) -> None:
        written = 0
        while written < len(data):
            written += os.pwrite(self._file, data[written:], self._offset + written)
        if sync:
            os.fsync(self._file)  # a robot's computer loses power without warning
        self._offset += written

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._batches or self._closed)
                if self._closed:
                    break
            try:
                # Syncing only after the last batch lets a slow disk catch up.
                self._store(self._batches[0].data, sync=len(self._batches) == 1)
                refused = False
            except OSError:
                refused = True
            with self._changed:
                self._refused = refused
                if not refused:
                    self._batches.popleft()
                self._changed.notify_all()
            if refused:
                time.sleep(_RETRY)
        os.close(self._file)
