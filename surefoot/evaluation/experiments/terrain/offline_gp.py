"""Independent GPs with a length scale for each input, fitted once (section 4.4)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from surefoot.arrays import Array

# Each step of the likelihood's search costs n^3, so the 24 hyperparameters are chosen on this many
# samples. The posterior then uses all of them.
TUNING_SAMPLES = 300
# In deviations of the input. With less, so few samples let 22 scales fit the noise.
SHORTEST_SCALE = 10.0


class Posterior(NamedTuple):
    """One output's mean (Eq. 62), in its own units: offset + weights . exp(-|z - z_i|^2 / 2)."""

    length_scales: Array  # in each input's own unit
    weights: Array
    offset: float


def log_likelihood(logs: Array, inputs: Array, output: Array) -> tuple[float, Array]:
    """log p = -y' K^-1 y / 2 - log|K| / 2, less a constant, and its gradient in `logs`.

    K = s exp(-|(z - z') / l|^2 / 2) + n I (Eq. 61), and `logs` is log (s, l..., n).
    d log p = trace((a a' - K^-1) dK) / 2, with a = K^-1 y.
    """
    scaled, signal, factor = _factorised(np.exp(logs), inputs)
    weights = cho_solve(factor, output)
    spread = np.outer(weights, weights) - cho_solve(factor, np.eye(len(output)))
    weighted = spread * signal
    by_scale = weighted.sum(axis=1) @ scaled**2 - np.vecdot(scaled.T, scaled.T @ weighted)
    by_noise = np.exp(logs[-1]) * np.trace(spread) / 2
    value = -output @ weights / 2 - np.log(np.diag(factor[0])).sum()
    return float(value), np.array([weighted.sum() / 2, *by_scale, by_noise])


def _factorised(settings: Array, inputs: Array) -> tuple[Array, Array, Any]:
    """The inputs over their length scales, K without its noise, and K's Cholesky factor."""
    scaled = inputs / settings[1:-1]
    signal = settings[0] * np.exp(-0.5 * cdist(scaled, scaled, "sqeuclidean"))
    return scaled, signal, cho_factor(signal + settings[-1] * np.eye(len(inputs)), lower=True)


def _likeliest(inputs: Array, output: Array) -> Array:
    """s, l... and n, for standardised samples. An input that does not matter gets the longest l."""
    scales = [(2 * SHORTEST_SCALE, SHORTEST_SCALE, 1e4)] * inputs.shape[1]
    ranges = np.log([(1.0, 1e-2, 1e3), *scales, (0.1, 1e-6, 10.0)])  # first guess, least and most

    def cost(logs: Array) -> tuple[float, Array]:
        value, gradient = log_likelihood(logs, inputs, output)
        return -value, -gradient

    found = minimize(cost, ranges[:, 0], method="L-BFGS-B", jac=True, bounds=ranges[:, 1:])
    settings: Array = np.exp(found.x)
    return settings


def fit_posterior(inputs: Array, output: Array) -> Posterior:
    scales, offset, scale = inputs.std(axis=0), float(output.mean()), output.std()
    inputs, output = (inputs - inputs.mean(axis=0)) / scales, (output - offset) / scale
    settings = _likeliest(inputs[:TUNING_SAMPLES], output[:TUNING_SAMPLES])
    weights = cho_solve(_factorised(settings, inputs)[2], output)
    return Posterior(scales * settings[1:-1], scale * settings[0] * weights, offset)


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
