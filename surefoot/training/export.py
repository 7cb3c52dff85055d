"""The student as a self-describing ONNX policy, and such a policy as a teacher again."""

import shlex
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from surefoot.errors import InputError
from surefoot.policy_export.action import ActionMap
from surefoot.policy_export.description import PolicyDescription
from surefoot.policy_export.inference import open_session
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.observation import Observer
from surefoot.policy_export.policy import Policy
from surefoot.training.interface import action_for, mirrors
from surefoot.training.learners import Perceptron
from surefoot.training.mirror import HALF_CYCLE, Mirror
from surefoot.training.student_task import StudentTask

_PRODUCER = "surefoot train"


class GraphBuilder:
    """ONNX nodes and their constants, each with a new name that begins with `prefix`."""

    def __init__(self, prefix: str = "") -> None:
        self.prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, value: object, dtype: type = np.float32) -> str:
        name = f"{self.prefix}constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def apply(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{self.prefix}value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def perceptron(self, value: str, network: Perceptron) -> str:
        for layer in *network.hidden, network.last:
            if isinstance(layer, torch.nn.Linear):
                weights = (self.constant(each.detach().numpy()) for each in layer.parameters())
                value = self.apply("Gemm", value, *weights, transB=1)
            else:
                value = self.apply("Elu", value)
        return value

    def mirrored(self, flipped: str, value: str, mirror: Mirror) -> str:
        moved = self.apply("Gather", value, self.constant(mirror.source, np.int64), axis=1)
        return self.apply(
            "Where", flipped, self.apply("Mul", moved, self.constant(mirror.sign)), value
        )


def to_policy(student: Perceptron, description: PolicyDescription) -> Policy:
    """The mirroring that `StudentTask` did around the network goes into the graph."""
    graph, (of_observation, of_action) = GraphBuilder(), mirrors(description)
    size = len(of_observation.sign)
    clock = graph.apply("Gather", "obs", graph.constant([size - 2, size - 1], np.int64), axis=1)
    side = graph.apply("MatMul", clock, graph.constant(HALF_CYCLE[:, None]))
    flipped = graph.apply("Less", side, graph.constant(0))
    value = graph.perceptron(graph.mirrored(flipped, "obs", of_observation), student)
    graph.mirrored(flipped, value, of_action)
    graph.nodes[-1].output[0] = "actions"
    inputs, outputs = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["robots", width])]
        for name, width in (("obs", size), ("actions", 12))
    )
    model = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "student", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 17)],
        producer_name=_PRODUCER,
    )
    return Policy(model.SerializeToString(), description)


def load_expert(path: Path, student: PolicyDescription) -> Policy:
    policy = load_policy(path)
    if onnx.load_from_string(policy.model).producer_name != _PRODUCER:
        raise InputError(
            f"expert: {path} was not made by `surefoot train`. Name one that was. To train this "
            f"one further, run: surefoot refine --policy {shlex.quote(str(path))} --output FOLDER"
        )
    clocks = [each.observations[-1].params for each in (policy.description, student)]
    if clocks[0] != clocks[1] or (policy.kp != student.kp).any() or (policy.kd != student.kd).any():
        raise InputError(
            f"policy: must match the expert {path}. Set gait_period to {clocks[0]['period']:g}, "
            f"kp to {policy.kp[0]:g} and kd to {policy.kd[0]:g}."
        )
    return policy


def copy_weights(expert: Policy, student: Perceptron, description: PolicyDescription) -> None:
    """The reverse of `to_policy`."""
    graph = onnx.load_from_string(expert.model).graph
    stored = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    layers = [node for node in graph.node if node.op_type == "Gemm"]
    weights = [torch.tensor(stored[name]) for layer in layers for name in layer.input[1:]]
    parameters = [*student.hidden.parameters(), *student.last.parameters()]
    theirs = expert.description
    if [each.shape for each in weights] != [each.shape for each in parameters] or (
        (theirs.action_type, theirs.action_scale)
        != (description.action_type, description.action_scale)
    ):
        raise InputError("policy: differs from the expert's, which cannot be copied. Add `distil`.")
    for parameter, weight in zip(parameters, weights, strict=True):
        parameter.data.copy_(weight)


class Expert:
    """A finished policy that watches the student drive. Call it once before each step."""

    def __init__(self, policy: Policy, task: StudentTask) -> None:
        self._task, self._description = task, policy.description
        self._observer = Observer(policy.description, len(task.seen))
        self._actions, self._session = ActionMap(policy.description), open_session(policy.model)

    def __call__(self) -> torch.Tensor:
        task = self._task
        self._observer.remember(action_for(self._description, task.targets[:, 0]))
        self._observer.reset(task.ended)
        seen = self._observer.step(task.senses).astype(np.float32)
        targets = self._actions.targets(
            self._actions.clipped(self._session.run(None, {"obs": seen})[0])
        )
        return torch.from_numpy(task.mirrored(action_for(task.description, targets))).float()
