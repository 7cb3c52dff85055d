"""Generate and compile one solver. `cache` runs this as a process of its own."""

import json
import os
import runpy
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Any

import acados
from acados.acados_template import AcadosOcpSolver

from surefoot.supervisor.ocp.cache import GAINS, LIBRARY, NAME, SIZES
from surefoot.supervisor.ocp.unconstrained import gains


def generate(problem: Path, arguments: dict[str, Any], output: Path) -> None:
    """Write the solver of `problem`'s `formulate(**arguments)` into the new folder `output`."""
    os.environ["ACADOS_SOURCE_DIR"] = acados.DIR
    os.environ["ACADOS_PYTHON_INTERFACE_PATH"] = acados.TEMPLATE_DIR
    ocp = runpy.run_path(str(problem))["formulate"](**arguments)
    ocp.model.name = NAME
    output.mkdir()
    linear = gains(ocp)
    (output / GAINS).write_bytes(b"" if linear is None else linear.tobytes())
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        # acados gives the renderer's path to a shell unquoted, which breaks on a space in it.
        renderer = Path(scratch, "t_renderer")
        renderer.symlink_to(acados.TERA_PATH)
        os.environ["TERA_PATH"] = str(renderer)
        ocp.code_export_directory = "code"
        AcadosOcpSolver.generate(ocp)
        sources = [Path(f"code/acados_solver_{NAME}.c"), *Path("code").glob("*/*.c")]
        headers = ["", "acados", "blasfeo/include", "hpipm/include"]
        includes = [f"-I{Path(acados.INCLUDE_DIR, name)}" for name in headers]
        # acados's own symbols stay unresolved, so the result works from any environment.
        flags = ["-O2", "-std=c99", "-shared", "-fPIC", "-Wl,-Bsymbolic"]
        command: list[str | Path] = [
            "cc",
            *flags,
            *includes,
            *sources,
            "-lm",
            "-o",
            output / LIBRARY,
        ]
        if subprocess.run(command).returncode != 0:
            sys.exit("cc failed.")
    sizes = {name: int(getattr(ocp.dims, name)) for name in ("N", "nx", "nu", "np")}
    (output / SIZES).write_text(json.dumps(sizes))


if __name__ == "__main__":
    generate(Path(sys.argv[1]), json.loads(sys.argv[2]), Path(sys.argv[3]))
