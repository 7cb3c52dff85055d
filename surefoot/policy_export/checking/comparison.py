"""Whether recorded values are the expected ones, apart from rounding and a trainer's noise.

Noise has no mean, and follows neither the signal, nor the signal's change, nor itself. A wrong
factor, offset, element or lag leaves an error that does one of these.
"""

from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.policy_export.checking.rollout import Counts, Mask

# Exporters round to three decimals, or to three significant figures.
ABSOLUTE, RELATIVE = 0.002, 0.005
SIGMAS = 5.5  # noise goes past it once in 25 million tests, and a check makes a few thousand
OUTLIER = 8.0  # deviations. A missing clip changes few ticks, but by more than noise can.
MAX_BIAS = 0.06  # in SI units: trainers give each robot's sensors an offset of their own
DETECTABLE = 0.5  # an element counts as tested if an error of this share of it would show
MIN_SAMPLES = 10
_STEADY = 0.5  # in SI units. A mean of this size, such as gravity's, tests an element by itself.


class Series(NamedTuple):
    """What Surefoot expects of some recorded values."""

    values: Array  # (ticks, robots, columns)
    valid: Mask  # (ticks, robots): where the recording holds all that they depend on
    unit: Array | float = 1.0  # each column's scale: what one SI unit becomes
    biased: bool = False  # whether they come from a sensor, which may have an offset


class Comparison(NamedTuple):
    """How a recording matches a `Series`."""

    samples: int
    tested: Mask  # for each column
    noise: float = 0.0  # the largest RMS error that is put down to noise, in SI units
    first: tuple[int, int, int] | None = None  # tick, robot and column of the first difference

    @property
    def agrees(self) -> bool:
        return self.first is None


def compare(expected: Series, recorded: Array, elapsed: Counts) -> Comparison:
    valid, nothing = expected.valid, np.zeros(recorded.shape[-1], bool)
    if (count := int(valid.sum())) < MIN_SAMPLES:
        return Comparison(count, nothing)
    unit = np.abs(expected.unit) + np.full(len(nothing), 1e-6)
    # Robot by robot, so that each stretch of successive ticks is a run of rows.
    x, y = (each.swapaxes(0, 1)[valid.T] / unit for each in (expected.values, recorded))
    follows = np.diff(elapsed.T[valid.T], prepend=-2) == 1
    error, tolerance = y - x, ABSOLUTE + RELATIVE * np.abs(x)
    inexact = (beyond := np.abs(error) > tolerance).any(axis=0)

    signal = np.sqrt(np.mean(x**2, axis=0))
    if expected.biased:
        steady = np.abs(x.mean(axis=0))
        signal = (x - _stretch_means(x, follows)).std(axis=0) + steady * (steady > _STEADY)
    tested = DETECTABLE * signal > ABSOLUTE + SIGMAS * error.std(axis=0) / np.sqrt(count)
    if not inexact.any():
        return Comparison(count, tested)
    robots = int(valid.any(axis=0).sum()) if expected.biased else 0
    differs = inexact & _systematic(error, x, follows, tolerance, robots)
    if not differs.any():
        return Comparison(count, tested, float(np.sqrt(np.mean(error**2, axis=0)).max()))
    size = np.zeros(recorded.swapaxes(0, 1).shape)
    size[valid.T] = np.abs(error) * beyond * differs
    tick = int(size.any(axis=(0, 2)).argmax())
    robot, column = divmod(int(size[:, tick].argmax()), len(differs))
    return Comparison(count, tested, first=(tick, robot, column))


def _systematic(error: Array, x: Array, follows: Mask, tolerance: Array, robots: int) -> Mask:
    """The columns whose error is more than noise. `robots` is 0 unless each may have a bias."""
    count, mean, slack = len(error), error.mean(axis=0), tolerance.mean(axis=0)
    error, x = error - mean, x - x.mean(axis=0)
    doubt, chance = np.zeros(len(mean)), SIGMAS / np.sqrt(count)
    if robots:
        bias = np.clip(_stretch_means(error, follows), -MAX_BIAS, MAX_BIAS)
        error, x = error - bias, x - _stretch_means(x, follows)
        doubt = bias.var(axis=0) / robots
        chance += 1 - follows.mean()  # taking out a stretch's mean itself correlates its ticks
    spread = error.std(axis=0)
    systematic: Mask = np.abs(mean) > slack + SIGMAS * np.sqrt(spread**2 / count + doubt)
    later, link = error[1:][follows[1:]], follows[1:]
    for one, other in (error, x), (later, np.diff(x, axis=0)[link]), (later, error[:-1][link]):
        share = np.abs(correlation(one, other))
        systematic |= (share > chance) & (share * spread > slack)
    typical = 1.48 * np.median(np.abs(error), axis=0)  # a deviation that outliers cannot inflate
    limit = tolerance + slack + OUTLIER * np.maximum(typical, np.median(typical))
    systematic |= (np.abs(error) > limit).any(axis=0)
    return systematic


def _stretch_means(values: Array, follows: Mask) -> Array:
    starts = np.flatnonzero(~follows)
    lengths = np.diff(starts, append=len(values))
    return np.repeat(np.add.reduceat(values, starts) / lengths[:, None], lengths, axis=0)


def standardised(values: Array) -> Array:
    """Columns of length 1 about their mean. A constant one becomes zeros."""
    centred = values - values.sum(axis=0) / max(len(values), 1)
    result: Array = centred / (np.linalg.norm(centred, axis=0) + 1e-6)
    return result


def correlation(one: Array, other: Array) -> Array:
    """Of each column with its counterpart."""
    result: Array = np.einsum("ij,ij->j", standardised(one), standardised(other))
    return result
