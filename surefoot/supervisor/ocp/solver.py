"""Call a compiled solver directly, without CasADi or acados's Python wrapper."""

import ctypes
import json
import math
import weakref
from collections.abc import Callable
from ctypes import c_void_p
from functools import cache, partial
from pathlib import Path
from typing import Any

import acados
import numpy as np
from numpy.typing import ArrayLike

from surefoot.arrays import Array
from surefoot.kernels import bind
from surefoot.supervisor.ocp.cache import GAINS, LIBRARY, NAME, SIZES, solver_folder

SUCCESS, NOT_FINITE = 0, 1  # acados's own statuses for these
CLEARANCE = 1e-3  # from a bound, within which a control is left to acados


@cache
def _runtime() -> ctypes.PyDLL:
    # The libraries carry no search path, so each must be loaded before the one that needs it.
    for name in ("blasfeo", "hpipm", "qpOASES_e"):
        ctypes.CDLL(f"{acados.LIB_DIR}/lib{name}.so", ctypes.RTLD_GLOBAL)
    # PyDLL keeps the GIL. Dropping it for microseconds costs milliseconds beside a busy thread.
    return ctypes.PyDLL(f"{acados.LIB_DIR}/libacados.so", ctypes.RTLD_GLOBAL)


class OcpSolver:
    """One instance of a problem made with `formulation.tracking_problem`.

    `problem` is a Python file with a function `formulate(**arguments)`. It runs only when the
    cache has no solver for it. What the setters set stays until it is set again; each takes one
    row for all stages or a row per stage.

    A linear problem's best controls are a matrix product, unless a bound binds. Only then, or if
    the problem is nonlinear, does acados run.
    """

    def __init__(self, problem: Path, **arguments: Any) -> None:
        folder = solver_folder(problem, arguments)
        sizes = json.loads((folder / SIZES).read_text())
        stages, nx, nu = sizes["N"], sizes["nx"], sizes["nu"]
        runtime, library = _runtime(), ctypes.PyDLL(str(folder / LIBRARY))

        def generated(name: str) -> Any:
            return library[f"{NAME}_acados_{name}"]

        def pointer(name: str, *inputs: c_void_p) -> c_void_p:
            function = generated(name)
            function.restype = c_void_p
            return c_void_p(function(*inputs))

        capsule = pointer("create_capsule")
        generated("create")(capsule)
        weakref.finalize(self, _free, generated("free"), generated("free_capsule"), capsule)
        config, dims, data, solution = (
            pointer(f"get_nlp_{part}", capsule) for part in ("config", "dims", "in", "out")
        )
        cost = partial(runtime.ocp_nlp_cost_model_set, config, dims, data)
        bound = partial(runtime.ocp_nlp_constraints_model_set, config, dims, data)
        result = partial(runtime.ocp_nlp_out_get, config, dims, solution)

        # Every call is bound to its buffer now, which makes it several times cheaper later.
        # One block holds all inputs, so that one sum tells whether they are finite.
        shapes = [(1, nx), (stages, sizes["np"]), (stages + 1, nx + nu), (stages, nu), (stages, nu)]
        lengths = [math.prod(shape) for shape in shapes]
        self._inputs = np.zeros(sum(lengths))
        self._state, self._parameters, self._references, self._low, self._high = (
            block.reshape(shape)
            for block, shape in zip(
                np.split(self._inputs, np.cumsum(lengths)[:-1]), shapes, strict=True
            )
        )
        self._plan = np.zeros((stages, nu))
        self._control = self._plan[:1]
        self._send_inputs = [
            *_per_stage(bound, b"lbx", self._state),
            *_per_stage(bound, b"ubx", self._state),
            *_per_stage(cost, b"yref", self._references),
            *_per_stage(bound, b"lbu", self._low),
            *_per_stage(bound, b"ubu", self._high),
        ]
        self._send_inputs += [
            partial(generated("update_params"), capsule, stage, c_void_p(row.ctypes.data), row.size)
            for stage, row in enumerate(self._parameters)
        ]
        [self._fetch_control] = _per_stage(result, b"u", self._control)
        self._solve: Callable[[], int] = partial(generated("solve"), capsule)
        self._reset = partial(generated("reset"), capsule, 1)
        gains = np.frombuffer((folder / GAINS).read_bytes()).reshape(-1, stages * nu)
        self._solved_freely: Callable[[], bool] = lambda: False
        if gains.size:
            flat = self._low.ravel(), self._high.ravel(), self._plan.ravel()
            self._solved_freely = bind(_solve_freely, gains, self._inputs, *flat)
        # These bounds of zero bind, so acados is read from the disk now, and not in a later walk.
        self.solve(np.zeros(nx))
        self.reset()

    def set_parameters(self, parameters: ArrayLike) -> None:
        self._parameters[:] = parameters

    def set_references(self, state: ArrayLike, control: ArrayLike) -> None:
        """Rows of `state` and `control` include the terminal stage, whose control is unused."""
        nx = self._state.size
        self._references[:, :nx], self._references[:, nx:] = state, control

    def set_bounds(self, low: ArrayLike, high: ArrayLike) -> None:
        self._low[:], self._high[:] = low, high

    def solve(self, state: Array) -> tuple[Array, int]:
        """The first control of the best sequence from `state`, and a status.

        Unless the status is SUCCESS the control means nothing, however plausible it looks.
        """
        self._state[0] = state
        if self._solved_freely():
            return self._control[0].copy(), SUCCESS
        # acados would print its complaint on standard output.
        if not math.isfinite(self._inputs.dot(self._inputs)):
            return self._control[0].copy(), NOT_FINITE
        for send in self._send_inputs:
            send()
        status = self._solve()
        self._fetch_control()
        if status != SUCCESS:
            self.reset()
        return self._control[0].copy(), status

    def reset(self) -> None:
        """Forget the last solution, which otherwise starts the next."""
        self._reset()


def _per_stage(function: Callable[..., int], field: bytes, rows: Array) -> list[partial[int]]:
    return [
        partial(function, stage, field, c_void_p(row.ctypes.data)) for stage, row in enumerate(rows)
    ]


def _solve_freely(gains: Array, inputs: Array, low: Array, high: Array, plan: Array) -> bool:
    """Fills `plan` as if there were no bounds, and tells whether it keeps clear of them."""
    for control in range(len(plan)):
        plan[control] = gains[-1, control]
    for row in range(len(gains) - 1):
        for control in range(len(plan)):
            plan[control] += inputs[row] * gains[row, control]
    clear = True
    for control in range(len(plan)):  # false for NaN
        clear &= low[control] + CLEARANCE < plan[control] < high[control] - CLEARANCE
    return clear


def _free(contents: Callable[..., int], shell: Callable[..., int], capsule: c_void_p) -> None:
    contents(capsule)
    shell(capsule)
