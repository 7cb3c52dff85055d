"""What is kept of each piece of a log as it streams past."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from surefoot.report.cause.diagnosis import LOOK_AHEAD, LOOK_BACK
from surefoot.report.cause.finding import Stop
from surefoot.report.charts import PLOTTED
from surefoot.report.pages.timeline import Span
from surefoot.report.traces import Extremes, Stride, Trace, Tracer, Traces
from surefoot.safety.faults import Evidence, Fault
from surefoot.trials.spans import within
from surefoot.trials.summary import catches_of, walks_of
from surefoot.trials.trial import Trial

MOST_STOPS = 8  # that are explained: the first few, and the last
POSE = ("q", "attitude", "path", "true_path")  # the traces that place the robot
_CATCH_SETTLING = 0.3  # s into a catch at which it is explained: a shove is not over sooner
_STEPPED = ("stance", "refusal", "driver")  # traces that seldom change


class Resolution(NamedTuple):
    """How much of a log a page holds."""

    seconds: float = 20.0  # with every sample, around the stop or `at`
    blocks: int = 1500  # over the rest, each of which keeps a line's lowest and highest sample
    at: float | None = None  # s
    if_calm: bool = True  # a log with no stop and no catch has those seconds too


class Collector:
    """Thins every piece of a log, and holds on to those that may be needed whole."""

    def __init__(self, resolution: Resolution, stops: list[Stop]) -> None:
        self._resolution = resolution
        self._held: list[tuple[Span, Traces]] = []
        self._reason, self._walk_ended = 0, 0.0
        self._catch_ended = -1.0
        self.stops = stops
        self.catches: list[Stop] = []
        self.policy_file = b""
        self.errors: tuple[str, ...] = ()
        self.thinned: dict[str, Extremes] = defaultdict(lambda: Extremes(resolution.blocks))
        self.poses = {name: Stride(4 * resolution.blocks) for name in POSE}
        self._changes: dict[str, list[Trace]] = {name: [] for name in _STEPPED}
        self.squares = {name: np.zeros((2, 12)) for name in ("joint_error", "torque")}

    def watch(self, pieces: Iterator[Trial]) -> Iterator[Trial]:
        """Passes `pieces` on, collecting from each."""
        tracer = Tracer()
        for piece in pieces:
            traces, walks = tracer.traces(piece), walks_of(piece.guard)
            for name, parts in self._changes.items():
                parts.append(traces[name].changes())
            for name in PLOTTED & traces.keys() - set(_STEPPED):
                self.thinned[name].add(traces[name])
            for name, stride in self.poses.items():
                stride.add(traces[name])
            for name, totals in self.squares.items():
                values = traces[name].values[within(traces[name].time, walks)][::5].astype(float)
                finite = np.isfinite(values)
                totals += np.square(values).sum(axis=0, where=finite), finite.sum(axis=0)
            self._note_stops(piece)
            self._walk_ended = walks[-1, 1] if len(walks) else self._walk_ended
            self._hold(traces)
            self.policy_file, self.errors = piece.policy_file, piece.errors
            yield piece

    def changes(self, name: str) -> Trace:
        return Trace.joined(self._changes[name])

    def around(self, time: float) -> Traces:
        return self.between(time - LOOK_BACK, time + LOOK_AHEAD)

    def between(self, start: float, end: float) -> Traces:
        return {
            name: Trace.joined([traces[name].between(start, end) for _, traces in self._held])
            for name in self._held[-1][1]
        }

    def _note_stops(self, piece: Trial) -> None:
        reasons = np.concatenate([[self._reason], piece.guard["stop_reason"]])
        for tick in piece.guard[(reasons[1:] != 0) & (reasons[:-1] == 0)]:
            evidence = Evidence(int(tick["stop_joint"]), float(tick["stop_value"]))
            stop = Stop(float(tick["time"]), int(tick["stop_reason"]), evidence)
            self.stops[MOST_STOPS - 1 :] = [stop]
        self._reason = reasons[-1]
        for start, end in catches_of(piece.guard).tolist():
            if start > self._catch_ended + _CATCH_SETTLING and len(self.catches) < MOST_STOPS:
                self.catches.append(Stop(start + _CATCH_SETTLING, Fault.CAUGHT))
            self._catch_ended = end

    def _hold(self, traces: Traces) -> None:
        ends = [time for trace in traces.values() for time in (*trace.time[:1], *trace.time[-1:])]
        if not ends and self._held:
            return
        self._held.append(((min(ends, default=0.0), max(ends, default=0.0)), traces))
        seconds, at = self._resolution.seconds, self._resolution.at
        reach = max(seconds, LOOK_BACK) + 1
        marks = [
            max(ends, default=0.0),
            self._walk_ended,
            at or 0.0,
            *(s.time for s in self.stops + self.catches),
        ]
        self._held = [
            ((start, end), traces)
            for (start, end), traces in self._held
            if any(start - reach <= mark <= end + reach for mark in marks)
        ]
