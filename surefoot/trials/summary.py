"""A run in one flat dictionary: what `surefoot run --json` prints and experiments compare."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.safety.faults import Fault, faults_in
from surefoot.safety.modes import Mode
from surefoot.supervisor.config import SUPERVISOR_PERIOD
from surefoot.trials.endings import advice, how_it_ended
from surefoot.trials.header import BAG
from surefoot.trials.metrics import (
    Spans,
    command_smoothness,
    cost_of_transport,
    mean,
    moving_mean,
    percentile,
    rms,
    spans_of,
    within,
)
from surefoot.trials.reader import read_pieces
from surefoot.trials.signals import Signals, signals_of
from surefoot.trials.tables import Table, latest
from surefoot.trials.track import odometry_drift
from surefoot.trials.trial import Trial

SETTLING = 2.0  # s at the start of each walk that are not scored
SHORTEST_RATE = 1.99  # s. Over less, one tick more or fewer moves a rate by over 0.5 Hz.

_ONLY_IN_OUR_LOGS = (
    *("catches", "blocks", "solver_failures", "log_dropped"),
    *("policy_hz", "supervisor_hz"),
)

Summary = dict[str, Any]


def summarise(trial: Trial) -> Summary:
    """Values are plain Python, and None where the trial has nothing to measure.

    A lockstep run's summary depends only on its inputs, so its `*_compute_*` keys are None.
    """
    return _repeatable(signals_of([trial]))


def summarise_log(path: Path | str) -> Summary:
    """The same as `summarise(read_log(path))`, in a tenth of the memory."""
    return _repeatable(signals_of(read_pieces(path)))


def _repeatable(signals: Signals) -> Summary:
    summary = summarise_signals(signals)
    return summary | {key: None for key in summary if signals.header.lockstep and "_compute" in key}


@np.errstate(all="ignore")  # a faulty robot reports anything
def summarise_signals(signals: Signals) -> Summary:
    """As `summarise`, with compute times even for a lockstep run."""
    guard, motion = signals.guard, signals.motion
    walks = walks_of(guard)
    scored = walks + np.array([SETTLING, 0.0])
    scored = scored[scored[:, 0] < scored[:, 1]]
    summary: Summary = {
        **how_it_ended(signals),
        **advice(signals, scored),
        "faults": [fault.label for fault in faults_in(int(np.bitwise_or.reduce(guard["faults"])))],
        "catches": len(catches_of(guard)),
        "speed_source": "truth" if signals.true_motion else "estimate",
        "walk_seconds": _duration(walks),
        "scored_seconds": _duration(scored),
        "tilt_max": percentile(motion["tilt"], 100),
        **_tracking(signals, scored),
        **odometry_drift(signals, walks),
        **_supervision(signals, scored),
        # A walk too short to score still shows whether the loops kept their rates.
        **_timing(signals, scored if _duration(scored) >= SHORTEST_RATE else walks),
        "log_dropped": signals.losses.dropped,
        "log_warnings": signals.losses.warnings(),
    }
    if signals.header.source == BAG:
        summary |= dict.fromkeys(_ONLY_IN_OUR_LOGS)
    for key, value in summary.items():
        if isinstance(value, float):
            summary[key] = round(value, 9) if math.isfinite(value) else None
    return summary


def catches_of(guard: Table) -> Spans:
    """When the catcher was saving a fall."""
    return spans_of(guard["time"], guard["faults"] >> Fault.CAUGHT & 1 == 1)


def walks_of(guard: Table) -> Spans:
    """When the robot was walking, less the slowing to a stand that ends each walk."""
    return spans_of(guard["time"], (guard["mode"] == Mode.WALKING) & ~guard["slowing"])


def _duration(spans: Spans) -> float:
    return float(np.diff(spans).sum())


def _tracking(signals: Signals, scored: Spans) -> Summary:
    guard, power, mass = signals.guard, signals.power, signals.header.mass
    motion = signals.motion[within(signals.motion["time"], scored)]
    time, velocity = motion["time"], motion["velocity"]
    tick = latest(guard["time"], time)
    error = velocity - guard["wanted"][tick]
    walks = np.split(np.arange(len(time)), np.searchsorted(time, scored[:-1, 1]))
    stride_error = np.concatenate([moving_mean(time[walk], error[walk, 0]) for walk in walks])
    estimate_error = guard["velocity"][tick, :2] - velocity[:, :2]
    if not signals.true_motion:
        estimate_error = estimate_error[:0]
    speed = mean(np.hypot(velocity[:, 0], velocity[:, 1]))
    power = power[within(power["time"], scored)]
    return {
        "vx_mean": mean(velocity[:, 0]),
        "vx_bias": mean(error[:, 0]),
        "vx_rmse": rms(error[:, 0]),
        "vx_rmse_stride": rms(stride_error),
        "vy_rmse": rms(error[:, 1]),
        "wz_rmse": rms(error[:, 2]),
        "roll_rmse": rms(motion["roll"]),
        "pitch_rmse": rms(motion["pitch"]),
        "estimate_vx_rmse": rms(estimate_error[:, 0]),
        "estimate_vx_bias": mean(estimate_error[:, 0]),
        "estimate_vy_rmse": rms(estimate_error[:, 1]),
        "distance": speed * _duration(scored),
        "cost_of_transport": cost_of_transport(mean(power["mechanical"]), speed, mass),
        "cost_of_transport_electrical": cost_of_transport(mean(power["electrical"]), speed, mass),
    }


def _supervision(signals: Signals, scored: Spans) -> Summary:
    policy, supervisor = signals.policy, signals.supervisor
    ticks = supervisor[supervisor["active"] & within(supervisor["time"], scored)]
    smoothness = [  # sampled at one period whatever the controller
        command_smoothness(policy["applied"][latest(policy["time"], times)])
        for start, end in scored + 1e-7
        if len(times := np.arange(start, end - 1e-6, SUPERVISOR_PERIOD)) and len(policy)
    ]
    return {
        "command_smoothness": float(np.nansum(smoothness)) if smoothness else math.nan,
        "vx_residual": mean(np.abs(ticks["residual"][:, 0])),
        "solver_failures": int(np.count_nonzero(supervisor["status"][supervisor["active"]])),
        "supervisor_compute_mean": mean(ticks["compute"]),
    }


def _timing(signals: Signals, spans: Spans) -> Summary:
    timing = {
        "policy_hz": _rate(signals.policy, spans),
        "supervisor_hz": _rate(signals.supervisor, spans),
        "lowcmd_hz": _rate(signals.lowcmd, spans) if len(signals.lowcmd) else math.nan,
    }
    loops = {"guard": signals.guard, "policy": signals.policy, "supervisor": signals.supervisor}
    for loop, table in loops.items():
        # Lockstep does not time every loop.
        inside = within(table["time"], spans) & (table["compute"] > 0)
        timing[f"{loop}_compute_p99"] = percentile(table["compute"][inside], 99)
        inside &= not signals.header.lockstep  # a virtual clock cannot be late
        timing[f"{loop}_lateness_p99"] = percentile(table["lateness"][inside], 99)
        timing[f"{loop}_lateness_max"] = percentile(table["lateness"][inside], 100)
    return timing


def _rate(table: Table, spans: Spans) -> float:
    """Working ticks a second. Ticks that the log dropped still ran, so they count."""
    if _duration(spans) < SHORTEST_RATE:
        return math.nan
    counted = within(table["time"], spans)
    if "active" in (table.dtype.names or ()):
        counted &= table["active"]
    unlogged = (np.diff(table["sequence"]) - 1)[counted[1:] & counted[:-1]].sum()
    return float(counted.sum() + unlogged) / _duration(spans)
