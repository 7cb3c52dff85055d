"""Deciding what a torch file is, and whether it may be opened, before torch is loaded."""

import importlib.util
import io
import shlex
import zipfile

from surefoot.errors import InputError
from surefoot.policy_export.locating import PolicyFiles
from surefoot.policy_export.onnx_file import MAX_MODEL_BYTES


def convert_torch_file(
    files: PolicyFiles,
    data: bytes,
    sizes: dict[str | None, int],
    activation: str | None,
    run_script: bool,
) -> bytes:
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
        return torch_export.from_torchscript(data, sizes)
    return torch_export.from_checkpoint(data, sizes, activation, files.found.get("agent"))


def checkpoint_width(data: bytes) -> int | None:
    """How many values its actor takes. None for TorchScript, and where torch is absent."""
    if _is_script(data) or importlib.util.find_spec("torch") is None:
        return None
    from surefoot.policy_export import torch_export

    return torch_export.checkpoint_width(data)


def _is_script(data: bytes) -> bool:
    try:
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    except zipfile.BadZipFile:
        raise InputError("not a torch file, or a damaged one. Copy it again.") from None
    if sum(member.file_size for member in members) > MAX_MODEL_BYTES:
        raise InputError(f"unpacks past the limit of {MAX_MODEL_BYTES // 2**20} MiB.")
    return any(member.filename.endswith("/constants.pkl") for member in members)
