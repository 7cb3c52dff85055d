"""What is measured in each trial of an experiment. Lower is better for all.

A trial is scored over its whole planned walk, so that a fall is never dropped: from the moment that
a walk is cut short, the robot counts as standing still in its last attitude.
"""

import math
from typing import Any

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.script import Script
from surefoot.evaluation.scenario import Outcome
from surefoot.sim2real.run_config import WALK_BEGINS
from surefoot.supervisor.config import SUPERVISOR_PERIOD
from surefoot.trials.endings import Ending
from surefoot.trials.metrics import STRIDE, mean, moving_mean, rms
from surefoot.trials.records import TRUTH_PERIOD
from surefoot.trials.signals import Signals, signals_of
from surefoot.trials.summary import SETTLING, summarise_signals, walks_of
from surefoot.trials.tables import latest
from surefoot.trials.track import angle_between, relative

METRICS = {  # the plain name and the unit of each
    "vx_rmse": ("forward speed error", "m/s"),
    "vy_rmse": ("sideways speed error", "m/s"),
    "wz_rmse": ("turning rate error", "rad/s"),
    "vx_rmse_stride": ("forward speed error over a stride", "m/s"),
    "vy_rmse_stride": ("sideways speed error over a stride", "m/s"),
    "wz_rmse_stride": ("turning rate error over a stride", "rad/s"),
    "vx_mean_error": ("error of the mean forward speed", "m/s"),
    "vx_ripple": ("forward speed ripple", "m/s"),
    "heading_drift": ("heading drift", "rad"),
    "sideways_drift": ("sideways drift", "m"),
    "roll_rmse": ("roll", "rad"),
    "pitch_rmse": ("pitch", "rad"),
    "command_rmse": ("correction of the forward command", "m/s"),
    "command_smoothness": ("summed squared change of the command", ""),
    "vx_residual": ("one-step error of the nominal model", "m/s"),
    "estimate_vx_rmse": ("error of the estimated speed", "m/s"),
    "estimate_vx_mean_error": ("bias of the estimated speed", "m/s"),
    "odometry_drift": ("drift of the odometry, as a share of the distance", ""),
    "odometry_heading_drift": ("heading drift of the odometry", "rad"),
    "solver_failures": ("count of solver failures", ""),
    "supervisor_ms": ("time for one supervisor update", "ms"),
}
LEAST_PROGRESS = 0.5  # of each move and turn asked for; a robot stuck at a step has not succeeded
_LEAST_ASKED = 0.25  # m or rad. Less is lost in the sway of a step.
_STEP = round(SUPERVISOR_PERIOD / TRUTH_PERIOD)  # samples in one step of the nominal model
_FROM_THE_SUMMARY = (
    "command_smoothness",
    "estimate_vx_rmse",
    "estimate_vx_bias",
    "odometry_drift",
    "odometry_heading_drift",
    "solver_failures",
)

Score = dict[str, Any]  # METRICS (None where there is nothing to measure) and the outcome

_NAMES = {key: name for key, (name, _) in METRICS.items()} | {
    # Of the terrain study.
    "smoothness": "summed squared change of the inputs",
    "solve_ms": "time for one solve, ms",
    "tolerance_rate": "share of the time within 0.1 m/s",
}


