"""Independent GPs with a length scale for each input, fitted once (section 4.4)."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from surefoot.arrays import Array

# The likelihood's gradient takes n^2 numbers for each of 24 hyperparameters at every step, so they
# are chosen on this many samples. The posterior then uses all of them.
TUNING_SAMPLES = 300
# In deviations of the input. With less, so few samples let 22 scales fit the noise.
SHORTEST_SCALE = 10.0


class Posterior(NamedTuple):
    """One output's mean (Eq. 62), in its own units: offset + weights . exp(-|z - z_i|^2 / 2)."""

    length_scales: Array  # in each input's own unit
    weights: Array
    offset: float


def fit_regressor(inputs: Array, output: Array) -> GaussianProcessRegressor:
    """Eq. 61's kernel by maximum likelihood. Both arguments must be standardised."""
    # An input that does not matter ends at the longest scale, which scikit-learn warns about.
    shape = RBF(np.full(inputs.shape[1], 2 * SHORTEST_SCALE), (SHORTEST_SCALE, 1e4))
    kernel = ConstantKernel(1.0, (1e-2, 1e3)) * shape + WhiteKernel(0.1, (1e-6, 10.0))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        tuned = GaussianProcessRegressor(kernel).fit(
            inputs[:TUNING_SAMPLES], output[:TUNING_SAMPLES]
        )
    return GaussianProcessRegressor(tuned.kernel_, optimizer=None).fit(inputs, output)


def fit_posterior(inputs: Array, output: Array) -> Posterior:
    scales, offset, scale = inputs.std(axis=0), float(output.mean()), output.std()
    regressor = fit_regressor((inputs - inputs.mean(axis=0)) / scales, (output - offset) / scale)
    signal = regressor.kernel_.k1
    weights = scale * signal.k1.constant_value * regressor.alpha_
    return Posterior(scales * signal.k2.length_scale, weights, offset)


class OfflineGp:
    """The means of several posteriors over the same inputs, in one product."""

    def __init__(self, inputs: Array, posteriors: Sequence[Posterior]) -> None:
        scales, self._weights, self._offsets = map(np.array, zip(*posteriors, strict=True))
        self._inputs, self._precisions = np.ascontiguousarray(inputs.T), scales**-2.0
        self._half_squares = 0.5 * self._precisions @ self._inputs**2

    def predict(self, point: Array) -> Array:
        scaled = self._precisions * point
        exponent = scaled @ self._inputs
        exponent -= self._half_squares
        exponent -= 0.5 * (scaled @ point)[:, None]
        mean: Array = self._offsets + np.vecdot(self._weights, np.exp(exponent, out=exponent))
        return mean
