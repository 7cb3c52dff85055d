"""The adaptive supervisor's problem, in deviations from the operator's command."""

from typing import Any

import casadi

from surefoot.supervisor.ocp.formulation import tracking_problem


def formulate(
    horizon: int,
    period: float,
    kept: list[float],
    effect: list[float],
    late: list[float],
    drift_kept: list[float],
    error_weights: list[float],
    drift_weights: list[float],
    correction_weights: list[float],
) -> Any:
    """State: velocity error, drift, last correction. Control: a correction. Parameters: a residual.

    Each is vx, vy, wz. A step keeps the share `kept` of the error, and a unit of correction adds
    `effect` to it, the share `late` of that a step late. Drift is the error's leaky integral.
    """
    error, drift, last, correction, residual = (
        casadi.SX.sym(name, 3) for name in ("error", "drift", "last", "correction", "residual")
    )
    acting = correction + casadi.DM(late) * (last - correction)
    next_error = casadi.DM(kept) * error + casadi.DM(effect) * acting + residual
    next_drift = casadi.DM(drift_kept) * drift + period * next_error
    state_weights = [*error_weights, *drift_weights, 0.0, 0.0, 0.0]
    return tracking_problem(
        state=casadi.vertcat(error, drift, last),
        control=correction,
        parameters=residual,
        next_state=casadi.vertcat(next_error, next_drift, correction),
        state_weights=state_weights,
        control_weights=correction_weights,
        terminal_weights=state_weights,
        horizon=horizon,
        period=period,
    )
