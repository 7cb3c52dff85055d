"""Fewer samples of a long signal. Each that is kept is real, and keeps its own time."""

from typing import NamedTuple, Self

import numpy as np

from surefoot.arrays import Array


class Trace(NamedTuple):
    """Signals on one clock."""

    time: Array  # (n,) s
    values: Array  # (n, lines)

    @classmethod
    def of(cls, time: Array, *columns: Array) -> Self:
        values = columns[0] if len(columns) == 1 else np.column_stack(columns)
        values = values[:, None] if values.ndim == 1 else values
        return cls(np.ascontiguousarray(time), np.ascontiguousarray(values, np.float32))

    @classmethod
    def joined(cls, parts: "list[Trace]") -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def rows(self, index: slice | np.ndarray) -> "Trace":
        return Trace(self.time[index], self.values[index])

    def between(self, start: float, end: float) -> "Trace":
        return self.rows(slice(*np.searchsorted(self.time, [start, np.nextafter(end, np.inf)])))

    def changes(self) -> "Trace":
        """The first and last samples, and each that differs from the one before."""
        kept = np.ones(len(self.time), bool)
        kept[1:-1] = (self.values[1:-1] != self.values[:-2]).any(axis=1)
        return self.rows(kept)


class Extremes:
    """Each line's lowest and highest sample in every block of a trace, which arrives in parts.

    Blocks double in length whenever there are more than `most` of them.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._block = 2  # samples
        self._period = 0.0  # s between samples
        self._parts: list[tuple[Array, Array]] = []

    def add(self, trace: Trace) -> None:
        count = len(trace.time)
        if count > 2 and not self._period:
            self._period = float(np.median(np.diff(trace.time)))
        while sum(values.shape[1] for _, values in self._parts) + 2 * count // self._block > (
            2 * self._most
        ):
            self._block *= 2
            if self._parts:
                times, values = self.lines()
                kept = _extremes(values, 4)
                self._parts = [(_take(times, kept), _take(values, kept))]
        values = np.ascontiguousarray(trace.values.T)
        kept = _extremes(values, self._block)
        self._parts.append((trace.time[kept], _take(values, kept)))

    @property
    def spacing(self) -> float:
        """The longest time between two kept samples, s, unless the trace has a gap."""
        return 2 * self._block * self._period

    def lines(self) -> tuple[Array, Array]:
        """Times and values, both (lines, samples)."""
        times, values = (np.hstack(each) for each in zip(*self._parts, strict=True))
        return times, values


class Stride:
    """Every so-manieth sample of a trace, whose lines so stay simultaneous."""

    def __init__(self, most: int) -> None:
        self._most, self._stride = most, 1
        self._parts: list[Trace] = []

    def add(self, trace: Trace) -> None:
        # A copy, so that the whole trace is not kept alive.
        self._parts.append(trace.rows(np.arange(0, len(trace.time), self._stride)))
        while sum(len(part.time) for part in self._parts) > self._most:
            self._parts = [self.trace().rows(slice(None, None, 2))]
            self._stride *= 2

    def trace(self) -> Trace:
        return Trace.joined(self._parts)


def _take(values: Array, index: np.ndarray) -> Array:
    return np.take_along_axis(values, index, axis=1)


def _extremes(values: Array, block: int) -> np.ndarray:
    """For each row, the indices of each block's two extremes, in order. NaN comes last."""
    lines, count = values.shape
    if block == 2 or not count:
        return np.broadcast_to(np.arange(count), values.shape)
    starts = np.arange(0, count, block)
    padded = np.empty((lines, len(starts) * block), values.dtype)
    blocks = padded.reshape(lines, len(starts), block)
    ends = []
    for worst, choose, best in ((np.inf, np.fmin, np.argmin), (-np.inf, np.fmax, np.argmax)):
        choose(values, worst, out=padded[:, :count])
        padded[:, count:] = worst
        ends.append(best(blocks, axis=2) + starts)
    return np.stack([np.minimum(*ends), np.maximum(*ends)], axis=2).reshape(lines, -1)
