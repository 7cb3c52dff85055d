"""From a trainer's model, in one file or two, to the one ONNX model that a policy runs."""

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
from surefoot.policy_export.inference import Inference, open_session
from surefoot.policy_export.locating import TORCH_SUFFIXES, PolicyFiles
from surefoot.policy_export.onnx_file import parse_onnx, read_model_bytes
from surefoot.policy_export.torch_file import convert_torch_file

Sizes = dict[str | None, int]  # of a model's inputs, by name


def convert(
    files: PolicyFiles,
    data: bytes,
    user: UserFile,
    sizes: Sizes,
    run_script: bool,
) -> Converted:
    """`data` is the content of `files.model`."""

    def part(path: Path, content: bytes, sizes: Sizes) -> Converted:
        try:
            if path.suffix.lower() in TORCH_SUFFIXES:
                activation = user.activation or read_preset(user).activation
                content = convert_torch_file(files, content, sizes, activation, run_script)
            else:
                content = parse_onnx(path, content)[0]
            return made_runnable(content)
        except InputError as error:
            raise InputError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None

    if (path := files.found.get("encoder")) is None:
        return part(files.model, data, sizes)
    own = [size for name, size in sizes.items() if name != ENCODER_INPUT]
    if len(own) != 1:
        raise InputError(f"{path}: give its own terms `input: {ENCODER_INPUT}`, and the rest none.")
    fed = sizes.get(ENCODER_INPUT, own[0])
    encoder = part(path, read_model_bytes(path), {None: fed})
    try:
        outputs = Inference(open_session(encoder.model), {None: fed}, ()).outputs
        latent = int(np.size(outputs[ends_of(encoder.model)[1][0]]))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    body = part(files.model, data, {None: own[0] + latent})
    order = "before" if user.latent == "first" else "after"
    note = f"{path.name} is chained to it: its {latent} outputs come {order} the observation."
    model = chained(encoder.model, body.model, sizes, user.latent == "first")
    return Converted(model, tuple(dict.fromkeys([note, *encoder.notes, *body.notes])))
