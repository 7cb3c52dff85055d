"""Edits that make a trainer's ONNX graph one that a robot can run, and a log can replay."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from surefoot.errors import InputError
from surefoot.policy_export.inference import Sizes, open_session, state_pairs

ENCODER_INPUT = "encoder"  # the `input` of terms that go to the encoder alone
SAMPLED = "The model draws Gaussian samples, as of a latent in training. Their mean is used."
_OTHER_DRAWS = ("RandomUniform", "RandomUniformLike", "Bernoulli", "Multinomial")


class Converted(NamedTuple):
    """An ONNX model, and whatever the user should know of how it was made."""

    model: bytes
    notes: tuple[str, ...] = ()


def made_runnable(data: bytes) -> Converted:
    """With float32 inputs and outputs, and with no random numbers. Otherwise the same bytes."""
    model = onnx.load_from_string(data)
    sampled, cast = _use_means(model.graph), _cast_ports(model.graph)
    return Converted(model.SerializeToString() if sampled or cast else data, (SAMPLED,) * sampled)


def _graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _graphs(attribute.g)


def _use_means(top: onnx.GraphProto) -> bool:
    found = False
    for graph in _graphs(top):
        for index in reversed(range(len(graph.node))):
            node = graph.node[index]
            if node.op_type in _OTHER_DRAWS:
                raise InputError(
                    f"the model draws random numbers ({node.op_type}), so no run could be "
                    "replayed. Export its deterministic form, as the trainer uses it to play."
                )
            if node.op_type not in ("RandomNormal", "RandomNormalLike"):
                continue
            given = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            kind = helper.tensor_dtype_to_np_dtype(given.get("dtype", TensorProto.FLOAT))
            mean = numpy_helper.from_array(np.array([given.get("mean", 0.0)], kind))
            shape = [f"{node.output[0]}/shape"]
            if node.input:
                measure = helper.make_node("Shape", node.input, shape)
            else:
                sizes = numpy_helper.from_array(np.array(given["shape"], np.int64))
                measure = helper.make_node("Constant", [], shape, value=sizes)
            node.CopyFrom(helper.make_node("ConstantOfShape", shape, node.output, value=mean))
            graph.node.insert(index, measure)
            found = True
    return found


def _cast_ports(graph: onnx.GraphProto) -> bool:
    """A boolean input, such as a flag for the first tick, is then true unless it is fed 0."""
    weights, found = {tensor.name for tensor in graph.initializer}, False
    inputs = [port for port in graph.input if port.name not in weights]
    for port in (*inputs, *graph.output):
        kind, inner = port.type.tensor_type.elem_type, f"{port.name}/uncast"
        if kind in (TensorProto.FLOAT, TensorProto.UNDEFINED):
            continue
        rename(graph, port.name, inner)
        if port in inputs:
            graph.node.insert(0, helper.make_node("Cast", [port.name], [inner], to=kind))
        else:
            graph.node.append(helper.make_node("Cast", [inner], [port.name], to=TensorProto.FLOAT))
        port.type.tensor_type.elem_type, found = TensorProto.FLOAT, True
    return found


def rename(top: onnx.GraphProto, old: str, new: str) -> None:
    """In the nodes, and not in the ports."""
    for graph in _graphs(top):
        for names in (each for node in graph.node for each in (node.input, node.output)):
            names[:] = [new if name == old else name for name in names]
    for info in top.value_info:
        info.name = new if info.name == old else info.name


def ends_of(data: bytes) -> tuple[list[str], list[str]]:
    """The names of a model's inputs and outputs, less its recurrent state."""
    session = open_session(data)
    held = {name for state in state_pairs(session) for name in (state.input, state.output)}
    inputs, outputs = (
        [port.name for port in ports if port.name not in held]
        for ports in (session.get_inputs(), session.get_outputs())
    )
    return inputs, outputs


def chained(encoder: bytes, body: bytes, sizes: Sizes, latent_first: bool) -> bytes:
    """One model for body([observation, encoder(observation)]), given the sizes of its inputs.

    If `sizes` has ENCODER_INPUT, the encoder is fed that in place of the body's observation.
    """
    (feed, *spare), (latent, *others) = ends_of(encoder)
    taken, *rest = ends_of(body)[0]
    if spare or others or rest:
        raise InputError("encoder: each part needs one input, and the encoder one output.")
    first = onnx.compose.add_prefix(onnx.load_from_string(encoder), "encoder/")
    model = onnx.load_from_string(body)
    ours, theirs = ({each.domain: each.version for each in m.opset_import} for m in (model, first))
    if not theirs.items() <= ours.items():
        raise InputError("encoder: has other ONNX opsets than the body. Export both the same way.")
    graph, feed, latent = model.graph, f"encoder/{feed}", f"encoder/{latent}"
    own = next((name for name in sizes if name != ENCODER_INPUT), None) or "obs"
    rename(graph, taken, "body/input")
    rename(first.graph, feed, ENCODER_INPUT if ENCODER_INPUT in sizes else own)
    parts = [latent, own] if latent_first else [own, latent]
    join = helper.make_node("Concat", parts, ["body/input"], axis=-1)
    observed = [
        helper.make_tensor_value_info(name or own, TensorProto.FLOAT, [1, size])
        for name, size in sizes.items()
    ]
    kept = [port for port in (*graph.input, *first.graph.input) if port.name not in (taken, feed)]
    model.graph.CopyFrom(
        helper.make_graph(
            [*first.graph.node, join, *graph.node],
            graph.name,
            [*observed, *kept],
            [*graph.output, *(port for port in first.graph.output if port.name != latent)],
            [*first.graph.initializer, *graph.initializer],
        )
    )
    return bytes(model.SerializeToString())
