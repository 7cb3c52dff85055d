"""Everything that a report needs from a log, gathered in one pass that keeps little of it."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.body import GRAVITY
from surefoot.report.cause.diagnosis import LOOK_BACK, cause_of_catches, likely_cause
from surefoot.report.cause.finding import Cause, Stop
from surefoot.report.chronicle import chronicle, leading_faults, switches_of
from surefoot.report.collector import Collector, Resolution
from surefoot.report.pages.timeline import Span
from surefoot.report.traces import Extremes, Trace, Traces
from surefoot.safety.faults import Fault
from surefoot.safety.modes import Mode
from surefoot.trials.endings import Ending, fall_began
from surefoot.trials.events import Event
from surefoot.trials.header import Header
from surefoot.trials.metrics import SLOWEST_TRANSPORT, mean, moving_mean
from surefoot.trials.reader import read_pieces
from surefoot.trials.signals import Signals, signals_of
from surefoot.trials.spans import Spans, within
from surefoot.trials.summary import Summary, catches_of, summarise_signals, walks_of
from surefoot.trials.trial import Losses

_POWER_WINDOW = 2.0  # s
_LEAD = 0.8  # of the full detail, the share that comes before a stop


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
