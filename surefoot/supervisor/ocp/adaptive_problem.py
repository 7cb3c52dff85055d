"""The adaptive supervisor's problem. Each symbol is a vector of vx, vy and wz.

    minimise    sum of  e^2 + Q_drift s^2 + R c^2 + R_change d^2
    subject to  e' = a e + (1 - a) c + w
                s' = s + period e'
                c' = c + d
                low <= d <= high

e is the velocity's error, s the distance or heading lost, and c the correction beyond the steady
command, times the policy's gain. The control d is its change, which the acceleration limits bound.
It acts a step late. a is the policy's own, from its lag, and w is what the ripple will add.
"""

from typing import Any

import casadi

from surefoot.supervisor.ocp.formulation import tracking_problem


def formulate(
    horizon: int,
    period: float,
    drift_weights: list[float],
    correction_weights: list[float],
    change_weights: list[float],
) -> Any:
    """State: e, s and c. Control: d. Parameters: a and w."""
    error, drift, correction, change, a, ripple = (casadi.SX.sym(name, 3) for name in "escdaw")
    next_error = a * error + (1 - a) * correction + ripple
    state_weights = [1.0, 1.0, 1.0, *drift_weights, *correction_weights]
    return tracking_problem(
        state=casadi.vertcat(error, drift, correction),
        control=change,
        parameters=casadi.vertcat(a, ripple),
        next_state=casadi.vertcat(next_error, drift + period * next_error, correction + change),
        state_weights=state_weights,
        control_weights=change_weights,
        terminal_weights=state_weights,
        horizon=horizon,
        period=period,
    )
