"""TorchScript and checkpoints to ONNX, compared with their source tick by tick.

A TorchScript module is first made a pure function, with its own state explicit and no noise.
"""

import functools
import io
import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import default_rng
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from surefoot.errors import InputError
from surefoot.policy_export.graph_edits import Converted, made_runnable
from surefoot.policy_export.inference import Inference, Sizes, WidthError, open_session
from surefoot.policy_export.torch_actor import actor_of

CHECKED_TICKS = 100
TOLERANCE = 1e-4  # absolute and relative, on the network's outputs
OPSET = 17

Script = Any  # a loaded module, whose attributes are whatever its author gave it
Attribute = tuple[str, ...]  # names, from the top module down
_PROBED_TICKS = 3
_NUMBERS = {bool: "bool({}.sum() != 0)", int: "int({}.sum())", float: "float({}.sum())"}


def from_checkpoint(
    data: bytes, sizes: Sizes, activation: str | None, agent: Path | None
) -> Converted:
    with _converting():
        actor = actor_of(_weights_only(data), activation, agent).eval()
        state = actor.initial_state()
        inputs = {next(iter(sizes)) or "obs": torch.zeros(1, actor.input_size)}
        model, held = _to_onnx(actor, inputs, ["actions"], state), list(state.values())

        def source(observation: Tensor) -> Tensor:
            actions, *held[:] = actor.forward(observation, *held)
            return actions

        return Converted(_verified(model, sizes, source), actor.notes)


def checkpoint_sizes(data: bytes) -> tuple[int, int]:
    """How many values its actor takes and gives."""
    with _converting():
        actor = actor_of(_weights_only(data), "elu", None)
    return actor.input_size, actor.output_size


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


class WithoutNoise(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """While it is entered, every Gaussian sample is its mean."""

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        result, name = func(*args, **kwargs or {}), func.overloadpacket.__name__
        if name in ("randn", "randn_like"):
            return result.zero_()
        if name in ("normal", "normal_"):
            means = args[1:] if name == "normal_" else args
            return result.copy_(torch.as_tensor(means[0] if means else 0.0))
        return result


def reset(script: Script) -> Script:
    """Calls its own way of forgetting, since it may have been run before it was saved."""
    for name in "reset", "reset_memory":
        method = getattr(script, name, None)
        if method and all(each.has_default_value() for each in method.schema.arguments[1:]):
            method()
    return script


def as_function(
    load: Callable[[], Script], inputs: Sequence[Tensor]
) -> tuple[torch.nn.Module, int, list[Tensor]]:
    """A module whose `forward(*inputs, *state)` returns `(*outputs, *next_state)`.

    Also the number of outputs, and the first state. That is zeros: the state is kept as its
    difference from whatever the module starts with.
    """
    script, probe = load(), load()
    for _ in range(_PROBED_TICKS):
        outputs = outputs_of(probe(*map(torch.rand_like, inputs)))
    if not outputs:
        raise ValueError("it returns no tensor")
    written, source = _attributes(script, "prim::SetAttr"), _Source()
    for attribute in _attributes(script, "prim::GetAttr"):
        value = functools.reduce(getattr, attribute, script)
        if attribute in written or not _same(value, functools.reduce(getattr, attribute, probe)):
            source.expose(attribute, value)
    text = source.forward(len(inputs), list(outputs))

    class Pure(torch.jit.ScriptModule):
        def __init__(self) -> None:
            super().__init__()
            self.script = script
            for name, tensor in source.starts.items():
                self.register_buffer(f"{name}_start", tensor)
            self.define(text)

    first = [torch.zeros(tensor.shape or (1,)) for tensor in source.starts.values()]
    return Pure().eval(), len(outputs), first


class _Source:
    """The TorchScript of a wrapper that sets a module's state, calls it, and returns the state."""

    def __init__(self) -> None:
        self.starts: dict[str, Tensor] = {}  # by the name of each state's argument
        self._before: list[str] = []
        self._after: list[str] = []

    def expose(self, attribute: Attribute, value: Any) -> None:
        owner = functools.reduce('getattr({}, "{}")'.format, attribute[:-1], "self.script")
        place = f"{owner}.{attribute[-1]}"
        if isinstance(value, list):
            items = (self._state(f"{place}[{index}]", item) for index, item in enumerate(value))
            self._before.append(f"{place} = [{', '.join(items)}]")
        else:
            self._before.append(f"{place} = {self._state(place, value)}")

    def forward(self, inputs: int, subscripts: list[str]) -> str:
        arguments = [f"input{index}" for index in range(inputs)]
        results = [f"result{subscript}" for subscript in subscripts]
        lines = [
            f"def forward(self, {', '.join([*arguments, *self.starts])}):",
            *self._before,
            f"result = self.script.forward({', '.join(arguments)})",
            f"return ({', '.join(results + self._after)},)\n",
        ]
        return "\n    ".join(lines)

    def _state(self, place: str, value: Any) -> str:
        """Adds an argument and a result. Returns the expression that `place` is to be given."""
        if not isinstance(value, (Tensor, *_NUMBERS)):
            raise ValueError(f"it keeps state in {place}, which is neither a tensor nor a number")
        name = f"state{len(self.starts)}"
        self.starts[name], start = torch.as_tensor(value).clone(), f"self.{name}_start"
        given = f"({name} + {start}.float())"
        if isinstance(value, Tensor):
            self._after.append(f"{place}.float() - {start}.float()")
            return f"{given}.type_as({start})"
        self._after.append(f"torch.tensor({place}).float() - {start}.float()")
        return _NUMBERS[type(value)].format(given)


def outputs_of(result: Any) -> dict[str, Tensor]:
    """The tensors at the top of a module's result, by the subscript that takes each."""
    if isinstance(result, Tensor):
        return {"": result}
    entries = result.items() if isinstance(result, dict) else enumerate(result)
    return {f"[{key!r}]": value for key, value in entries if isinstance(value, Tensor)}


def _attributes(script: Script, kind: str) -> list[Attribute]:
    """Those that `forward` reads or writes, by the `kind` of node that does so."""
    graph, found = script.inlined_graph, []
    for node in graph.findAllNodes(kind):
        names, owner = [node.s("name")], node.inputsAt(0).node()
        while owner.kind() == "prim::GetAttr":
            names, owner = [owner.s("name"), *names], owner.inputsAt(0).node()
        found.append(tuple(names))
    return list(dict.fromkeys(found))


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, Tensor):
        return torch.equal(one, other)
    if isinstance(one, list):
        return len(one) == len(other) and all(map(_same, one, other))
    return True
