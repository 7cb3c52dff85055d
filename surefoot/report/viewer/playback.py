"""Plays a log: pause, scrub, step and slow motion, to any of its guard ticks."""

import time
from collections.abc import Iterator
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np

from surefoot.errors import InputError
from surefoot.report.viewer.frames import TOPICS, Framer
from surefoot.report.viewer.panel import SPAN
from surefoot.report.viewer.timeline import stop_times, timeline
from surefoot.report.viewer.window import Window
from surefoot.trials.endings import Ending, how_it_ended
from surefoot.trials.header import Header
from surefoot.trials.reader import read_pieces
from surefoot.trials.signals import signals_of
from surefoot.trials.tables import Joiner, Table, latest
from surefoot.trials.trial import Trial

_SPEEDS = {"1": 1.0, "1/4": 0.25, "1/20": 0.05, "4": 4.0}
_STEPS = {"-0.1 s": -50, "-1": -1, "+1": 1, "+0.1 s": 50}  # ticks
_RUN_UP = 1.0  # s before the first stop, at which a log opens


class Film(NamedTuple):
    """A log as frames, 5 MB a minute."""

    header: Header
    frames: Table
    warnings: list[str]
    name: str


def read_film(path: Path) -> Film:
    framer, joiner = Framer(), Joiner()

    def framed() -> Iterator[Trial]:
        for piece in read_pieces(path, TOPICS):
            joiner.add(framer.frames(piece.tables))
            yield piece

    signals = signals_of(framed())
    if len(frames := joiner.table()) < 2:
        raise InputError(f"{path} holds no state of the robot, so there is nothing to show.")
    ending = how_it_ended(signals)["ending"]
    notices = [f"This run's ending: {ending}."] * (ending != Ending.FINISHED)
    return Film(signals.header, frames, notices + signals.losses.warnings(), path.name)


class Playback:
    """A log in the window. Call `step` for each frame. It opens paused, before the first stop."""

    def __init__(self, window: Window, film: Film) -> None:
        self._window, self._frames, self._notice = window, film.frames, " ".join(film.warnings)
        self._times = times = film.frames["time"].copy()
        self._stops = stop_times(film.frames)
        self._now, self._playing, self._shown = float(times[0]), False, -1
        self._stepped = time.monotonic()
        window.begin(film.header, film.name)
        window.stage.extend(film.frames)

        # The server's threads only leave requests, and `step` acts on them.
        self._requests: SimpleQueue[str | float] = SimpleQueue()
        gui, ask = window.gui, self._requests.put
        window.seek = ask
        gui.add_html(timeline(film.frames))
        self._button = gui.add_button("Play")
        steps = gui.add_button_group("Step", list(_STEPS))
        self._speed = gui.add_dropdown("Speed", list(_SPEEDS))
        to_stop = gui.add_button("To the stop", visible=len(self._stops) > 0)
        self._button.on_click(lambda _: ask("play"))
        steps.on_click(lambda event: ask(event.target.value))
        to_stop.on_click(lambda _: ask("stop"))
        if len(self._stops):
            ask(float(self._stops[0]) - _RUN_UP)

    def step(self) -> None:
        before, self._stepped = self._stepped, time.monotonic()
        if self._playing:
            self._now += _SPEEDS[self._speed.value] * (self._stepped - before)
            self._playing = self._now < self._times[-1]
        while not self._requests.empty():
            self._obey(self._requests.get())
        self._button.label = "Pause" if self._playing else "Play"
        if (row := self._row()) != self._shown:
            self._shown = row
            first = np.searchsorted(self._times, self._times[row] - SPAN)
            self._window.show(self._frames[first : row + 1], self._notice)
        self._window.keep_up()

    def _row(self) -> int:
        return int(latest(self._times, self._now + 1e-6))

    def _obey(self, request: str | float) -> None:
        self._playing = request == "play" and not self._playing
        if isinstance(request, float):
            self._now = request if np.isfinite(request) else self._now
            self._now = float(np.clip(self._now, self._times[0], self._times[-1]))
        elif request in _STEPS:
            self._now = self._times[np.clip(self._row() + _STEPS[request], 0, len(self._times) - 1)]
        elif request == "stop":
            later = self._stops[self._stops > self._times[self._row()]]
            self._now = (later if len(later) else self._stops)[0]
        elif self._playing and self._now >= self._times[-1]:
            self._now = self._times[0]
