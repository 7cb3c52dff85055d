"""The array type, and the arithmetic on it, that every package shares."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Rows = NDArray[np.int64]  # indices of robots in a batch


def clip(values: Array, low: Array | float, high: Array | float) -> Array:
    """np.clip in a third of the time, on short vectors. A NaN stays one, for the guard to see."""
    clipped: Array = np.minimum(np.maximum(values, low), high)
    return clipped
