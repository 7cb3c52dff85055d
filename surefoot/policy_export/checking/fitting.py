"""How recorded values relate to expected ones: by an order, a scale, an offset or a clip."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from surefoot.arrays import Array
from surefoot.policy_export.checking.comparison import ABSOLUTE, MIN_SAMPLES, standardised
from surefoot.policy_export.checking.rollout import Mask

_DOUBT = 4.0  # standard errors within which a rounder number is preferred
_CLEARLY = 0.3  # the gain in likeness, for each column moved, that another order must bring
_FLOAT32 = 2e-5  # relative error that a recording's arithmetic may leave


class Line(NamedTuple):
    """y = scale * (x - offset), with one value or one for each column."""

    scale: tuple[float, ...]
    offset: tuple[float, ...]


def likeness(recorded: Array, expected: Array) -> Array:
    """-log(1 - correlation^2), from 0 to 14, of each recorded column with each expected one."""
    squared = (standardised(recorded).T @ standardised(expected)) ** 2
    result: Array = -np.log(1 + 1e-6 - squared)
    return result


def best_match(alike: Array) -> NDArray[np.intp]:
    """The expected column that each recorded one is. A tie leaves a column where it is."""
    matched: NDArray[np.intp]
    _, matched = linear_sum_assignment(alike + 1e-3 * np.eye(len(alike)), maximize=True)
    return matched


def other_order(recorded: Array, expected: Array) -> list[int] | None:
    """`best_match`, if it is clearly better than the order as it stands."""
    alike = likeness(recorded, expected)
    order = best_match(alike)
    moved = np.flatnonzero(order != np.arange(len(order)))
    gain = alike[moved, order[moved]] - alike[moved, moved]
    return order.tolist() if gain.size and gain.mean() > _CLEARLY else None


def saturation(values: Array) -> tuple[float, float] | None:
    """The range to which they were clipped, if several share an extreme. One end sets both."""
    ends = [end for end in (values.min(), values.max()) if end and (values == end).sum() > 1]
    if not ends or not np.ptp(values):
        return None
    low, high = ends if len(ends) == 2 else (-abs(ends[0]), abs(ends[0]))
    return rounded(low, 0.0), rounded(high, 0.0)


def lines(x: Array, y: Array, given: Line) -> Iterator[Line]:
    """`given`, and then least-squares fits that change ever more of it."""
    yield given
    free = (y > y.min()) & (y < y.max()) if saturation(y) else np.ones(y.shape, bool)
    free |= free.sum(axis=0) < MIN_SAMPLES
    count = free.sum(axis=0)
    for scale in _scales(x - given.offset, y, free, given.scale):
        yield Line(scale, given.offset)
    centred = (each - (each * free).sum(axis=0) / count for each in (x, y))
    for scale in given.scale, *_scales(next(centred), next(centred), free, given.scale):
        if all(scale):
            gaps = np.where(free, x - y / scale, np.nan)
            error = _DOUBT * np.nanstd(gaps, axis=0) / np.sqrt(count) + ABSOLUTE / 10
            yield Line(scale, _tidy(np.nanmean(gaps, axis=0), error))


def _scales(x: Array, y: Array, free: Mask, given: tuple[float, ...]) -> list[tuple[float, ...]]:
    """One factor on the given scales, and a scale for each column. A still one keeps its own."""
    x, y, scales = x * free, y * free, np.resize(given, x.shape[1])
    factor, doubt = _slopes((x * scales).reshape(-1, 1), y.reshape(-1, 1))
    each, doubts = _slopes(x, y)
    still = np.abs(x).max(axis=0) < ABSOLUTE
    return [
        _tidy(factor * scales, doubt * np.abs(scales)),
        _tidy(np.where(still, scales, each), doubts * ~still),
    ]


def _slopes(x: Array, y: Array) -> tuple[Array, Array]:
    power = np.sum(x**2, axis=0) + 1e-12
    slope = np.sum(x * y, axis=0) / power
    return slope, _DOUBT * (y - slope * x).std(axis=0) / np.sqrt(power)


def _tidy(values: Array, errors: Array) -> tuple[float, ...]:
    tidy = tuple(map(rounded, values, errors))
    return tidy if len(set(tidy)) > 1 else tidy[:1]


def rounded(value: float, error: float) -> float:
    """The number with the fewest decimals within `error` of it."""
    error += _FLOAT32 * abs(value)
    near = (round(float(value), decimals) for decimals in range(7))
    return next((each for each in near if abs(each - value) <= error), round(float(value), 7)) + 0.0
