"""Measures of a walk on plain arrays, and the stretches of time over which they are taken.

A measure is NaN when it has no finite sample. The paper's metrics (section 3.4) are `rms` of the
speed error, of roll and of pitch, `command_smoothness`, `mean` of the absolute forward residual,
and `mean` of the solve time.
"""

import math

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array
from surefoot.go2.body import GRAVITY

Spans = Array  # (n, 2): start and end times, in order

STRIDE = 0.5  # s; averaging over this hides the ripple within a stride
SLOWEST_TRANSPORT = 0.05  # m/s; below this a cost per metre means nothing


def spans_of(time: Array, holds: NDArray[np.bool_]) -> Spans:
    """When a condition held."""
    edges = np.flatnonzero(np.diff(holds, prepend=False, append=False))
    spans: Spans = time[np.minimum(edges, len(time) - 1)].reshape(-1, 2)
    return spans


def within(time: Array, spans: Spans) -> NDArray[np.bool_]:
    """Which times lie in a span, its start included and its end not."""
    # The margin keeps rounding from deciding for a time that lies on an edge.
    inside: NDArray[np.bool_] = np.searchsorted(spans.ravel() - 1e-7, time) % 2 == 1
    return inside


def mean(values: Array) -> float:
    finite = values[np.isfinite(values)]
    return float(finite.mean(dtype=np.float64)) if finite.size else math.nan


def rms(values: Array) -> float:
    return math.sqrt(mean(np.square(values)))


def percentile(values: Array, percent: float) -> float:
    finite = values[np.isfinite(values)]
    return float(np.percentile(finite, percent)) if finite.size else math.nan


def moving_mean(time: Array, values: Array, width: float = STRIDE) -> Array:
    """The mean over the `width` seconds up to each sample; NaN until that much has passed."""
    finite = np.isfinite(values)
    sums = np.concatenate([[0.0], np.cumsum(np.where(finite, values, 0), dtype=np.float64)])
    counts = np.concatenate([[0], np.cumsum(finite)])
    first = np.searchsorted(time, time - width + 1e-6)  # the margin absorbs rounding in `time`
    with np.errstate(invalid="ignore"):
        means = (sums[1:] - sums[first]) / (counts[1:] - counts[first])
    return np.where(first > 0, means, np.nan)


def command_smoothness(commands: Array) -> float:
    """Summed squared change of (vx, wz) between successive commands, given as (n, 3).

    It grows with the length of the walk, so compare only walks of one length.
    """
    if len(commands) < 2:
        return math.nan
    return float(np.square(np.diff(commands[:, [0, 2]], axis=0)).sum())


def cost_of_transport(power: float, speed: float, mass: float) -> float:
    """Mean power over weight times mean speed."""
    return (
        power / (mass * GRAVITY * speed) if speed >= SLOWEST_TRANSPORT and power > 0 else math.nan
    )
