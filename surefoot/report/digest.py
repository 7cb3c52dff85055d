"""Everything that a report needs from a log, gathered in passes that keep little of it."""

import hashlib
import math
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.body import GRAVITY
from surefoot.go2.state import PERIOD
from surefoot.report.cause.diagnosis import (
    CATCH_SETTLING,
    LOOK_AHEAD,
    LOOK_BACK,
    cause_of_stall,
    in_view_of_catches,
    likely_cause,
)
from surefoot.report.cause.finding import Cause, Incident, Kind, Stop
from surefoot.report.charts import PLOTTED
from surefoot.report.chronicle import chronicle, leading_faults, switches_of
from surefoot.report.headway import Stall, worst_stall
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
_OF_NO_HEADWAY = Fault.BLOCKED, Fault.ROUTE_BLOCKED
_STEPPED = ("stance", "refusal", "driver")  # traces that seldom change

_POWER_WINDOW = 2.0  # s
_STILL_STUCK = 0.5  # s before a stall ends
_LEAD = 0.8  # of the full detail, the share that comes before a stop


class Resolution(NamedTuple):
    """How much of a log a page holds."""

    seconds: float = 20.0  # with every sample, around the stop or `at`
    blocks: int = 1500  # over the rest, each of which keeps a line's lowest and highest sample
    at: float | None = None  # s
    if_calm: bool = True  # a log with no stop and no catch has those seconds too


class Collector:
    """Thins every piece of a log, and holds on to those that may be needed whole."""

    def __init__(
        self, resolution: Resolution, mishaps: Sequence[Stop] = (), stall: Stall | None = None
    ) -> None:
        """A second pass is given the `mishaps` that no stop marks, and the `stall`."""
        self._resolution = resolution
        self._marks = [resolution.at or 0.0, stall.end if stall else 0.0]
        self._held: list[tuple[Span, Traces]] = []
        self._reason, self._walk_ended = 0, 0.0
        self._catch_ended = -1.0
        self._walk_began: float | None = None
        self._unexplained: deque[Stop] = deque()  # catches
        self.stops = list(mishaps)
        self.caught: list[Incident] = []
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
            if len(walks) and self._walk_began is None:
                self._walk_began = walks[0, 0]
            self._hold(traces)
            self._explain_catches(piece.header, piece.guard["time"].max(initial=0))
            self.policy_file, self.errors = piece.policy_file, piece.errors
            yield piece
        self._explain_catches(piece.header, math.inf)

    def explained(self, stop: Stop, header: Header) -> Incident:
        return Incident(stop, likely_cause(stop, self.around(stop.time), header, self._walk_began))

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
            if start > self._catch_ended + CATCH_SETTLING:
                self._unexplained.append(Stop(start + CATCH_SETTLING, Fault.CAUGHT))
            self._catch_ended = end

    def _explain_catches(self, header: Header, now: float) -> None:
        """As soon as it can, so that their pieces need not be held."""
        while self._unexplained and self._unexplained[0].time + LOOK_AHEAD <= now:
            catch = self._unexplained.popleft()
            # A stop may cut it short, and the robot is then off its feet.
            cut = [s.time for s in self.stops if 0 < catch.time - s.time < CATCH_SETTLING - PERIOD]
            self.caught.append(self.explained(catch._replace(time=min([catch.time, *cut])), header))

    def _hold(self, traces: Traces) -> None:
        ends = [time for trace in traces.values() for time in (*trace.time[:1], *trace.time[-1:])]
        if not ends and self._held:
            return
        self._held.append(((min(ends, default=0.0), max(ends, default=0.0)), traces))
        reach = max(self._resolution.seconds, LOOK_BACK) + 1
        stops = *self.stops, *self._unexplained, *(each.stop for each in self.caught[:1])
        marks = [max(ends, default=0.0), self._walk_ended, *self._marks, *(s.time for s in stops)]
        self._held = [
            ((start, end), traces)
            for (start, end), traces in self._held
            if any(start - reach <= mark <= end + reach for mark in marks)
        ]


