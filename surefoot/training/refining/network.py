"""The part of an exported policy that refining trains, and the graph with that part put back.

Most graphs end in dense layers, which are trained as they are. All that comes before them stays
frozen in ONNX Runtime: a normaliser, an encoder, a mixture, a recurrent layer. Any other graph is
frozen whole, and gets a small network beside it that adds a correction to its actions.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from surefoot.arrays import Array
from surefoot.policy_export.action import ActionMap
from surefoot.policy_export.batched import Tensors
from surefoot.policy_export.graph_edits import rename
from surefoot.policy_export.policy import Policy
from surefoot.training.export import GraphBuilder
from surefoot.training.learners import Perceptron

_FEATURES = "surefoot/features"
_FEWEST_LAYERS = 3  # with fewer, a correction has more to learn with
_CORRECTION_LAYERS = 256, 128
_CORRECTION_SCALE = 0.25  # rad for one unit of its output
_LEAST_DEVIATION = 0.05  # of an input to the correction, so that a constant one is not blown up
# With ONNX's defaults for their attributes.
_ACTIVATIONS: dict[str, Callable[..., nn.Module]] = {
    "Elu": lambda alpha=1.0: nn.ELU(alpha),
    "LeakyRelu": lambda alpha=0.01: nn.LeakyReLU(alpha),
    "Relu": nn.ReLU,
    "Tanh": nn.Tanh,
}


class Split(NamedTuple):
    """A policy's graph, divided into what stays frozen and the `tail` that is trained."""

    policy: Policy
    frozen: Policy  # the same, with the tail's input as a further output
    action: str  # the name of that output of both
    tail: list[onnx.NodeProto]  # dense layers with activations between, or none
    radians: Array  # by which the joints move for one unit of each action

    @classmethod
    def of(cls, policy: Policy) -> "Split":
        model, description = onnx.load_from_string(policy.model), policy.description
        action = policy.inference.action_name(description.action_output)
        if tail := _dense_tail(model.graph, action):
            model.graph.node.append(helper.make_node("Identity", tail[0].input[:1], [_FEATURES]))
            features = helper.make_tensor_value_info(_FEATURES, onnx.TensorProto.FLOAT, None)
            model.graph.output.append(features)
        frozen = Policy(model.SerializeToString(), description.changed(action_output=action))
        actions, step = ActionMap(description.changed(target_clip=None)), 1e-3
        moved = actions.targets(actions.rest + step * np.eye(12)) - actions.targets(actions.rest)
        return cls(policy, frozen, action, tail, np.linalg.norm(moved, axis=1).clip(1e-6) / step)

    def __reduce__(self) -> tuple[object, ...]:
        return Split.of, (self.policy,)

    @property
    def outputs(self) -> list[str]:
        """Those of `frozen` that `features` needs."""
        return [_FEATURES] * bool(self.tail)

    def features(self, observation: Array, action: Array, outputs: Tensors) -> Array:
        """The input of the trained part, from one tick of the frozen graph."""
        return outputs[_FEATURES].astype(float) if self.tail else np.hstack([observation, action])


def _attributes(node: onnx.NodeProto) -> dict[str, float]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def _dense_tail(graph: onnx.GraphProto, action: str) -> list[onnx.NodeProto]:
    """The layers that make `action`, back as far as nothing else uses them or their weights."""
    makers = {name: node for node in graph.node for name in node.output}
    uses = Counter(name for node in graph.node for name in node.input)
    uses.update(port.name for port in graph.output)
    weights = {t.name: t for t in graph.initializer if t.data_type == onnx.TensorProto.FLOAT}
    if any(each.HasField("g") for node in graph.node for each in node.attribute):
        return []  # a branch or a loop may use any of them

    def only_for(name: str) -> onnx.NodeProto | None:
        return makers.get(name) if uses[name] == 1 else None

    def is_dense(node: onnx.NodeProto) -> bool:
        plain = {"alpha": 1, "beta": 1, "transA": 0}
        return (
            node.op_type == "Gemm"
            and all(plain.get(key, value) == value for key, value in _attributes(node).items())
            and [len(weights[n].dims) for n in node.input[1:] if n in weights and uses[n] == 1]
            == [2, 1]
        )

    layer = only_for(action)
    tail: list[onnx.NodeProto] = []
    between: list[onnx.NodeProto] = []
    while layer and is_dense(layer):
        tail = [layer, *between, *tail]
        activation = only_for(layer.input[0])
        if not activation or activation.op_type not in _ACTIVATIONS:
            break
        layer, between = only_for(activation.input[0]), [activation]
    return tail if len(tail[::2]) >= _FEWEST_LAYERS else []


