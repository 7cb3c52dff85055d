"""An ONNX model: read into one string of bytes, and run on one thread with fixed buffers."""

import math
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from surefoot.errors import InputError
from surefoot.files import read_bytes
from surefoot.policy_export.description import RecurrentState
from surefoot.settings import suggestion

VERSION_KEY = "surefoot.format_version"
MAX_MODEL_BYTES = 256 * 2**20  # no CPU on the robot could run a larger model at 50 Hz

Session = Any  # onnxruntime.InferenceSession, which has no type information
Tensor = NDArray[np.float32]
Sizes = dict[str | None, int]  # of a model's inputs, by name


@contextmanager
def blaming(*sources: Path) -> Iterator[None]:
    """Puts the files' names before a refusal, which keeps its type."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{' + '.join(map(str, sources))}: {error}") from None


def read_model_bytes(path: Path) -> bytes:
    data = read_bytes(path, MAX_MODEL_BYTES)
    if data.startswith(b"version https://git-lfs"):
        raise InputError(f"{path}: is a Git LFS pointer, not a model. Run `git lfs pull`.")
    return data


def is_export(path: Path) -> bool:
    """Whether Surefoot wrote it."""
    is_onnx = path.suffix.lower() == ".onnx"
    return is_onnx and VERSION_KEY.encode() in read_bytes(path, MAX_MODEL_BYTES)


def parse_onnx(path: Path, data: bytes) -> tuple[bytes, dict[str, str]]:
    """The model in one piece, and its metadata."""
    import onnx  # late: it takes longer to load than all the rest, and exports never need it
    from onnx.external_data_helper import load_external_data_for_model, uses_external_data

    try:
        model = onnx.load_from_string(data)
    except Exception:  # protobuf's DecodeError
        model = onnx.ModelProto()
    if not model.graph.node:
        raise InputError(f"{path}: not an ONNX model, or a damaged one. Export or copy it again.")
    external = {
        entry.value
        for tensor in filter(uses_external_data, model.graph.initializer)
        for entry in tensor.external_data
        if entry.key == "location"
    }
    if external:
        try:
            if sum((path.parent / name).stat().st_size for name in external) > MAX_MODEL_BYTES:
                raise ValueError(f"past the limit of {MAX_MODEL_BYTES // 2**20} MiB")
            load_external_data_for_model(model, str(path.parent))  # refuses other folders
        except (OSError, ValueError, onnx.checker.ValidationError) as error:
            raise InputError(
                f"{path}: its weights, in {', '.join(sorted(external))}, cannot be read ({error}). "
                "Copy that file beside it."
            ) from None
        data = model.SerializeToString()
    return data, {entry.key: entry.value for entry in model.metadata_props}


onnxruntime.disable_telemetry_events()  # for a program that loaded it before `surefoot`


class WidthError(InputError):
    """The observation has another number of values or of parts than the model takes."""


def open_session(model: bytes) -> Session:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # its errors are raised, and reported once by us
    try:
        return onnxruntime.InferenceSession(
            model, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base
        raise InputError(f"not a usable ONNX model ({_cause(error)}). Export it again.") from None


def _cause(error: Exception) -> str:
    return " ".join(str(error).split(" : ")[-1].split()).rstrip(".")


def fixed_shape(port: Any) -> list[int]:
    """An input's or output's shape for a batch of one."""
    return [size if isinstance(size, int) else 1 for size in port.shape]


class Inference:
    """A model bound to its buffers. Write `observation`, call `run`, read `outputs`."""

    def __init__(self, session: Session, sizes: Sizes, states: Iterable[RecurrentState]) -> None:
        """`sizes` gives the inputs that the observation fills, in order."""
        ports = {port.name: port for port in session.get_inputs()}
        for name, port in ports.items():
            if port.type != "tensor(float)":
                raise InputError(f"the model's input '{name}' is {port.type}. Export as float32.")
        states = [*states, *state_pairs(session, {*sizes, *(each.input for each in states)})]
        self.states = states
        self.observation = np.zeros(sum(sizes.values()), np.float32)
        self.inputs: dict[str, Tensor] = {}
        for state in states:
            shape = fixed_shape(_named(ports, state.input, "states: input"))
            self.inputs[state.input] = np.zeros(shape, np.float32)
        parts = np.split(self.observation, np.cumsum(list(sizes.values())))
        for name, part in zip(sizes, parts, strict=False):
            taken = {*self.inputs, *sizes} - {name}
            port = _input_for(name, {k: v for k, v in ports.items() if k not in taken})
            self.inputs[port.name] = _shaped(part, port)
        if unfed := [name for name in ports if name not in self.inputs]:
            raise InputError(_unfed(unfed))

        names = [port.name for port in session.get_outputs()]
        try:
            first = session.run(names, self.inputs)
        except Exception as error:
            raise InputError(f"the model fails on its inputs ({_cause(error)}).") from None
        self.outputs = {k: np.array(v) for k, v in zip(names, first, strict=True)}
        self._feedback = [self._state(state) for state in states]
        self._session, self._binding = session, session.io_binding()
        wrap = onnxruntime.OrtValue.ortvalue_from_numpy  # shares the array's memory
        for name, tensor in self.inputs.items():
            self._binding.bind_ortvalue_input(name, wrap(tensor))
        for name, tensor in self.outputs.items():
            self._binding.bind_ortvalue_output(name, wrap(tensor))

    def _state(self, state: RecurrentState) -> tuple[Tensor, Tensor, tuple[float, ...]]:
        held = self.inputs[state.input].reshape(-1)
        following = _named(self.outputs, state.output, "states: output").reshape(-1)
        if following.size != held.size or len(state.initial) not in (1, held.size):
            raise InputError(
                f"states: '{state.input}' takes {held.size} values, but '{state.output}' gives "
                f"{following.size} and `initial` {len(state.initial)}. Pair them again."
            )
        return held, following, state.initial

    def action_output(self, name: str | None) -> Tensor:
        """The twelve actions, as a view that each run updates."""
        return self.outputs[self.action_name(name)].reshape(12)

    def action_name(self, name: str | None) -> str:
        """The output that holds the actions, which is `name` if one is given."""
        fed_back = [state.output for state in self.states]
        fitting = [key for key, tensor in self.outputs.items() if tensor.size == 12]
        if name is None:
            fitting = [key for key in fitting if key not in fed_back]
            name = fitting[0] if len(fitting) == 1 else "actions"
        if name not in fitting:
            sizes = ", ".join(f"'{key}' has {each.size}" for key, each in self.outputs.items())
            fix = "Name it with `action_output: NAME`." if fitting else "Is it a policy for a Go2?"
            raise InputError(f"the model needs one output of 12 actions; {sizes}. {fix}")
        return name

    def reset(self) -> None:
        for held, _, initial in self._feedback:
            held[:] = initial

    def run(self) -> None:
        self._session.run_with_iobinding(self._binding)
        for held, following, _ in self._feedback:
            held[...] = following


def state_pairs(session: Session, taken: Collection[str | None] = ()) -> list[RecurrentState]:
    """Exporters call the two ends of a recurrent state `h_in` and `h_out`, and so on."""
    outputs = {port.name for port in session.get_outputs()}
    pairs = ((port.name, re.sub("_in$", "_out", port.name)) for port in session.get_inputs())
    return [
        RecurrentState(input=name, output=output)
        for name, output in pairs
        if name not in taken and output != name and output in outputs
    ]


def _named(ports: dict[str, Any], name: str, field: str) -> Any:
    if name not in ports:
        raise InputError(f"{field}: the model has no '{name}'. {suggestion(name, ports)}")
    return ports[name]


def _input_for(name: str | None, free: dict[str, Any]) -> Any:
    if name is not None:
        return _named(free, name, "observations: input")
    if len(free) != 1:
        raise WidthError(_unfed(list(free)))
    return next(iter(free.values()))


def _unfed(names: list[str]) -> str:
    return (
        f"say what feeds each of the model's inputs {names}: terms with `input: NAME`, or "
        "an output, with `states: [{input: NAME, output: NAME}]`."
    )


def _shaped(values: Tensor, port: Any) -> Tensor:
    shape = fixed_shape(port)
    free = [axis for axis, size in enumerate(port.shape) if not isinstance(size, int)]
    if free and free[-1] > 0 and values.size % math.prod(shape) == 0:
        shape[free[-1]] = values.size // math.prod(shape)
    if math.prod(shape) != values.size:
        raise WidthError(
            f"observations: the terms make {values.size} values, but the model's input "
            f"'{port.name}' takes {math.prod(shape)}. Check the terms and their history lengths, "
            "and that the config was written for this model."
        )
    return values.reshape(shape)
