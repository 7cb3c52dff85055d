"""Stretches of a run's time."""

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array

Spans = Array  # (n, 2): start and end times, in order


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
