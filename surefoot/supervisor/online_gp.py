"""The paper's bounded online Gaussian process (Eq. 23 to 25), by default as in its Table 3."""

import math

import numpy as np
from scipy.linalg.blas import dtrsm, dtrsv
from scipy.linalg.lapack import dpotrf

from surefoot.arrays import Array

FEWEST_SAMPLES = 12
REFIT_INTERVAL = 5  # samples
STRIP = 50  # rows of the kernel computed at a time
CONSTANT_INPUT = 1e-6  # an input that deviates less than this is left unscaled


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
        self._inputs, self._length_scale, self._noise = inputs, length_scale, noise
        self._samples = np.zeros((window, inputs + outputs))
        self._kernel = np.zeros(window**2)  # reused: the allocator would map it anew each fit
        self.reset()

    def reset(self) -> None:
        self._added = 0

    @property
    def ready(self) -> bool:
        return self._added >= FEWEST_SAMPLES

    def add(self, point: Array, output: Array) -> None:
        row = self._samples[self._added % len(self._samples)]
        row[: self._inputs], row[self._inputs :] = point, output
        self._added += 1
        if self.ready and (self._added - FEWEST_SAMPLES) % REFIT_INTERVAL == 0:
            self._fit()

    def predict(self, point: Array) -> tuple[Array, Array]:
        """Posterior mean and standard deviation, in the outputs' own units. Needs `ready`."""
        query = (point - self._input_mean) * self._input_scale
        exponent = self._points.dot(query)
        exponent -= self._half_squares
        exponent -= 0.5 * query.dot(query)
        # With K = L L', both the mean and the variance need only L^-1 k.
        whitened = dtrsv(self._cholesky, np.exp(exponent), lower=True)
        variance = max(1.0 - whitened.dot(whitened), 0.0)
        mean = self.output_mean + self._whitened_outputs.dot(whitened)
        return mean, self._output_deviation * math.sqrt(variance)

    def _fit(self) -> None:
        samples, split = self._samples[: self._added], self._inputs
        count = len(samples)
        weights = np.full(count, 1.0 / count)
        mean = weights.dot(samples)
        centred = samples - mean
        deviation = np.sqrt(weights.dot(centred * centred))
        self._input_mean, self.output_mean = mean[:split], mean[split:]
        self._output_deviation = deviation[split:]
        varies = deviation[:split] > CONSTANT_INPUT
        self._input_scale = 1.0 / (self._length_scale * np.where(varies, deviation[:split], 1.0))
        self._points = centred[:, :split] * self._input_scale
        self._half_squares = 0.5 * np.einsum("ij,ij->i", self._points, self._points)

        # One product gives every -|a - b|^2 / 2, as a.b - |a|^2 / 2 - |b|^2 / 2.
        points, ones, halves = (
            self._points.T[varies],
            np.ones((1, count)),
            -self._half_squares[None],
        )
        left = np.concatenate([points, halves, ones]).T
        right = np.concatenate([points, ones, halves])
        kernel = self._kernel[: count * count].reshape(count, count)
        for first in range(0, count, STRIP):  # the factorisation reads one triangle only
            rows = slice(first, first + STRIP)
            kernel[rows, first:] = np.exp(left[rows].dot(right[:, first:]))
        kernel.ravel()[:: count + 1] = 1.0 + self._noise
        self._cholesky, _ = dpotrf(kernel.T, lower=True, clean=False, overwrite_a=True)
        self._whitened_outputs = dtrsm(
            1.0, self._cholesky, centred[:, split:].T, side=1, lower=True, trans_a=True
        )
