"""TorchScript and rsl_rl checkpoints to ONNX, compared with their source tick by tick."""

import io
import pickle
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from surefoot.errors import InputError
from surefoot.policy_export.description import PolicyDescription
from surefoot.policy_export.observation import Observer
from surefoot.policy_export.policy import Policy
from surefoot.policy_export.senses import random_senses
from surefoot.policy_export.torch_actor import ACTIVATIONS, Actor, actor_weights

CHECKED_TICKS = 100
TOLERANCE = 1e-4  # absolute and relative, on the network's outputs
OPSET = 17


def from_checkpoint(data: bytes, description: PolicyDescription, activation: str | None) -> bytes:
    with _converting():
        try:
            checkpoint = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise InputError(
                "holds Python objects besides weights, and loading those could run code. Export "
                "the policy from its trainer, as ONNX."
            ) from None
        actor = Actor(actor_weights(checkpoint), activation)
        model, state = _actor_to_onnx(actor, description), list(actor.initial_state().values())

        def source(observation: Tensor) -> Tensor:
            actions, *state[:] = actor.forward(observation, *state)
            return actions

        return _verified(model, description, source)


def from_torchscript(data: bytes, description: PolicyDescription) -> bytes:
    with _converting():
        script = torch.jit.load(io.BytesIO(data), map_location="cpu").eval()  # type: ignore[no-untyped-call]
        buffers = dict(script.named_buffers())
        if "hidden_state" in buffers:
            # Its state lives in buffers, which an export would freeze: rebuild it around them.
            used = {module.original_name for module in script.modules()}
            names = (name for name, kind in ACTIVATIONS.items() if kind.__name__ in used)
            model = _actor_to_onnx(Actor(script.state_dict(), next(names, None)), description)
            for name in {"hidden_state", "cell_state"} & set(buffers):
                buffers[name].zero_()
        else:
            sizes = Observer(description).inputs
            inputs = {name or "obs": torch.zeros(1, size) for name, size in sizes.items()}
            try:
                count = len(_as_tuple(script(*inputs.values())))
            except RuntimeError as error:
                raise InputError(
                    f"observations: the terms make {list(sizes.values())} values, which the model "
                    f"rejects ({_last_line(error)}). Check the terms and their history lengths."
                ) from None
            outputs = ["actions"] if count == 1 else [f"output_{index}" for index in range(count)]
            model = _to_onnx(script, inputs, outputs)
        return _verified(model, description, script)


@contextmanager
def _converting() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # on a busy machine, a second thread only makes a small LSTM wait
    # torch warns that TorchScript is deprecated, and of batch sizes that are never used here.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        try:
            yield
        except (RuntimeError, KeyError, ValueError, TypeError, AttributeError) as error:
            raise InputError(
                f"cannot be converted ({_last_line(error)}). Export it from its trainer, as ONNX."
            ) from error
        finally:
            torch.set_num_threads(threads)


def _last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2].rstrip(".")


def _as_tuple(outputs: Any) -> tuple[Tensor, ...]:
    return (outputs,) if isinstance(outputs, Tensor) else tuple(outputs)


def _actor_to_onnx(actor: Actor, description: PolicyDescription) -> bytes:
    state = actor.initial_state()
    inputs = {description.observations[0].input or "obs": torch.zeros(1, actor.input_size)}
    inputs |= {f"{name}_in": tensor for name, tensor in state.items()}
    return _to_onnx(actor.eval(), inputs, ["actions", *(f"{name}_out" for name in state)])


def _to_onnx(module: torch.nn.Module, inputs: dict[str, Tensor], outputs: list[str]) -> bytes:
    file = io.BytesIO()
    torch.onnx.export(
        module,
        tuple(inputs.values()),
        file,  # type: ignore[arg-type]
        input_names=list(inputs),
        output_names=outputs,
        opset_version=OPSET,
        dynamo=False,  # the newer exporter cannot take TorchScript
    )
    return file.getvalue()


def _verified(model: bytes, description: PolicyDescription, source: Callable[..., Any]) -> bytes:
    policy, random = Policy(model, description), np.random.default_rng(0)
    sizes = list(policy.observer.inputs.values())
    for tick in range(CHECKED_TICKS):
        observation = policy.step(
            random_senses(policy.default_pose, random, description.channels)
        ).observation
        expected = _as_tuple(source(*torch.tensor(observation[None]).float().split(sizes, 1)))  # type: ignore[no-untyped-call]
        for theirs, ours in zip(expected, policy.inference.outputs.values(), strict=False):
            if not np.allclose(ours.ravel(), theirs.numpy().ravel(), TOLERANCE, TOLERANCE):
                raise InputError(
                    f"the ONNX model departs from it on tick {tick}, so it keeps state or draws "
                    "random numbers. Export it from its trainer with state as inputs and outputs."
                )
    return model
