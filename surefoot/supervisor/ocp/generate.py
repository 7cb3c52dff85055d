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
import casadi
import numpy as np
from acados.acados_template import AcadosOcpSolver

from surefoot.arrays import Array
from surefoot.supervisor.ocp.cache import GAINS, LIBRARY, NAME, SIZES


def generate(problem: Path, arguments: dict[str, Any], output: Path) -> None:
    """Write the solver of `problem`'s `formulate(**arguments)` into the folder `output`."""
    os.environ["ACADOS_SOURCE_DIR"] = acados.DIR
    os.environ["ACADOS_PYTHON_INTERFACE_PATH"] = acados.TEMPLATE_DIR
    ocp = runpy.run_path(str(problem))["formulate"](**arguments)
    ocp.model.name = NAME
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


def gains(ocp: Any) -> Array | None:
    """G in (u_0 ... u_N-1) = (x_0, parameters, references, 1) G. None for nonlinear dynamics.

    With the states eliminated the cost is quadratic in the controls, so its gradient is zero at
    U = -hessian^-1 gradient(U = 0). `ocp` is from `formulation.tracking_problem`.
    """
    model, stages = ocp.model, ocp.dims.N
    if not casadi.is_linear(model.disc_dyn_expr, casadi.vertcat(model.x, model.u, model.p)):
        return None
    following = casadi.Function("following", [model.x, model.u, model.p], [model.disc_dyn_expr])
    nx, nu = model.x.numel(), model.u.numel()
    first = state = casadi.SX.sym("x", nx)
    controls = casadi.SX.sym("u", nu, stages)
    parameters = casadi.SX.sym("p", model.p.numel(), stages)
    references = casadi.SX.sym("reference", nx + nu, stages + 1)
    weights, cost = ocp.cost.W * ocp.solver_options.tf / stages, 0
    for stage in range(stages):
        cost += casadi.bilin(
            weights, casadi.vertcat(state, controls[:, stage]) - references[:, stage]
        )
        state = following(state, controls[:, stage], parameters[:, stage])
    cost += casadi.bilin(ocp.cost.W_e, state - references[:nx, stages])

    given, chosen = (
        casadi.vertcat(first, casadi.vec(parameters), casadi.vec(references)),
        casadi.vec(controls),
    )
    hessian, gradient = casadi.hessian(cost, chosen)
    terms = [hessian, casadi.horzcat(casadi.jacobian(gradient, given), gradient)]
    at_zero = casadi.Function("terms", [given, chosen], terms)(0, 0)
    return np.ascontiguousarray(-np.linalg.solve(*(each.full() for each in at_zero)).T)


if __name__ == "__main__":
    generate(Path(sys.argv[1]), json.loads(sys.argv[2]), Path(sys.argv[3]))
