"""Whether a model is a checkpoint from the very start of training."""

import numpy as np
import onnx
from onnx.numpy_helper import to_array

from surefoot.arrays import Array
from surefoot.policy_export.policy import Policy

SPREAD = 0.1  # by which a fresh layer's deviation may differ. Walkers have a layer with thrice it.
REACH = 2.0  # of its bound. Theirs reach 7 and more.
_SMALLEST = 256  # weights in a layer, for its deviation to tell


def looks_untrained(policy: Policy) -> bool:
    """Whether every layer is still as PyTorch draws it: uniform within +-1 / sqrt(inputs)."""
    weights = map(to_array, onnx.load_from_string(policy.model).graph.initializer)
    layers = [each for each in weights if each.ndim == 2 and min(each.shape) > 1]
    layers = [each for each in layers if each.size >= _SMALLEST]
    return bool(layers) and all(map(_is_fresh, layers))


def _is_fresh(layer: Array) -> bool:
    return any(  # exporters store a layer either way round
        abs(layer.std() * np.sqrt(3 * inputs) - 1) < SPREAD
        and np.abs(layer).max() * np.sqrt(inputs) < REACH
        for inputs in layer.shape
    )