class Stuck(NamedTuple):
    """A stretch with no headway, and what held the robot."""

    stall: Stall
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
    caught: list[Incident]  # one for catches that follow each other closely
    distance: float  # m, over all walks
    mean_command: list[float]  # the size of vx, vy and wz, while walking
    faults: list[str]  # but for those that merely followed a stop
    events: list[Event | None]  # None stands for those left out of a long list
    incidents: list[Incident]  # the first fall leads, or else the first stop
    stuck: Stuck | None  # at its worst
    focus: float  # s: at that stop, or else the stall, the first catch, or the walk's or log's end
    moment: str  # the same in words
    close_up: Traces  # every sample before `focus`
    detail: Span
    full: Traces  # every sample within `detail`
    thinned: dict[str, Extremes]
    poses: Traces  # at even intervals
    stance: Trace  # its changes
    joint_rms: dict[str, Array]  # per joint, while walking

    @property
    def leading_cause(self) -> Cause | None:
        """Of what happens at the focus."""
        found = [*self.incidents, self.stuck, *self.caught]
        return next((each.cause for each in found if each), None)


def digest_log(path: Path, resolution: Resolution) -> Digest:
    collector = Collector(resolution)
    signals = signals_of(collector.watch(read_pieces(path)))
    guard, header = signals.guard, signals.header
    end = float(guard["time"][-1]) if len(guard) else 0.0
    walks, catches, summary = walks_of(guard), catches_of(guard), summarise_signals(signals)
    stall = worst_stall(signals, summary["blocked"] and summary["blocked"]["time"])
    mishaps = []
    if summary["ending"] == Ending.FELL and len(guard) and not collector.stops:
        mishaps.append(Stop(fall_began(signals), Fault.NONE))
    if summary["ending"] == Ending.BLOCKED:
        mishaps.append(Stop(summary["stop_time"], Fault.BLOCKED))
    if mishaps or stall:
        collector = Collector(resolution, mishaps, stall)
        deque(collector.watch(read_pieces(path)), maxlen=0)
    stuck = stall and Stuck(stall, cause_of_stall(stall, collector.around(stall.end)))
    incidents = [
        _held_by(
            in_view_of_catches(collector.explained(stop, header), collector.caught, catches), stuck
        )
        for stop in collector.stops
    ]
    incidents.sort(key=lambda incident: not incident.cause.toppled)
    marked = _moments(incidents, stall, collector.caught)
    walked_until = float(walks[-1, 1]) if len(walks) else end
    last = walked_until, f"At the end of the {'walk' if walked_until < end else 'log'}"
    focus, moment = [*marked, last][0]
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
        catches=catches,
        caught=collector.caught,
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
        stuck=stuck,
        focus=focus,
        moment=moment,
        close_up=collector.between(focus - LOOK_BACK, focus),
        detail=detail,
        full=full,
        thinned=dict(collector.thinned),
        poses={name: stride.trace() for name, stride in collector.poses.items()},
        stance=collector.changes("stance"),
        joint_rms=joint_rms,
    )


def _held_by(incident: Incident, stuck: Stuck | None) -> Incident:
    """A stop for getting nowhere has the cause of the stall that it ends."""
    stop = incident.stop
    ends_it = stuck and stop.reason in _OF_NO_HEADWAY and stuck.stall.reaches(stop.time)
    if stuck and ends_it and stuck.cause.kind != Kind.UNCLEAR:
        return Incident(stop, stuck.cause)
    return incident


def _moments(
    incidents: list[Incident], stall: Stall | None, caught: list[Incident]
) -> list[tuple[float, str]]:
    """What a page may open on, the most telling first."""
    names: dict[int, str] = {Fault.NONE: "As it fell", Fault.BLOCKED: "When it was blocked"}
    return [
        *((stop.time, names.get(stop.reason, "At the stop")) for stop, _ in incidents),
        *([(stall.end - _STILL_STUCK, "While it got nowhere")] if stall else []),
        *((stop.time, f"{CATCH_SETTLING:g} s into the first catch") for stop, _ in caught[:1]),
    ]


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
