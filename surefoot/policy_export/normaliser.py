"""The training statistics that an observation normaliser leaves in a model's graph."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx
from onnx.numpy_helper import to_array

from surefoot.arrays import Array
from surefoot.policy_export.policy import Policy

# What exporters leave unfolded in a deviation, such as sqrt(variance + epsilon).
_FOLDED: dict[str, Callable[..., Array]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Pow": np.power,
    "Sqrt": np.sqrt,
    "Neg": np.negative,
    "Reciprocal": np.reciprocal,
    "Identity": np.asarray,
    "Cast": np.asarray,
}
_UNCHANGING = ("Identity", "Cast", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Clip")


class Normaliser(NamedTuple):
    """A model's first step, (x - mean) / deviation. Both line up with `Policy.observer.slots`."""

    mean: Array
    deviation: Array  # with the trainer's epsilon

    def scores(self, observation: Array) -> Array:
        """How many deviations each value lies from its mean in training."""
        return (observation - self.mean) / self.deviation


def read_normaliser(policy: Policy) -> Normaliser | None:
    """None unless every observation input is first both shifted and scaled, in whatever form."""
    graph, means, deviations = _Graph(onnx.load_from_string(policy.model).graph), [], []
    fed_back = [state.input for state in policy.inference.states]
    for name, tensor in policy.inference.inputs.items():
        if name not in fed_back:
            with np.errstate(all="ignore"):
                gain, shift = graph.affine_map(name, tensor.size)
            if gain is None or shift is None or not (np.isfinite(gain + shift) & (gain > 0)).all():
                return None
            means.append(np.resize(-shift / gain, tensor.size))
            deviations.append(np.resize(1 / gain, tensor.size))
    return Normaliser(np.concatenate(means), np.concatenate(deviations))


class _Graph:
    """The constants of an ONNX graph, and what they do to an input."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._nodes = graph.node
        self._weights = {tensor.name: tensor for tensor in graph.initializer}
        self._makers = {name: node for node in graph.node for name in node.output}

    def affine_map(self, name: str, size: int) -> tuple[Array | None, Array | None]:
        """The gain and shift of y = gain * x + shift, as far as the input goes through such steps.

        Either is None if no step has it.
        """
        gain, shift, scaled, shifted = np.ones(1), np.zeros(1), False, False
        while step := next(filter(None, (self._step(n, name, size) for n in self._nodes)), None):
            name, factor, addend = step
            if factor is not None:
                gain, shift, scaled = gain * factor, shift * factor, True
            if addend is not None:
                shift, shifted = shift + addend, True
        return gain if scaled else None, shift if shifted else None

    def _step(
        self, node: onnx.NodeProto, name: str, size: int
    ) -> tuple[str, Array | None, Array | None] | None:
        """Its output, factor and addend, if `node` is such a step on `name`."""
        if name not in node.input:
            return None
        first, kind, output = node.input[0] == name, node.op_type, node.output[0]
        if kind in _UNCHANGING and first:
            return output, None, None
        if kind not in ("Add", "Sub", "Mul", "Div", "BatchNormalization"):
            return None
        found = [self._value(each) for each in node.input if each != name]
        operands = [each.ravel() for each in found if each is not None and size % each.size == 0]
        if not operands or len(operands) < len(found) or not (first or kind in ("Add", "Mul")):
            return None
        operand, *rest = (np.resize(each, size) for each in operands)
        if (
            kind == "BatchNormalization"
        ):  # its own scale and bias were learnt, and are no statistics
            _, mean, variance = rest
            deviation = np.sqrt(variance + 1e-5)
            return output, 1 / deviation, -mean / deviation
        if kind in ("Add", "Sub"):
            return output, None, operand if kind == "Add" else -operand
        return output, operand if kind == "Mul" else 1 / operand, None

    def _value(self, name: str) -> Array | None:
        if name in self._weights:
            return to_array(self._weights[name]).astype(np.float64)
        node = self._makers.get(name)
        if node and node.op_type == "Constant" and node.attribute[0].name == "value":
            return to_array(node.attribute[0].t).astype(np.float64)
        if node and node.op_type in _FOLDED:
            operands = []
            for each in node.input:
                if (operand := self._value(each)) is None:
                    return None
                operands.append(operand)
            return _FOLDED[node.op_type](*operands)
        return None
