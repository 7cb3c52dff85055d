"""Everything that a report needs from a log, gathered in one pass that keeps little of it."""

import hashlib
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.body import GRAVITY
from surefoot.safety.modes import Mode
from surefoot.trials.events import Event, events_of
from surefoot.trials.header import Header
from surefoot.trials.metrics import SLOWEST_TRANSPORT, moving_mean
from surefoot.trials.reader import read_pieces
from surefoot.trials.report.traces import Trace, traces_of
from surefoot.trials.signals import Signals, signals_of
from surefoot.trials.summary import Spans, Summary, summarise_signals, walks_of, within
from surefoot.trials.trial import Losses, Trial

BEFORE, AFTER = 5.0, 1.0  # s around the stop that are shown in close-up
_POWER_WINDOW = 2.0  # s
_EVENTS_AT_EACH_END = 100


class Digest(NamedTuple):
    path: Path
    header: Header
    policy_checksum: str
    losses: Losses
    summary: Summary
    end: float  # s, of the log
    end_mode: int
    walks: Spans
    events: list[Event | None]  # None stands for those left out of a long list
    whole: dict[str, Trace]  # thinned
    focus: float  # s: the stop; without one, the end of the last walk, or else of the log
    close_up: dict[str, Trace]  # every sample around `focus`
    joint_rms: dict[str, Array]  # per joint, while walking


def digest_log(path: Path, buckets: int) -> Digest:
    """`buckets` is as for `Trace.thinned`."""
    collector = _Collector(buckets)
    signals = signals_of(collector.watch(read_pieces(path)))
    guard = signals.guard
    smoothed = {name: trace.thinned(buckets) for name, trace in _smoothed(signals)}
    with np.errstate(invalid="ignore"):
        joint_rms = {name: np.sqrt(sums / n) for name, (sums, n) in collector.squares.items()}
    return Digest(
        path=path,
        header=signals.header,
        policy_checksum=hashlib.sha256(collector.policy_file).hexdigest(),
        losses=signals.losses,
        summary=summarise_signals(signals),
        end=float(guard["time"][-1]) if len(guard) else 0.0,
        end_mode=int(guard["mode"][-1]) if len(guard) else Mode.IDLE,
        walks=walks_of(guard),
        events=_both_ends(events_of(guard)),
        whole=collector.whole | smoothed,
        focus=collector.focus,
        close_up=collector.close_up,
        joint_rms=joint_rms,
    )


class _Collector:
    def __init__(self, buckets: int) -> None:
        self._buckets = buckets
        self._stopped = self._walked = False
        self.focus = 0.0
        self.policy_file = b""
        self.whole: dict[str, Trace] = {}
        self.close_up: dict[str, Trace] = {}
        self.squares = {name: np.zeros((2, 12)) for name in ("joint_error", "torque")}

    def watch(self, pieces: Iterator[Trial]) -> Iterator[Trial]:
        """Passes `pieces` on, collecting from each."""
        earlier: Trial | None = None
        earlier_traces: dict[str, Trace] = {}
        for piece in pieces:
            traces, walks = traces_of(piece, earlier), walks_of(piece.guard)
            self._move_focus(piece, walks)
            # A piece is longer than the close-up, so two always cover it.
            near = earlier is None or np.any(piece.guard["time"][:1] <= self.focus + AFTER)
            for name, trace in traces.items():
                self.whole[name] = trace.after(self.whole.get(name)).thinned(self._buckets)
                if near:
                    recent = trace.after(earlier_traces.get(name))
                    self.close_up[name] = recent.between(self.focus - BEFORE, self.focus + AFTER)
            for name, totals in self.squares.items():
                values = traces[name].values[within(traces[name].time, walks)].astype(float)
                finite = np.isfinite(values)
                totals += np.square(values).sum(axis=0, where=finite), finite.sum(axis=0)
            earlier, earlier_traces = piece, traces
            self.policy_file = piece.policy_file
            yield piece

    def _move_focus(self, piece: Trial, walks: Spans) -> None:
        times, stops = piece.guard["time"], piece.guard["stop_reason"] != 0
        if self._stopped or not len(times):
            return
        if stops.any():
            self.focus, self._stopped = float(times[stops][0]), True
        elif len(walks):
            self.focus, self._walked = float(walks[-1, 1]), True
        elif not self._walked:
            self.focus = float(times[-1])


def _smoothed(signals: Signals) -> Iterator[tuple[str, Trace]]:
    """Traces of moving means, which run across the pieces."""
    time, velocity = signals.motion["time"].copy(), signals.motion["velocity"]
    for axis, name in enumerate(("vx", "vy", "wz")):
        yield f"stride_{name}", Trace.of(time, moving_mean(time, velocity[:, axis]))

    at = signals.power["time"].copy()
    watts = np.column_stack(
        [
            moving_mean(at, signals.power[k], _POWER_WINDOW)[::25]
            for k in ("mechanical", "electrical")
        ]
    )
    at = at[::25]
    yield "power", Trace(at, watts)
    if len(time):
        speed = moving_mean(time, np.hypot(velocity[:, 0], velocity[:, 1]), _POWER_WINDOW)
        speed = np.interp(at, time, speed)
        walks = walks_of(signals.guard)
        steady = within(at, walks) & within(at - _POWER_WINDOW, walks)
        speed[~(steady & (speed >= SLOWEST_TRANSPORT))] = np.nan
        yield "transport", Trace(at, watts / (signals.header.mass * GRAVITY * speed[:, None]))


def _both_ends(events: Iterator[Event]) -> list[Event | None]:
    first: list[Event | None] = list(islice(events, _EVENTS_AT_EACH_END))
    last: deque[Event | None] = deque(events, maxlen=_EVENTS_AT_EACH_END + 1)
    if len(last) > _EVENTS_AT_EACH_END:
        last[0] = None
    return first + list(last)
