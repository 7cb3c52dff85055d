"""Deciding what a torch file is, and whether it may be opened, before torch is loaded."""

import importlib.util
import io
import shlex
import zipfile
from pathlib import Path

from surefoot.errors import InputError
from surefoot.files import read_yaml
from surefoot.policy_export.description import PolicyDescription
from surefoot.policy_export.importers.draft import reading
from surefoot.policy_export.locating import PolicyFiles
from surefoot.policy_export.onnx_file import MAX_MODEL_BYTES


def convert_torch_file(
    files: PolicyFiles,
    data: bytes,
    description: PolicyDescription,
    activation: str | None,
    run_script: bool,
) -> bytes:
    """The ONNX model of a TorchScript file or an rsl_rl checkpoint, checked against it."""
    path = files.model
    try:
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    except zipfile.BadZipFile:
        raise InputError(f"{path}: not a torch file, or a damaged one. Copy it again.") from None
    if sum(member.file_size for member in members) > MAX_MODEL_BYTES:
        raise InputError(f"{path}: unpacks past the limit of {MAX_MODEL_BYTES // 2**20} MiB.")
    is_script = any(member.filename.endswith("/constants.pkl") for member in members)
    if is_script and not run_script:
        named = shlex.quote(str(files.found[files.named] if files.named else path))
        raise InputError(
            f"{path}: is TorchScript, which is a program, and only export runs those. If you "
            f"trust it, convert it once and use the result:\n"
            f"  surefoot policy export {named} --output policy.onnx"
        )
    if importlib.util.find_spec("torch") is None:
        raise InputError(
            f"{path}: needs torch. Install it (`pip install '.[torch]'` in a clone), or run "
            "`surefoot policy export` on a machine that has it."
        )
    from surefoot.policy_export import torch_export

    if not is_script and activation is None and "agent" in files.found:
        activation = _activation(files.found["agent"])
    try:
        if is_script:
            return torch_export.from_torchscript(data, description)
        return torch_export.from_checkpoint(data, description, activation)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _activation(agent: Path) -> str | None:
    with reading(agent, "actor"):
        settings = read_yaml(agent)
        actor = settings.get("actor") or settings.get("student") or settings.get("policy") or {}
        if actor.get("network_cfg"):
            raise ValueError("network_cfg makes a network of its own. Use the trainer's export")
        activation: str | None = actor.get("activation")
        return activation