class Refinement(Perceptron):
    """The trained part. It gives actions in radians, and at first those of the original.

    Its input is the original's action in radians, how closely to keep to that, and the features.
    While it learns, the loss gains `anchor * closeness * |action - the original's|^2`.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, inputs: int, outputs: int, split: Split) -> None:
        width = inputs - outputs - 1
        super().__init__(width, outputs, _CORRECTION_LAYERS)
        self._split, self.anchor = split, 0.0
        self._radians = torch.tensor(split.radians).float()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))
        self.last.weight.data.zero_()
        if split.tail:
            graph = onnx.load_from_string(split.policy.model).graph
            stored = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
            *hidden, self.last = (_module(node, stored) for node in split.tail)
            self.hidden = nn.Sequential(*hidden)

    def scale_to(self, features: Tensor) -> None:
        """A correction's inputs are to vary by about one."""
        self.mean[:], self.deviation[:] = features.mean(0), features.std(0) + _LEAST_DEVIATION

    def forward(self, inputs: Tensor) -> Tensor:
        original, closeness, features = inputs[:, :12], inputs[:, 12:13], inputs[:, 13:]
        if self._split.tail:
            action = super().forward(features) * self._radians
        else:
            correction = super().forward((features - self.mean) / self.deviation)
            action = original + _CORRECTION_SCALE * correction
        if action.requires_grad:  # rsl_rl takes no further loss, so its gradient is added here
            pull = 2 * self.anchor / len(action) * closeness * (action.detach() - original)
            action.register_hook(lambda gradient: gradient + pull)  # type: ignore[no-untyped-call]
        return action

    def exported(self) -> Policy:
        """The original, with what has been learnt."""
        split = self._split
        model = onnx.load_from_string(split.policy.model)
        (self._write_tail if split.tail else self._add_correction)(model)
        return Policy(model.SerializeToString(), split.policy.description)

    def _write_tail(self, model: onnx.ModelProto) -> None:
        stored = {each.name: each for each in model.graph.initializer}
        for node, layer in zip(self._split.tail, (*self.hidden, self.last), strict=True):
            if isinstance(layer, nn.Linear):
                weight = layer.weight if _attributes(node).get("transB") else layer.weight.T
                for name, values in zip(node.input[1:], (weight, layer.bias), strict=True):
                    stored[name].CopyFrom(numpy_helper.from_array(values.detach().numpy(), name))

    def _add_correction(self, model: onnx.ModelProto) -> None:
        split, graph = self._split, model.graph
        added = GraphBuilder(prefix=f"correction{len(graph.node)}/")
        inference, original = split.policy.inference, f"{added.prefix}original"
        rename(graph, split.action, original)
        observed = list(inference.inputs.items())[len(inference.states) :]
        sizes = {name: tensor.size for name, tensor in observed} | {original: 12}
        rows = [
            added.apply("Reshape", name, added.constant([-1, size], np.int64))
            for name, size in sizes.items()
        ]
        value = added.apply("Concat", *rows, axis=1)
        value = added.apply("Sub", value, added.constant(self.mean.numpy()))
        value = added.apply("Div", value, added.constant(self.deviation.numpy()))
        value = added.perceptron(value, self)
        value = added.apply("Mul", value, added.constant(_CORRECTION_SCALE / split.radians))
        added.apply("Add", original, added.apply("Reshape", value, added.apply("Shape", original)))
        added.nodes[-1].output[0] = split.action
        graph.node.extend(added.nodes)
        graph.initializer.extend(added.constants)
        model.ir_version = max(model.ir_version, 4)  # before it, weights had to be inputs too


def _module(node: onnx.NodeProto, stored: dict[str, Array]) -> nn.Module:
    if node.op_type != "Gemm":
        return _ACTIVATIONS[node.op_type](**_attributes(node))
    weight, bias = (torch.tensor(stored[name]) for name in node.input[1:])
    weight = weight if _attributes(node).get("transB") else weight.T
    layer = nn.Linear(weight.shape[1], weight.shape[0])
    layer.weight.data[:], layer.bias.data[:] = weight, bias
    return layer
