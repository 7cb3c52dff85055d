"""The training statistics that an observation normaliser leaves in a model's graph."""

from typing import NamedTuple

import numpy as np
import onnx
from onnx.numpy_helper import to_array

from surefoot.arrays import Array
from surefoot.policy_export.policy import Policy


class Normaliser(NamedTuple):
    """Both line up with `PolicyOutput.observation` and `Policy.observer.slots`."""

    mean: Array
    deviation: Array  # as the graph divides by it, with the trainer's epsilon

    def scores(self, observation: Array) -> Array:
        """How many deviations each value lies from its mean in training."""
        return (observation - self.mean) / self.deviation


def read_normaliser(policy: Policy) -> Normaliser | None:
    """None unless every observation input goes straight into `(x - mean) / deviation`."""
    graph = onnx.load_from_string(policy.model).graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    makers = {name: node for node in graph.node for name in node.output}

    def value(name: str) -> Array | None:
        if name in constants:
            return to_array(constants[name]).astype(np.float64)
        node = makers.get(name)
        if node and node.op_type == "Constant" and node.attribute[0].name == "value":
            return to_array(node.attribute[0].t).astype(np.float64)
        if node and node.op_type in ("Add", "Identity"):  # an epsilon that was not folded in
            terms = [value(each) for each in node.input]
            known = [term for term in terms if term is not None]
            return np.asarray(sum(known)) if len(known) == len(terms) else None
        return None

    def applied(operation: str, name: str) -> tuple[str, Array | None]:
        for node in graph.node:
            if node.op_type == operation and node.input[0] == name:
                return node.output[0], value(node.input[1])
        return "", None

    means, deviations = [], []
    fed_back = [state.input for state in policy.inference.states]
    for name, tensor in policy.inference.inputs.items():
        if name not in fed_back:
            centred, mean = applied("Sub", name)
            deviation = applied("Div", centred)[1]
            if mean is None or deviation is None or not deviation.all():
                return None
            zeros = np.zeros(tensor.shape)
            means.append((zeros + mean).ravel())
            deviations.append((zeros + deviation).ravel())
    normaliser = Normaliser(np.concatenate(means), np.concatenate(deviations))
    return normaliser if normaliser.mean.size == policy.observation_size else None
