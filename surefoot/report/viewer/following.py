"""Follows this user's newest live run, and then the next."""

import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from surefoot.deploy.ipc.live import LiveRun, live_runs
from surefoot.report.viewer.frames import TOPICS, Framer
from surefoot.report.viewer.panel import SPAN
from surefoot.report.viewer.window import Window
from surefoot.trials.tables import Table, TableFormat, schemas

_SEARCH_PERIOD = 0.5  # s between looks for a run
_UNWATCHED_PERIOD = 1.0  # s between reads of the rings, which hold 4 s
_SILENCE = 0.5  # s without a tick, after which the page says that it is old


class _Feed:
    """One run's frames, from its rings."""

    def __init__(self, run: LiveRun) -> None:
        self.run, self.exchange = run, run.watch()
        self._formats = {
            topic: TableFormat(each, each) for topic, each in schemas(run.header).items()
        }
        self._framer = Framer()

    def read(self) -> Table:
        """Those since the last call, as far as the rings still hold them."""
        tables = {}
        for topic in TOPICS:
            form, messages = self._formats[topic], list(self.exchange.rings[topic].drain())
            sequences, times, data = zip(*messages, strict=True) if messages else ((), (), ())
            tables[str(topic)] = form.decode(b"".join(data), sequences, times)
        return self._framer.frames(tables)


class Following:
    """The live view. Call `step` for each frame."""

    def __init__(self, window: Window, find: Callable[[], list[LiveRun]] = live_runs) -> None:
        self._window, self._find = window, find
        self._feed: _Feed | None = None
        self._recent: Table | None = None
        self._searched = self._read = -np.inf
        self._notice: str | None = None  # as shown; None once the page is out of date

    def step(self) -> None:
        """With no browser it only keeps up with the path."""
        watched = self._window.watched
        if not watched and time.monotonic() < self._read + _UNWATCHED_PERIOD:
            return
        self._read = time.monotonic()
        if not (self._feed and self._feed.run.alive):
            self._search()
        if self._feed and len(frames := self._feed.read()):
            self._take(frames)
            self._notice = None
        if watched and (notice := self._describe()) != self._notice:
            self._notice = notice
            self._window.show(self._recent, notice, is_old=bool(notice))
        if watched:
            self._window.keep_up()

    def _search(self) -> None:
        if time.monotonic() < self._searched + _SEARCH_PERIOD:
            return
        self._searched = time.monotonic()
        for run in self._find()[:1]:
            with suppress(OSError):  # it has just ended
                self._feed, self._recent, self._notice = _Feed(run), None, None
                self._window.begin(run.header)

    def _take(self, frames: Table) -> None:
        self._window.stage.extend(frames)
        recent = frames
        if self._recent is not None:  # as bytes: numpy would join them field by field
            recent = np.frombuffer(self._recent.tobytes() + frames.tobytes(), frames.dtype)
        self._recent = recent[np.searchsorted(recent["time"], recent["time"][-1] - SPAN) :]

    def _describe(self) -> str:
        if self._feed is None:
            return "Waiting for a run. Start `surefoot run` on this computer, as this user."
        if not self._feed.run.alive:
            return "The run has ended. Waiting for the next."
        if self._recent is None:
            return "The run is starting."
        silent = self._feed.exchange.now() - self._recent["time"][-1]
        return f"The guard has been silent for {silent:.0f} s." if silent > _SILENCE else ""
