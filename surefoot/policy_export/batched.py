"""One policy on many robots at once, each with its own history and recurrent state.

Most exports are traced with a batch of one. Their graphs usually serve a larger batch once its
size is left free, which is several times faster than one robot at a time. A freed graph is used
only if it gives the same outputs as the original.
"""

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np
import onnx
from onnx import numpy_helper

from surefoot.arrays import Array, Rows
from surefoot.policy_export.inference import Session, Tensor, open_session
from surefoot.policy_export.observation import Observer
from surefoot.policy_export.policy import Actor, Policy

Tensors = dict[str, Tensor]  # by the model's names, with a flat row for each robot
Shapes = dict[str, tuple[int, ...]]  # for one robot
_TRIAL_ROBOTS = 7  # unlike any size in a network
_TOLERANCE = 1e-3  # float32 kernels for one row and for many differ by about 1e-6


class BatchedPolicy(Actor):
    """A policy whose senses and outputs have a row for each robot."""

    def __init__(self, policy: Policy, robots: int, also: Sequence[str] = ()) -> None:
        self.network = BatchedNetwork(policy, robots, also)
        super().__init__(policy.description, Observer(policy.description, robots), self.network)


class BatchedNetwork:
    """The `Network` of a batch. It runs `together`, or else one robot at a time."""

    def __init__(self, policy: Policy, robots: int, also: Sequence[str] = ()) -> None:
        """After each `act`, `outputs` has the model's outputs of the names in `also`."""
        single = policy.inference
        self._states, self._action = (
            single.states,
            single.action_name(policy.description.action_output),
        )
        shapes = {name: tensor.shape for name, tensor in single.inputs.items()}
        self._inputs = {
            name: np.zeros((robots, tensor.size), np.float32)
            for name, tensor in single.inputs.items()
        }
        self._observed = list(self._inputs.values())[len(self._states) :]
        self._edges = np.cumsum([part.shape[1] for part in self._observed])[:-1]
        outputs: dict[str, str | None] = dict.fromkeys([self._action, *also])
        outputs |= {each.output: each.input for each in self._states}
        self._run: Callable[[Tensors], Tensors]
        self._run = functools.partial(_row_by_row, policy.session, shapes, list(outputs))
        random = np.random.default_rng(0)
        trial = {
            name: random.normal(0, 0.5, (_TRIAL_ROBOTS, rows.shape[1])).astype(np.float32)
            for name, rows in self._inputs.items()
        }
        for state in self._states:  # one robot has only just begun
            trial[state.input][0] = state.initial
        expected, self.together = self._run(trial), False
        # torch's recurrent layers keep their state as (layers, batch, size).
        for state_axis, reshaped in itertools.product((0, -2), (False, True)):
            axes = dict.fromkeys(shapes, 0) | {each.input: state_axis for each in self._states}
            session = functools.cache(functools.partial(_freed, policy.model, reshaped))
            run = functools.partial(_at_once, session, shapes, axes, outputs)
            if _agrees(run, trial, expected):
                self._run, self.together = run, True
                break
        self.reset()

    def act(self, observation: Array) -> Array:
        for part, values in zip(self._observed, np.split(observation, self._edges, 1), strict=True):
            part[...] = values
        self.outputs = outputs = self._run(self._inputs)
        for state in self._states:
            self._inputs[state.input][...] = outputs[state.output]
        return outputs[self._action].astype(float)

    def reset(self, rows: Rows | None = None) -> None:
        for state in self._states:
            self._inputs[state.input][... if rows is None else rows] = state.initial


def _row_by_row(session: Session, shapes: Shapes, outputs: list[str], inputs: Tensors) -> Tensors:
    rows = zip(*(each.reshape(-1, *shapes[name]) for name, each in inputs.items()), strict=True)
    results = [session.run(outputs, dict(zip(inputs, row, strict=True))) for row in rows]
    return {
        name: np.reshape(values, (len(results), -1))
        for name, values in zip(outputs, zip(*results, strict=True), strict=True)
    }


def _at_once(
    session: Callable[[], Session],
    shapes: Shapes,
    axes: dict[str, int],
    outputs: dict[str, str | None],
    inputs: Tensors,
) -> Tensors:
    """`axes` is where each input has its batch. `outputs` names the input that each one feeds."""
    robots = len(next(iter(inputs.values())))
    feed = {
        name: rows.reshape(robots, *shapes[name]).swapaxes(0, axes[name] + (axes[name] >= 0))[0]
        for name, rows in inputs.items()
    }
    results = session().run(list(outputs), feed)
    return {
        name: (values.swapaxes(0, axes[fed]) if fed else values).reshape(robots, -1)
        for (name, fed), values in zip(outputs.items(), results, strict=True)
    }


def _agrees(run: Callable[[Tensors], Tensors], trial: Tensors, expected: Tensors) -> bool:
    try:
        found = run(trial)
    except Exception:  # ONNX Runtime's exceptions share no narrower base
        return False
    return all(
        found[name].shape == values.shape
        and np.allclose(found[name], values, _TOLERANCE, _TOLERANCE)
        for name, values in expected.items()
    )


@functools.lru_cache(maxsize=8)
def _freed(model: bytes, reshaped: bool) -> Session:
    """With no sizes stated. If `reshaped`, a Reshape to a leading 1 keeps that axis as it is."""
    freed = onnx.load_from_string(model)
    graph = freed.graph
    del graph.value_info[:]
    for port in *graph.input, *graph.output:
        for size in port.type.tensor_type.shape.dim:
            size.Clear()
    constants = {each.name: each for each in graph.initializer}
    constants |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    for node in graph.node if reshaped else ():
        if node.op_type == "Reshape" and (constant := constants.get(node.input[1])):
            first, *rest = numpy_helper.to_array(constant)
            if first == 1:
                node.input[1] = f"{node.output[0]}.shape"
                shape = np.array([0 if -1 in rest else -1, *rest], np.int64)
                graph.initializer.append(numpy_helper.from_array(shape, node.input[1]))
                del node.attribute[:]  # `allowzero`
    return open_session(freed.SerializeToString())