def score(outcome: Outcome) -> Score:
    script, signals = outcome.scenario.plan, signals_of([outcome.trial])
    assert isinstance(script, Script)
    time_constant = outcome.scenario.config.supervisor.time_constants.vx
    summary, motion = summarise_signals(signals), signals.motion
    start, end = next(iter(walks_of(signals.guard)), (WALK_BEGINS, WALK_BEGINS))
    first, last = np.ceil((start + np.array([SETTLING, script.duration])) / TRUTH_PERIOD - 1e-5)
    time = np.arange(first, last) * TRUTH_PERIOD
    walking = time < end + TRUTH_PERIOD
    motion = motion[latest(motion["time"], time + 1e-7)]
    velocity = np.where(walking[:, None], motion["velocity"], 0.0)
    wanted = np.array([script.command_at(elapsed) for elapsed in time - start])
    error = velocity - wanted
    stride = [moving_mean(time, axis) for axis in error.T]
    told = np.zeros(0)
    if walking.any():
        told = signals.policy["applied"][latest(signals.policy["time"], time[walking] + 1e-7), 0]
    asked = np.square(wanted[:, :2]).sum()
    progress = float((velocity * wanted)[:, :2].sum() / asked) if asked else 1.0
    weakest = _weakest_progress(signals, script, start, end)
    did_enough = min(progress, weakest) >= LEAST_PROGRESS
    compute, estimate_bias = summary["supervisor_compute_mean"], summary["estimate_vx_bias"]
    result = {
        "success": summary["ending"] == Ending.FINISHED and did_enough,
        **{
            key: summary[key]
            for key in ("ending", "fell", "stop_reason", "walk_seconds", "distance")
        },
        "progress": progress,
        "weakest_progress": weakest,
        **{f"{name}_rmse": rms(error[:, i]) for i, name in enumerate(("vx", "vy", "wz"))},
        **{f"{name}_rmse_stride": rms(stride[i]) for i, name in enumerate(("vx", "vy", "wz"))},
        "vx_bias": mean(error[:, 0]),
        "vx_mean_error": abs(mean(error[:, 0])),
        "vx_ripple": _ripple(time[walking], velocity[walking, 0]),
        **_drift(signals, script, start, end),
        "roll_rmse": rms(motion["roll"]),
        "pitch_rmse": rms(motion["pitch"]),
        "command_rmse": rms(told - wanted[walking, 0]),
        "vx_residual": _residual(velocity[walking, 0], told, time_constant),
        "estimate_vx_mean_error": estimate_bias and abs(estimate_bias),
        "supervisor_ms": compute and 1000 * compute,
    }
    result |= {key: summary[key] for key in _FROM_THE_SUMMARY}
    return {key: None if value != value else value for key, value in result.items()}


def _weakest_progress(signals: Signals, script: Script, start: float, end: float) -> float:
    """The least share made of what was asked: ahead, back, to each side, and in each turn."""
    elapsed, motion = np.arange(0, script.duration, TRUTH_PERIOD), signals.motion
    wanted = np.array([script.command_at(each) for each in elapsed])
    made = motion["velocity"][latest(motion["time"], start + elapsed)]
    made = np.where((start + elapsed < end)[:, None], made, 0.0)
    shares = [
        float(made[told, axis].sum() / wanted[told, axis].sum())
        for axis in range(3)
        for told in (wanted[:, axis] > 0, wanted[:, axis] < 0)
        if abs(wanted[told, axis].sum()) * TRUTH_PERIOD >= _LEAST_ASKED
    ]
    return min(shares, default=1.0)


def _drift(signals: Signals, script: Script, start: float, end: float) -> dict[str, float]:
    """How far the walk ends from the heading, and beside the line, that its commands describe."""
    track = signals.track
    there, turn = relative(*track["pose"][latest(track["time"], [start, end])])
    time = np.arange(0, script.duration, TRUTH_PERIOD)
    vx, vy, wz = TRUTH_PERIOD * np.array([script.command_at(each) for each in time]).T
    heading = np.exp(1j * np.cumsum(wz))
    miss = (there - np.sum((vx + 1j * vy) * heading)) / heading[-1]
    return {"heading_drift": angle_between(turn, wz.sum()), "sideways_drift": abs(float(miss.imag))}


def _ripple(time: Array, speed: Array) -> float:
    """The speed's RMS about its centred mean over a stride."""
    half = round(STRIDE / TRUTH_PERIOD / 2)
    return rms(speed[:-half] - moving_mean(time, speed)[half:]) if len(time) > half else math.nan


def _residual(speed: Array, told: Array, time_constant: float) -> float:
    """The paper's Eq. 50 and 51, on the true speed so that the bare policy has one too."""
    predicted = speed + SUPERVISOR_PERIOD / time_constant * (told - speed)
    return mean(np.abs(speed[_STEP:] - predicted[:-_STEP]))


def name_of(metric: str) -> str:
    return _NAMES.get(metric, metric.replace("_", " "))


def unit_of(metric: str) -> str:
    unit = METRICS[metric][1] if metric in METRICS else ""
    return f"{unit} RMS" if unit and "rmse" in metric else unit


def heading_of(metric: str) -> str:
    name = name_of(metric)
    return ", ".join(filter(None, [name[0].upper() + name[1:], unit_of(metric)]))
