"""The paper's bounded online Gaussian process (Eq. 23 to 25), by default as in its Table 3."""

import math

import numpy as np
from numpy.typing import ArrayLike

from surefoot.arrays import Array
from surefoot.kernels import bind

FEWEST_SAMPLES = 12
REFIT_INTERVAL = 5  # samples
CONSTANT_INPUT = 1e-6  # an input that deviates less than this is left unscaled
_MEAN, _DEVIATION, _SCALE = range(3)  # rows of the statistics, which have a column for each value


class OnlineGp:
    """A Gaussian process over the most recent samples, whose outputs share one RBF kernel.

        mean = k' (K + noise I)^-1 y        variance = 1 - k' (K + noise I)^-1 k

    Inputs and outputs are standardised by the samples held at the last fit, so `length_scale` is in
    standard deviations and `noise` is a variance beside a signal variance of 1.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        length_scale: Array | float = 0.8,
        noise: float = 1e-3,
        window: int = 200,
    ) -> None:
        self._samples = np.zeros((window, inputs + outputs))
        self._new_points, self._new_outputs = self._samples[:, :inputs], self._samples[:, inputs:]
        statistics = np.zeros((3, inputs + outputs))
        self.output_mean = statistics[_MEAN, inputs:]  # a view, which each fit updates
        # With K + noise I = U'U, both the mean and the variance need only U'^-1 k and U'^-1 y.
        points, whitened = np.zeros((inputs, window)), np.zeros((outputs, window))
        self._factor = np.zeros(_row_start(window, window))  # U, as rows that start on the diagonal
        self._query, self._answer = np.zeros(inputs), np.zeros((2, outputs))
        lengths, model = (
            np.ones(inputs) * length_scale,
            (statistics, points, whitened, self._factor),
        )
        self._exponents = bind(_exponents, self._samples, lengths, *model)
        self._factorise = bind(_factorise, whitened, self._factor)
        self._predict = bind(_predict, *model, self._query, np.zeros(window), self._answer)
        self._noise = noise
        self.reset()

    def reset(self) -> None:
        self._added = self._fitted = 0

    @property
    def ready(self) -> bool:
        return self._added >= FEWEST_SAMPLES

    def add(self, point: Array, output: ArrayLike) -> None:
        row = self._added % len(self._samples)
        self._new_points[row], self._new_outputs[row] = point, output
        self._added += 1
        if self.ready and (self._added - FEWEST_SAMPLES) % REFIT_INTERVAL == 0:
            self._fit()

    def predict(self, point: Array) -> tuple[Array, Array]:
        """Posterior mean and standard deviation, in the outputs' own units. Needs `ready`."""
        self._query[...] = point
        self._predict(self._fitted)
        answer = self._answer.copy()
        return answer[0], answer[1]

    def _fit(self) -> None:
        self._fitted = count = min(self._added, len(self._samples))
        self._exponents(count)
        kernel = self._factor[: _row_start(count, count)]
        np.exp(kernel, out=kernel)  # numpy's is vectorised
        self._factorise(count, self._noise)


# At this size LAPACK is little faster than these loops, and it takes 0.1 s to load. Each
# inner one runs along rows, so that it is vectorised.


def _row_start(row: int, count: int) -> int:
    return row * count - row * (row - 1) // 2


def _row(row: int, first_column: int, count: int) -> slice:
    return slice(_row_start(row, count) + first_column - row, _row_start(row + 1, count))


def _exponents(
    samples: Array,
    lengths: Array,
    statistics: Array,
    points: Array,
    outputs: Array,
    factor: Array,
    count: int,
) -> None:
    """Standardises the samples, and fills `factor` with -|a - b|^2 / 2 of each pair of points."""
    for column in range(samples.shape[1]):
        values, is_input = samples[:count, column], column < len(points)
        mean, squares = values.sum() / count, 0.0
        for value in values:
            squares += (value - mean) ** 2
        deviation, scale = math.sqrt(squares / count), 1.0
        if is_input:
            scale /= lengths[column] * (deviation if deviation > CONSTANT_INPUT else 1.0)
        statistics[_MEAN, column], statistics[_DEVIATION, column] = mean, deviation
        statistics[_SCALE, column] = scale
        scaled = points[column] if is_input else outputs[column - len(points)]
        for sample in range(count):
            scaled[sample] = (values[sample] - mean) * scale
    for row in range(count):
        exponents = factor[_row(row, row, count)]
        exponents[:] = 0.0
        for axis in range(len(points)):
            if statistics[_DEVIATION, axis] > 0:
                _add_exponents(exponents, points[axis, row:count], points[axis, row])


def _add_exponents(exponents: Array, values: Array, other: float) -> None:
    for index in range(len(exponents)):
        exponents[index] -= 0.5 * (values[index] - other) ** 2


def _factorise(outputs: Array, factor: Array, count: int, noise: float) -> None:
    """Cholesky's method turns K into U, a row at a time. Then the outputs are whitened."""
    for row in range(count):
        new = factor[_row(row, row, count)]
        new[0] += noise
        for above in range(0, row - 3, 4):  # four at a time spares loads and stores of `new`
            a, b = factor[_row(above, row, count)], factor[_row(above + 1, row, count)]
            c, d = factor[_row(above + 2, row, count)], factor[_row(above + 3, row, count)]
            a0, b0, c0, d0 = a[0], b[0], c[0], d[0]
            for column in range(len(new)):
                new[column] -= (a0 * a[column] + b0 * b[column]) + (c0 * c[column] + d0 * d[column])
        for above in range(row - row % 4, row):
            old = factor[_row(above, row, count)]
            _subtract(new, old[0], old)
        share = 1 / math.sqrt(new[0])
        for column in range(len(new)):
            new[column] *= share
    for output in range(len(outputs)):
        _whiten(outputs[output], factor, count)


def _subtract(values: Array, share: float, other: Array) -> None:
    for index in range(len(other)):
        values[index] -= share * other[index]


def _whiten(values: Array, factor: Array, count: int) -> None:
    """values = U'^-1 values"""
    for row in range(count):
        values[row] /= factor[_row_start(row, count)]
        _subtract(values[row + 1 :], values[row], factor[_row(row, row + 1, count)])


def _predict(
    statistics: Array,
    points: Array,
    outputs: Array,
    factor: Array,
    query: Array,
    scratch: Array,
    answer: Array,
    count: int,
) -> None:
    k = scratch[:count]
    k[:] = 0.0
    for axis in range(len(points)):
        value = (query[axis] - statistics[_MEAN, axis]) * statistics[_SCALE, axis]
        _add_exponents(k, points[axis], value)
    for sample in range(count):
        k[sample] = math.exp(k[sample])
    _whiten(k, factor, count)
    share = math.sqrt(max(1.0 - _dot(k, k), 0.0))
    for output in range(len(outputs)):
        column = len(points) + output
        answer[0, output] = statistics[_MEAN, column] + _dot(k, outputs[output])
        answer[1, output] = statistics[_DEVIATION, column] * share


def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for index in range(len(a)):
        total += a[index] * b[index]
    return total
