"""Find a problem's compiled solver in the user's cache folder, building it the first time."""

import hashlib
import json
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import acados
from platformdirs import user_cache_path

from surefoot.errors import SurefootError

LIBRARY, SIZES, GAINS = "solver.so", "sizes.json", "gains"  # the last is empty if nonlinear
_CHECKSUM = "sha256"
_BUILDERS = "formulation", "generate", "unconstrained"
NAME = "ocp"  # the prefix of every generated symbol


def solver_folder(problem: Path, arguments: Mapping[str, Any]) -> Path:
    """The folder holding the solver of `formulate(**arguments)` in the file `problem`.

    The cache knows that file's text and the arguments, so the file takes every number that it
    needs from elsewhere as an argument.
    """
    here = Path(__file__).parent
    encoded = json.dumps(arguments, sort_keys=True)
    digest = hashlib.sha256(f"{platform.machine()} {encoded}".encode())
    runtime = Path(acados.LIB_DIR, "libacados.so")
    for source in (problem, *(here / f"{name}.py" for name in _BUILDERS), runtime):
        digest.update(source.read_bytes())
    folder = user_cache_path("surefoot") / "solvers" / f"{problem.stem}-{digest.hexdigest()[:16]}"
    if not _is_whole(folder):
        try:
            _build_once(problem, encoded, folder)
        except OSError as error:
            raise SurefootError(
                f"Cannot store the supervisor's solver in {folder.parent}: {error.strerror}. "
                "Set XDG_CACHE_HOME to a folder that you can write to."
            ) from error
    return folder


def _is_whole(folder: Path) -> bool:
    """A power cut or a broken copy can leave a cut library, and loading one kills the process."""
    try:
        return (folder / _CHECKSUM).read_bytes() == _checksum(folder)
    except OSError:
        return False


def _checksum(folder: Path) -> bytes:
    contents = b"".join((folder / name).read_bytes() for name in (LIBRARY, SIZES, GAINS))
    return hashlib.sha256(contents).hexdigest().encode()


def _build_once(problem: Path, arguments: str, folder: Path) -> None:
    from filelock import FileLock  # slow to import, and a warm start does without

    if shutil.which("cc") is None:
        raise SurefootError(
            "The supervisor's solver is compiled on first use, and no C compiler (cc) is on the "
            "PATH. Install one (apt install gcc libc6-dev), or run with --controller policy."
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if _is_whole(folder):
            return
        shutil.rmtree(folder, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as staging:
            built = Path(staging, "built")
            # Its own process: acados prints and changes directory, and CasADi is large.
            command = [sys.executable, "-P", "-m", f"{__package__}.generate"]
            result = subprocess.run(
                [*command, problem, arguments, built],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
            if result.returncode != 0:
                raise SurefootError(
                    "The supervisor's solver did not build. Check that cc compiles C programs "
                    f"(apt install gcc libc6-dev). The build said:\n{result.stderr[-1500:]}"
                )
            (built / _CHECKSUM).write_bytes(_checksum(built))
            built.rename(folder)
