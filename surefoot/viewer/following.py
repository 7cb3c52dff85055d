"""Follows this user's newest live run, and then the next."""

import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from surefoot.deploy.ipc.live import LiveRun, live_runs
from surefoot.trials.schemas import schemas
from surefoot.trials.tables import Table, TableFormat
from surefoot.viewer.frames import TOPICS, Framer
from surefoot.viewer.panel import SPAN
from surefoot.viewer.window import Window

_SEARCH_PERIOD = 0.5  # s between looks for a run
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
            rows = np.frombuffer(b"".join(data), np.uint8).reshape(len(data), form.message_size)
            tables[str(topic)] = form.decode(rows, sequences, times)
        return self._framer.frames(tables)


class Following:
    """The live view. Call `step` for each frame."""

    def __init__(self, window: Window, find: Callable[[], list[LiveRun]] = live_runs) -> None:
        self._window, self._find = window, find
        self._feed: _Feed | None = None
        self._recent: Table | None = None
        self._searched, self._notice = -np.inf, ""

    def step(self) -> None:
        if not (self._feed and self._feed.run.alive):
            self._search()
        frames = self._feed.read() if self._feed else None
        if fresh := frames is not None and len(frames) > 0:
            self._take(frames)
        before, self._notice = self._notice, self._describe()
        if fresh or self._notice != before:
            self._window.show(self._recent, self._notice)

    def _search(self) -> None:
        if time.monotonic() < self._searched + _SEARCH_PERIOD:
            return
        self._searched = time.monotonic()
        for run in self._find()[:1]:
            with suppress(OSError):  # it has just ended
                self._feed, self._recent = _Feed(run), None
                self._window.begin(run.header)

    def _take(self, frames: Table) -> None:
        self._window.stage.extend(frames)
        recent = frames if self._recent is None else np.concatenate([self._recent, frames])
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
