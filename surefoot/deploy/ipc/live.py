"""Lets another process of the same user read a run's rings, with no help from the run.

The launcher holds a nameless file that describes the run. A reader finds it under /proc and opens
the rings there, for reading only. The run does no work for it, and never knows of it.
"""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel

from surefoot.deploy.ipc.exchange import Exchange
from surefoot.deploy.ipc.memory import memory_file
from surefoot.errors import SurefootError
from surefoot.trials import channels
from surefoot.trials.header import Header

_NAME = "surefoot-live"


class _Notice(BaseModel):
    fds: dict[str, int]  # of each topic's ring, in the launcher
    epoch: float
    header: Header


@contextmanager
def announcing(fds: dict[str, int], epoch: float, header: Header) -> Iterator[None]:
    """While this lasts, `live_runs` finds the run."""
    notice = {"fds": fds, "epoch": epoch, "header": header.model_dump(mode="json")}
    with os.fdopen(memory_file(_NAME), "w", encoding="ascii") as file:
        json.dump(notice, file)
        file.flush()
        yield


class LiveRun:
    """A run in another process. Its rings stay readable after it has ended."""

    def __init__(self, notice: Path) -> None:
        self._notice, self._identity = notice, notice.stat()
        self._said = _Notice.model_validate(json.loads(notice.read_text()))
        self.header = self._said.header

    @property
    def alive(self) -> bool:
        try:
            return os.path.samestat(self._notice.stat(), self._identity)
        except OSError:
            return False

    def watch(self) -> Exchange:
        """The rings, mapped read-only, and the run's clock. Raises OSError if the run is over."""
        with ExitStack() as stack:
            paths = {topic: self._notice.with_name(str(n)) for topic, n in self._said.fds.items()}
            if set(paths) != set(channels.TOPICS):
                raise _another_release()
            if not self.alive:  # its numbers may by now be those of other files
                raise ProcessLookupError
            fds = {topic: stack.enter_context(paths[topic].open("rb")).fileno() for topic in paths}
            try:
                exchange = Exchange(fds, self.header, writable=False)
            except ValueError:
                raise _another_release() from None
        exchange.epoch = self._said.epoch
        return exchange


def live_runs() -> list[LiveRun]:
    """This user's real-time runs, the newest first."""
    runs: list[LiveRun] = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has just ended
            if process.stat().st_uid == os.getuid():
                runs += _runs_of(process)
    return sorted(runs, key=lambda run: -run.header.started)


def _runs_of(process: Path) -> Iterator[LiveRun]:
    for link in (process / "fd").iterdir():
        with suppress(OSError, ValueError):  # just closed, or not yet written
            if link.readlink().name == f"memfd:{_NAME} (deleted)":
                yield LiveRun(link)


def _another_release() -> SurefootError:
    return SurefootError("The live run is of another release of Surefoot. Watch it with that one.")
