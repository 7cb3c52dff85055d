"""Folders of compiled code in the user's cache, named by all that went into them."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

_CHECKSUM = "sha256"


def cache_folder(kind: str, name: str, inputs: bytes) -> Path:
    """Where the code that is compiled from `inputs` belongs. Other inputs get another folder."""
    return user_cache_path("surefoot") / kind / f"{name}-{hashlib.sha256(inputs).hexdigest()[:16]}"


def build_once(folder: Path, build: Callable[[], object]) -> None:
    """Call `build` to fill the empty `folder`, unless some process has done so and all is there.

    A power cut can leave a cut file, and loading a cut library kills the process. So a checksum is
    written last, and a folder that does not match it is built again.
    Raises OSError if the folder cannot be written.
    """
    if _is_whole(folder):
        return
    from filelock import FileLock  # slow to import, and a warm start does without

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not _is_whole(folder):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build()
            (folder / _CHECKSUM).write_bytes(_checksum(folder))


def _is_whole(folder: Path) -> bool:
    try:
        return (folder / _CHECKSUM).read_bytes() == _checksum(folder)
    except OSError:
        return False


def _checksum(folder: Path) -> bytes:
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != _CHECKSUM)
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest().encode()
