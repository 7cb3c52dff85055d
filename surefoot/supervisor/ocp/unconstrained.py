"""The closed-form solution of a linear problem, while no bound binds. It imports CasADi."""

from typing import Any

import casadi
import numpy as np

from surefoot.arrays import Array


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
