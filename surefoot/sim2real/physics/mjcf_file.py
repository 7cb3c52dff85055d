"""Opening a user's MJCF."""

from pathlib import Path
from typing import Any

import mujoco

from surefoot.errors import InputError

Spec = Any  # mujoco.MjSpec, mujoco.MjModel and their elements, which ship no types
_MAX_BYTES = 5_000_000


def read_mjcf(path: Path) -> tuple[Spec, Spec]:
    """Its spec, and the model that it compiles to."""
    if not path.is_file():
        raise InputError(f"{path}: no such model file. Give the path of an MJCF (.xml).")
    if path.suffix != ".xml":
        raise InputError(f"{path}: MuJoCo reads an MJCF only if its name ends in .xml. Rename it.")
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path}: an MJCF may be at most 5 MB. Keep meshes in their own files.")
    try:
        spec = mujoco.MjSpec.from_file(str(path.absolute()))
        return spec, spec.compile()
    except ValueError as error:
        reason = " ".join(str(error).split())
        raise InputError(f"{path}: MuJoCo cannot load this model: {reason}") from error
