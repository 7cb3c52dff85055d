"""Find a problem's compiled solver in the user's cache folder, building it the first time."""

import json
import platform
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import acados

from surefoot.cache import build_once, cache_folder
from surefoot.errors import SurefootError

LIBRARY, SIZES, GAINS = "solver.so", "sizes.json", "gains"  # the last is empty if nonlinear
_BUILDERS = "formulation", "generate"
NAME = "ocp"  # the prefix of every generated symbol


def solver_folder(problem: Path, arguments: Mapping[str, Any]) -> Path:
    """The folder holding the solver of `formulate(**arguments)` in the file `problem`.

    The cache knows that file's text and the arguments, so the file takes every number that it
    needs from elsewhere as an argument.
    """
    encoded = json.dumps(arguments, sort_keys=True)
    builders = (Path(__file__).with_name(f"{name}.py") for name in _BUILDERS)
    sources = problem, *builders, Path(acados.LIB_DIR, "libacados.so")
    inputs = b"".join([f"{platform.machine()} {encoded}".encode(), *map(Path.read_bytes, sources)])
    folder = cache_folder("solvers", problem.stem, inputs)
    try:
        build_once(folder, lambda: _build(problem, encoded, folder))
    except OSError as error:
        raise SurefootError(
            f"Cannot store the supervisor's solver in {folder.parent}: {error.strerror}. "
            "Set XDG_CACHE_HOME to a folder that you can write to."
        ) from error
    return folder


def _build(problem: Path, arguments: str, folder: Path) -> None:
    if shutil.which("cc") is None:
        raise SurefootError(
            "The supervisor's solver is compiled on first use, and no C compiler (cc) is on the "
            "PATH. Install one (apt install gcc libc6-dev), or run with --controller policy."
        )
    # Its own process: acados prints and changes directory, and CasADi is large.
    result = subprocess.run(
        [sys.executable, "-P", "-m", f"{__package__}.generate", problem, arguments, folder],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if result.returncode != 0:
        raise SurefootError(
            "The supervisor's solver did not build. Check that cc compiles C programs "
            f"(apt install gcc libc6-dev). The build said:\n{result.stderr[-1500:]}"
        )
