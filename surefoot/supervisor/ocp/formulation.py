"""The form that every problem here shares. It imports CasADi, so only problem files import it."""

from collections.abc import Sequence
from typing import Any

import casadi
import numpy as np
from acados.acados_template import AcadosOcp


def tracking_problem(
    *,
    state: Any,
    control: Any,
    parameters: Any,
    rate: Any,
    state_weights: Sequence[float],
    control_weights: Sequence[float],
    terminal_weights: Sequence[float],
    horizon: int,
    period: float,
) -> Any:
    """Weighted least squares on state and control, with bounded controls, as an `AcadosOcp`.

    The first four are CasADi SX columns; `rate` is the state's time derivative. References,
    bounds, parameters and the first state are set at run time, through `OcpSolver`. The solver is
    the paper's: one SQP-RTI step with HPIPM, Gauss-Newton and explicit Runge-Kutta.
    """
    nx, nu = state.numel(), control.numel()
    ocp = AcadosOcp()
    ocp.model.x, ocp.model.u, ocp.model.p = state, control, parameters
    ocp.model.xdot = casadi.SX.sym("xdot", nx)
    ocp.model.f_expl_expr = rate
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
    options.integrator_type = "ERK"
    options.qp_solver_warm_start = 1
    options.levenberg_marquardt = 1e-6
    return ocp
