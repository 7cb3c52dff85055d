"""The paper's bounded online Gaussian process (Eq. 23 to 25), by default as in its Table 3."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import blas, lapack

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
        # With K + noise I = LL', both the mean and the variance need only L^-1 k and L^-1 y.
        points, self._whitened = np.zeros((inputs, window)), np.zeros((outputs, window))
        self._factor = np.zeros(window**2)  # K and then L, by columns as long as the samples held
        self._query, self._answer = np.zeros(inputs), np.zeros((2, outputs))
        lengths, whitened = np.ones(inputs) * length_scale, self._whitened
        self._standardise = bind(_standardise, self._samples, lengths, statistics, points, whitened)
        self._exponents = bind(_exponents, points, self._factor)
        model = statistics, points, whitened, self._factor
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
        self._standardise(count)
        self._exponents(count)
        kernel = self._factor[: count**2]
        np.exp(kernel, out=kernel)  # numpy's is vectorised
        kernel[:: count + 1] += self._noise
        # LAPACK itself, in place: scipy.linalg.cholesky checks and copies for longer than it works.
        lower = kernel.reshape(count, count).T
        lower, failed = lapack.dpotrf(lower, lower=True, clean=False, overwrite_a=True)
        outputs = self._whitened[:, :count].T
        outputs[...] = math.nan if failed else blas.dtrsm(1.0, lower, outputs, lower=True)


def _standardise(
    samples: Array, lengths: Array, statistics: Array, points: Array, outputs: Array, count: int
) -> None:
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


def _exponents(points: Array, factor: Array, count: int) -> None:
    """-|a - b|^2 / 2 of each pair of points, in one triangle of a matrix of count by count."""
    factor[: count**2] = 0.0
    for row in range(count):
        exponents = factor[row * count + row : (row + 1) * count]
        for axis in range(len(points)):
            _add_exponents(exponents, points[axis, row:count], points[axis, row])


def _add_exponents(exponents: Array, values: Array, other: float) -> None:
    for index in range(len(exponents)):
        exponents[index] -= 0.5 * (values[index] - other) ** 2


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
    k, first = scratch[:count], len(points)
    k[:] = 0.0
    for axis in range(len(points)):
        value = (query[axis] - statistics[_MEAN, axis]) * statistics[_SCALE, axis]
        _add_exponents(k, points[axis], value)
    for sample in range(count):
        k[sample] = math.exp(k[sample])
    # k = L^-1 k. At 25 Hz the caches are cold, and a call to scipy would cost more than this.
    for column in range(count):
        entries, rest = factor[column * (count + 1) : (column + 1) * count], k[column:]
        rest[0] = solved = rest[0] / entries[0]
        for row in range(1, len(rest)):
            rest[row] -= solved * entries[row]
    share = math.sqrt(max(1.0 - np.dot(k, k), 0.0))
    for output in range(len(outputs)):
        answer[0, output] = statistics[_MEAN, first + output] + np.dot(k, outputs[output, :count])
        answer[1, output] = statistics[_DEVIATION, first + output] * share
