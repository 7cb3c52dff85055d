"""From a trainer's model, in one file or two, to the one ONNX model that a policy runs."""

import importlib.util
import io
import math
import shlex
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from surefoot.errors import InputError
from surefoot.policy_export.graph_edits import (
    ENCODER_INPUT,
    Converted,
    chained,
    ends_of,
    made_runnable,
)
from surefoot.policy_export.importers.user_file import UserFile, read_preset
from surefoot.policy_export.inference import (
    MAX_MODEL_BYTES,
    Inference,
    Session,
    Sizes,
    blaming,
    fixed_shape,
    open_session,
    parse_onnx,
    read_model_bytes,
    state_pairs,
)
from surefoot.policy_export.locating import TORCH_SUFFIXES, PolicyFiles


def convert(
    files: PolicyFiles, data: bytes, user: UserFile, sizes: Sizes, run_script: bool
) -> Converted:
    """`data` is the content of `files.model`."""

    def part(path: Path, content: bytes, sizes: Sizes) -> Converted:
        is_torch = path.suffix.lower() in TORCH_SUFFIXES
        content = content if is_torch else parse_onnx(path, content)[0]
        notes: tuple[str, ...] = ()
        with blaming(path):
            if is_torch:
                activation = user.activation or read_preset(user).activation
                content, notes = _convert_torch_file(files, content, sizes, activation, run_script)
            model, edits = made_runnable(content)
        return Converted(model, notes + edits)

    if (path := files.found.get("encoder")) is None:
        return part(files.model, data, sizes)
    own = [size for name, size in sizes.items() if name != ENCODER_INPUT]
    if len(own) != 1:
        raise InputError(f"{path}: give its own terms `input: {ENCODER_INPUT}`, and the rest none.")
    fed = sizes.get(ENCODER_INPUT, own[0])
    encoder = part(path, read_model_bytes(path), {None: fed})
    with blaming(path):
        outputs = Inference(open_session(encoder.model), {None: fed}, ()).outputs
        latent = int(np.size(outputs[ends_of(encoder.model)[1][0]]))
    body = part(files.model, data, {None: own[0] + latent})
    order = "before" if user.latent == "first" else "after"
    note = f"{path.name} is chained to it: its {latent} outputs come {order} the observation."
    model = chained(encoder.model, body.model, sizes, user.latent == "first")
    return Converted(model, tuple(dict.fromkeys([note, *encoder.notes, *body.notes])))


def _convert_torch_file(
    files: PolicyFiles, data: bytes, sizes: Sizes, activation: str | None, run_script: bool
) -> Converted:
    """The ONNX model of a TorchScript file or a checkpoint, checked against it."""
    is_script = _is_script(data)
    if is_script and not run_script:
        named = shlex.quote(str(files.found[files.named] if files.named else files.model))
        raise InputError(
            "is TorchScript, which is a program, and only export runs those. If you trust it, "
            f"convert it once and use the result:\n"
            f"  surefoot policy export {named} --output policy.onnx"
        )
    if importlib.util.find_spec("torch") is None:
        raise InputError(
            "needs torch. Install it (`pip install '.[torch]'` in a clone), or run "
            "`surefoot policy export` on a machine that has it."
        )
    from surefoot.policy_export import torch_export

    if is_script:
        return Converted(torch_export.from_torchscript(data, sizes))
    return torch_export.from_checkpoint(data, sizes, activation, files.found.get("agent"))


def ports_of(path: Path) -> tuple[dict[str, list[int]], int | None]:
    """The inputs' shapes and the number of actions, as far as they show without running it."""
    with suppress(InputError):  # whoever asks has a question of its own, which comes first
        data = read_model_bytes(path)
        if path.suffix.lower() not in TORCH_SUFFIXES:
            return _onnx_ports(open_session(parse_onnx(path, data)[0]))
        if not _is_script(data) and importlib.util.find_spec("torch"):
            from surefoot.policy_export import torch_export

            width, actions = torch_export.checkpoint_sizes(data)
            return {"": [width]}, actions
    return {}, None


def _onnx_ports(session: Session) -> tuple[dict[str, list[int]], int | None]:
    held = {name for state in state_pairs(session) for name in (state.input, state.output)}
    inputs = {p.name: fixed_shape(p) for p in session.get_inputs() if p.name not in held}
    sizes = {p.name: math.prod(fixed_shape(p)) for p in session.get_outputs() if p.name not in held}
    named = [size for name, size in sizes.items() if "action" in name or len(sizes) == 1]
    # A size of one is an axis that the exporter left open.
    return inputs, None if 12 in sizes.values() else next((n for n in named if n > 1), None)


def _is_script(data: bytes) -> bool:
    try:
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    except zipfile.BadZipFile:
        raise InputError("not a torch file, or a damaged one. Copy it again.") from None
    if sum(member.file_size for member in members) > MAX_MODEL_BYTES:
        raise InputError(f"unpacks past the limit of {MAX_MODEL_BYTES // 2**20} MiB.")
    return any(member.filename.endswith("/constants.pkl") for member in members)
