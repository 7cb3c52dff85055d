"""A TorchScript module as a pure function: its own state made explicit, and its noise removed."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

Script = Any  # a loaded module, whose attributes are whatever its author gave it
Attribute = tuple[str, ...]  # names, from the top module down
_PROBED_TICKS = 3
_NUMBERS = {bool: "bool({}.sum() != 0)", int: "int({}.sum())", float: "float({}.sum())"}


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
