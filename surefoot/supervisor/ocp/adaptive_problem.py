"""The adaptive supervisor's problem. Each symbol is a vector of vx, vy and wz.

    minimise    sum of  e^2 + Q_drift s^2 + R u^2 + R_activity (u - u_before)^2
    subject to  e' = a e + b (u + late (u_before - u)) + w
                s' = decay s + period e'
                low <= u <= high

e is the velocity's error, s the distance or heading lost, u the correction beyond the steady one,
and w what the gait's ripple will add.
"""

from typing import Any

import casadi

from surefoot.supervisor.ocp.formulation import tracking_problem


def formulate(
    horizon: int,
    period: float,
    a: list[float],
    b: list[float],
    late: list[float],
    drift_decay: list[float],
    drift_weights: list[float],
    correction_weights: list[float],
    activity_weights: list[float],
) -> Any:
    """State: e, s, u_before, and the last change of u. Control: u. Parameters: w."""
    error, drift, before, change, correction, ripple = (
        casadi.SX.sym(name, 3) for name in ("e", "s", "u_before", "change", "u", "w")
    )
    acting = correction + casadi.DM(late) * (before - correction)
    next_error = casadi.DM(a) * error + casadi.DM(b) * acting + ripple
    next_drift = casadi.DM(drift_decay) * drift + period * next_error
    state_weights = [1.0, 1.0, 1.0, *drift_weights, 0.0, 0.0, 0.0, *activity_weights]
    return tracking_problem(
        state=casadi.vertcat(error, drift, before, change),
        control=correction,
        parameters=ripple,
        next_state=casadi.vertcat(next_error, next_drift, correction, correction - before),
        state_weights=state_weights,
        control_weights=correction_weights,
        terminal_weights=state_weights,
        horizon=horizon,
        period=period,
    )
