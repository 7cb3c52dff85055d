"""The form that every problem here shares. It imports CasADi, so only problem files import it."""

from collections.abc import Sequence
from typing import Any

import casadi
import numpy as np
from acados.acados_template import AcadosOcp


def runge_kutta(state: Any, rate: Any, period: float) -> Any:
    """The state one period on, by the classic explicit four-stage step.

    This equals acados's own ERK integrator, but CasADi simplifies it once, ahead of time.
    """
    slopes = [rate]
    for share in (0.5, 0.5, 1.0):
        slopes.append(casadi.substitute(rate, state, state + share * period * slopes[-1]))
    return state + period / 6 * (slopes[0] + 2 * slopes[1] + 2 * slopes[2] + slopes[3])


def tracking_problem(
    *,
    state: Any,
    control: Any,
    parameters: Any,
    next_state: Any,
    state_weights: Sequence[float],
    control_weights: Sequence[float],
    terminal_weights: Sequence[float],
    horizon: int,
    period: float,
) -> Any:
    """Weighted least squares on state and control, with bounded controls, as an `AcadosOcp`.

    The first four are CasADi SX columns; `next_state` is the state one period on. References,
    bounds, parameters and the first state are set at run time, through `OcpSolver`. The solver is
    the paper's: one SQP-RTI step with partial condensing, HPIPM and Gauss-Newton.
    """
    nx, nu = state.numel(), control.numel()
    ocp = AcadosOcp()
    ocp.model.x, ocp.model.u, ocp.model.p = state, control, parameters
    ocp.model.disc_dyn_expr = next_state
    ocp.parameter_values = np.zeros(parameters.numel())
    ocp.dims.N = horizon

    cost = ocp.cost
    cost.cost_type = cost.cost_type_e = "LINEAR_LS"
    # acados multiplies stage costs by the period, and the terminal cost by nothing.
    cost.W = np.diag([*state_weights, *control_weights]) / period
    cost.W_e = np.diag(terminal_weights).astype(float)
    cost.Vx, cost.Vu = np.hsplit(np.eye(nx + nu), [nx])
    cost.Vx_e = np.eye(nx)
    cost.yref, cost.yref_e = np.zeros(nx + nu), np.zeros(nx)

    ocp.constraints.x0 = np.zeros(nx)
    ocp.constraints.idxbu = np.arange(nu)
    ocp.constraints.lbu, ocp.constraints.ubu = -np.ones(nu), np.ones(nu)

    options = ocp.solver_options
    options.tf = horizon * period
    options.nlp_solver_type = "SQP_RTI"
    options.qp_solver = "PARTIAL_CONDENSING_HPIPM"
    options.hessian_approx = "GAUSS_NEWTON"
    options.integrator_type = "DISCRETE"
    options.qp_solver_warm_start = 1
    # Fastest for problems this small. The tolerances stay at their defaults.
    options.qp_solver_cond_N, options.hpipm_mode = 1, "SPEED"
    options.levenberg_marquardt = 1e-6
    return ocp
