"""Fit how fast a policy follows its commands, from a recorded walk."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.signal import lfilter

from surefoot.arrays import Array
from surefoot.errors import InputError
from surefoot.supervisor.config import (
    LONGEST_TIME_CONSTANT,
    SHORTEST_TIME_CONSTANT,
    SupervisorConfig,
    TimeConstants,
)
from surefoot.supervisor.interface import COMMANDED

AXES = ("vx", "vy", "wz")
STEP = 0.02  # s; the record is resampled to this
LONGEST_GAP = 0.25  # s; a longer one separates two walks
# A command is changing while it is this far (m/s or rad/s) from its own recent mean. A supervisor's
# answer to stride ripple stays below that, and would bias the fit if it were all there was.
CHANGING, RECENT = 0.1, 0.25  # the mean's time constant is in s
LEAST_CHANGING_TIME = 1.2  # s; about four steps of 0.4
LEAST_EXPLAINED = 0.3  # share of the variance


class AxisFit(NamedTuple):
    """The first-order lag that fits one axis."""

    time_constant: float  # s, any delay included
    gain: float  # steady velocity per unit of command
    explained: float  # share of the measured velocity's variance

    @property
    def follows(self) -> bool:
        return self.gain > 0 and self.explained >= LEAST_EXPLAINED


class ResponseFit(NamedTuple):
    """The nominal model that fits a log."""

    config: SupervisorConfig  # axes that were not fitted keep the paper's values
    axes: dict[str, AxisFit]  # those of vx, vy and wz that could be fitted


def fit_response(times: Array, applied: Array, twist: Array) -> ResponseFit:
    """Fit a first-order lag to each commanded axis. Shapes: (n,) rising, (n, 3) and (n, 6).

    Pass only samples taken while walking. Each command holds until the next sample.
    """
    finite = np.isfinite(np.column_stack([times, applied, twist])).all(axis=1)
    times, applied, measured = times[finite], applied[finite], twist[finite][:, COMMANDED]
    starts = np.flatnonzero(np.diff(times) > LONGEST_GAP) + 1
    walks = [
        _resample(times[rows], applied[rows], measured[rows])
        for rows in np.split(np.arange(len(times)), starts)
        if len(rows) > 1
    ]
    varied = {}
    for axis, name in enumerate(AXES):
        commands = [command[:, axis] for command, _ in walks]
        changing = sum(np.sum(abs(u - _lag(u, u[0], RECENT)) > CHANGING) for u in commands)
        if changing * STEP >= LEAST_CHANGING_TIME:
            varied[name] = fit_axis(commands, [velocity[:, axis] for _, velocity in walks])
    if not varied:
        raise InputError(
            "The command never varied enough to show how fast the policy responds. Record a walk "
            "with at least four changes of 0.4 m/s (or rad/s), each held for a second or more."
        )
    axes = {name: fit for name, fit in varied.items() if fit.follows}
    if not axes:
        raise InputError(
            f"The robot did not follow its {' or '.join(varied)} command, so there is no response "
            "to fit. Record a walk in which it moves freely."
        )
    fitted = {name: round(fit.time_constant, 3) for name, fit in axes.items()}
    return ResponseFit(SupervisorConfig(time_constants=TimeConstants(**fitted)), axes)


def _resample(times: Array, applied: Array, measured: Array) -> tuple[Array, Array]:
    grid = np.arange(times[0], times[-1], STEP)
    held = applied[np.searchsorted(times, grid + STEP / 2) - 1]
    return held, np.column_stack([np.interp(grid, times, column) for column in measured.T])


def _lag(command: Array, start: float, time_constant: float) -> Array:
    kept = math.exp(-STEP / time_constant)
    response: Array = start + lfilter([0.0, 1.0 - kept], [1.0, -kept], command - start)
    return response


def fit_axis(commands: list[Array], velocities: list[Array]) -> AxisFit:
    """Each list has an array for each walk, with a sample every STEP."""
    # The lag is simulated from the commands alone. Regressing each sample on the one before
    # would fit the stride ripple instead.
    measured = np.concatenate(velocities)

    def fit(time_constant: float) -> AxisFit:
        lagged = np.concatenate(
            [_lag(u, v[0], time_constant) for u, v in zip(commands, velocities, strict=True)]
        )
        (command_variance, covariance), (_, variance) = np.cov(lagged, measured).tolist()
        gain = covariance / command_variance
        return AxisFit(time_constant, gain, gain * covariance / variance if variance else 0.0)

    best = minimize_scalar(
        lambda time_constant: -fit(time_constant).explained,
        bounds=(SHORTEST_TIME_CONSTANT, LONGEST_TIME_CONSTANT),
    )
    return fit(float(best.x))
