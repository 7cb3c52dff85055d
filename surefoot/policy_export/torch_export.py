"""TorchScript and checkpoints to ONNX, compared with their source tick by tick."""

import io
import pickle
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import default_rng
from torch import Tensor

from surefoot.errors import InputError
from surefoot.policy_export.graph_edits import made_runnable
from surefoot.policy_export.inference import Inference, Sizes, WidthError, open_session
from surefoot.policy_export.torch_actor import actor_of
from surefoot.policy_export.torch_script import Script, WithoutNoise, as_function, outputs_of, reset

CHECKED_TICKS = 100
TOLERANCE = 1e-4  # absolute and relative, on the network's outputs
OPSET = 17


def from_checkpoint(data: bytes, sizes: Sizes, activation: str | None, agent: Path | None) -> bytes:
    with _converting():
        actor = actor_of(_weights_only(data), activation, agent).eval()
        state = actor.initial_state()
        inputs = {next(iter(sizes)) or "obs": torch.zeros(1, actor.input_size)}
        model, held = _to_onnx(actor, inputs, ["actions"], state), list(state.values())

        def source(observation: Tensor) -> Tensor:
            actions, *held[:] = actor.forward(observation, *held)
            return actions

        return _verified(model, sizes, source)


def checkpoint_width(data: bytes) -> int:
    with _converting():
        return actor_of(_weights_only(data), "elu", None).input_size


def from_torchscript(data: bytes, sizes: Sizes) -> bytes:
    def load() -> Script:
        return reset(torch.jit.load(io.BytesIO(data), map_location="cpu").eval())  # type: ignore[no-untyped-call]

    with _converting():
        inputs, trial = {k or "obs": torch.zeros(1, size) for k, size in sizes.items()}, load()
        try:
            trial(*inputs.values())
        except RuntimeError as error:
            raise WidthError(
                f"observations: the terms make {list(sizes.values())} values, which the model "
                f"rejects ({_last_line(error)}). Check the terms and their history lengths. If it "
                "is the second of two models, name the first with `encoder:`."
            ) from None
        function, count, first = as_function(load, list(inputs.values()))
        outputs = ["actions"] if count == 1 else [f"output_{index}" for index in range(count)]
        state = {f"state{index}": tensor for index, tensor in enumerate(first)}
        return _verified(_to_onnx(function, inputs, outputs, state), sizes, load())


def _weights_only(data: bytes) -> Any:
    try:
        return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(
            "holds Python objects besides weights, and loading those could run code. Export "
            "the policy from its trainer, as ONNX."
        ) from None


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


def _to_onnx(
    module: torch.nn.Module, inputs: dict[str, Tensor], outputs: list[str], state: dict[str, Tensor]
) -> bytes:
    file = io.BytesIO()
    torch.onnx.export(
        module,
        (*inputs.values(), *state.values()),
        file,  # type: ignore[arg-type]
        input_names=[*inputs, *(f"{name}_in" for name in state)],
        output_names=[*outputs, *(f"{name}_out" for name in state)],
        opset_version=OPSET,
        dynamo=False,  # the newer exporter cannot take TorchScript
    )
    return file.getvalue()


def _verified(model: bytes, sizes: Sizes, source: Callable[..., Any]) -> bytes:
    """Both run with their Gaussian samples at the mean."""
    ours, random = Inference(open_session(made_runnable(model).model), sizes, ()), default_rng(0)
    for tick in range(CHECKED_TICKS):
        ours.observation[:] = random.normal(0, 0.5, ours.observation.size)
        ours.run()
        inputs = torch.tensor(ours.observation[None]).split(list(sizes.values()), 1)  # type: ignore[no-untyped-call]
        with WithoutNoise(), torch.jit.optimized_execution(False):  # type: ignore[no-untyped-call, attr-defined]
            expected = outputs_of(source(*inputs)).values()
        for theirs, found in zip(expected, ours.outputs.values(), strict=False):
            if not np.allclose(found.ravel(), theirs.numpy().ravel(), TOLERANCE, TOLERANCE):
                raise InputError(
                    f"the ONNX model departs from it on tick {tick}, so it keeps state that cannot "
                    "be found. Export it from its trainer with state as inputs and outputs."
                )
    return model
