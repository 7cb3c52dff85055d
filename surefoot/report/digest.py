"""Everything that a report needs from a log, gathered in one pass that keeps little of it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.body import GRAVITY
from surefoot.report.cause.diagnosis import LOOK_AHEAD, LOOK_BACK, cause_of_catches, likely_cause
from surefoot.report.cause.finding import Cause, Stop
from surefoot.report.charts import PLOTTED
from surefoot.report.chronicle import chronicle, leading_faults, switches_of
from surefoot.report.pages.timeline import Span
from surefoot.report.traces import Extremes, Stride, Trace, Tracer, Traces
from surefoot.safety.faults import Evidence, Fault
from surefoot.safety.modes import Mode
from surefoot.trials.endings import Ending, fall_began
from surefoot.trials.events import Event
from surefoot.trials.header import Header
from surefoot.trials.metrics import SLOWEST_TRANSPORT, Spans, mean, moving_mean, within
from surefoot.trials.reader import read_pieces
from surefoot.trials.signals import Signals, signals_of
from surefoot.trials.summary import Summary, catches_of, summarise_signals, walks_of
from surefoot.trials.trial import Losses, Trial

MOST_STOPS = 8  # that are explained: the first few, and the last
POSE = ("q", "attitude", "path", "true_path")  # the traces that place the robot
_CATCH_SETTLING = 0.3  # s into a catch at which it is explained: a shove is not over sooner
_STEPPED = ("stance", "refusal", "driver")  # traces that seldom change

_POWER_WINDOW = 2.0  # s
_LEAD = 0.8  # of the full detail, the share that comes before a stop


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


class Incident(NamedTuple):
    """A stop, and what led to it."""

    stop: Stop
    cause: Cause


class Digest(NamedTuple):
    """One log, as its report needs it."""

    path: Path
    header: Header
    policy_checksum: str
    losses: Losses
    errors: tuple[str, ...]
    summary: Summary
    end: float  # s, of the log
    end_mode: int
    walks: Spans
    catches: Spans
    caught: list[Incident]  # of the first few catches
    distance: float  # m, over all walks
    mean_command: list[float]  # the size of vx, vy and wz, while walking
    faults: list[str]  # but for those that merely followed a stop
    events: list[Event | None]  # None stands for those left out of a long list
    incidents: list[Incident]  # the first fall leads, or else the first stop
    focus: float  # s: that stop, or the first catch, or the end of the last walk or of the log
    close_up: Traces  # every sample before `focus`
    detail: Span
    full: Traces  # every sample within `detail`
    thinned: dict[str, Extremes]
    poses: Traces  # at even intervals
    stance: Trace  # its changes
    joint_rms: dict[str, Array]  # per joint, while walking


def digest_log(path: Path, resolution: Resolution, mishap: Stop | None = None) -> Digest:
    """`mishap` is a fall or an obstacle that no stop marks. A second pass is given it."""
    collector = Collector(resolution, [mishap] if mishap else [])
    signals = signals_of(collector.watch(read_pieces(path)))
    guard, header = signals.guard, signals.header
    end = float(guard["time"][-1]) if len(guard) else 0.0
    walks = walks_of(guard)
    began = walks[0, 0] if len(walks) else None
    summary = summarise_signals(signals)
    if len(guard) and not collector.stops:
        if summary["ending"] == Ending.FELL:
            return digest_log(path, resolution, Stop(fall_began(signals), Fault.NONE))
        if summary["ending"] == Ending.BLOCKED:
            return digest_log(path, resolution, Stop(summary["stop_time"], Fault.BLOCKED))

    def explained(stops: list[Stop]) -> list[Incident]:
        return [
            Incident(stop, likely_cause(stop, collector.around(stop.time), header, began))
            for stop in stops
        ]

    caught = explained(collector.catches)
    incidents = [
        Incident(stop, cause_of_catches(cause, [each.cause for each in caught]))
        if stop.reason == Fault.REPEATED_CATCHES
        else Incident(stop, cause)
        for stop, cause in explained(collector.stops)
    ]
    incidents.sort(key=lambda incident: not incident.cause.toppled)
    marked = [incident.stop for incident in incidents] + collector.catches
    focus = marked[0].time if marked else float(walks[-1, 1]) if len(walks) else end
    seconds, at = resolution.seconds if marked or resolution.if_calm else 0.0, resolution.at
    start = focus - _LEAD * seconds if at is None else at - seconds / 2
    start = max(min(start, end - seconds), 0.0)
    detail = start, start + seconds
    full = collector.between(*detail)
    for name, trace in _smoothed(signals):
        collector.thinned[name].add(trace)
        full[name] = trace.between(*detail)
    with np.errstate(invalid="ignore"):
        joint_rms = {name: np.sqrt(sums / n) for name, (sums, n) in collector.squares.items()}
    return Digest(
        path=path,
        header=header,
        policy_checksum=hashlib.sha256(collector.policy_file).hexdigest(),
        losses=signals.losses,
        errors=collector.errors,
        summary=summary,
        end=end,
        end_mode=int(guard["mode"][-1]) if len(guard) else Mode.IDLE,
        walks=walks,
        catches=catches_of(guard),
        caught=caught,
        distance=_distance(signals, walks),
        mean_command=[
            mean(np.abs(axis)) for axis in guard["wanted"][within(guard["time"], walks)].T
        ],
        faults=leading_faults(guard),
        events=chronicle(
            guard,
            collector.changes("refusal"),
            switches_of(collector.changes("driver"), header),
        ),
        incidents=incidents,
        focus=focus,
        close_up=collector.between(focus - LOOK_BACK, focus),
        detail=detail,
        full=full,
        thinned=dict(collector.thinned),
        poses={name: stride.trace() for name, stride in collector.poses.items()},
        stance=collector.changes("stance"),
        joint_rms=joint_rms,
    )


@np.errstate(all="ignore")
def _distance(signals: Signals, walks: Spans) -> float:
    """By the mean velocity over each stride, so that swaying adds nothing."""
    motion = signals.motion[within(signals.motion["time"], walks)]
    time = motion["time"].copy()
    speed = np.hypot(*(moving_mean(time, motion["velocity"][:, axis]) for axis in (0, 1)))
    return mean(speed) * float(np.diff(walks).sum()) if len(walks) else 0.0


@np.errstate(all="ignore")  # a faulty robot reports anything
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
    yield "power", Trace.of(at, watts)
    if len(time):
        speed = moving_mean(time, np.hypot(velocity[:, 0], velocity[:, 1]), _POWER_WINDOW)
        speed = np.interp(at, time, speed)
        walks = walks_of(signals.guard)
        steady = within(at, walks) & within(at - _POWER_WINDOW, walks)
        speed[~(steady & (speed >= SLOWEST_TRANSPORT))] = np.nan
        yield "transport", Trace.of(at, watts / (signals.header.mass * GRAVITY * speed[:, None]))
