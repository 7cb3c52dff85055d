"""The paper's command-level problem, Eq. 29 to 40."""

from typing import Any

import casadi

from surefoot.supervisor.ocp.formulation import runge_kutta, tracking_problem

STATE_WEIGHTS = (25, 10, 5, 8, 8, 12)  # Q, Eq. 38
COMMAND_WEIGHTS = (5, 5, 3)  # R, Eq. 39
TERMINAL_FACTOR = 4  # Eq. 40


def formulate(horizon: int, period: float, time_constants: list[float]) -> Any:
    """State: the twist. Control: the command. Parameter: the forward residual of one step."""
    twist = casadi.SX.sym("twist", 6)
    command = casadi.SX.sym("command", 3)
    residual = casadi.SX.sym("residual", 1)
    desired = casadi.vertcat(command[0], command[1], 0, 0, 0, command[2])
    rate = (desired - twist) / casadi.DM(time_constants)
    rate[0] += residual / period
    return tracking_problem(
        state=twist,
        control=command,
        parameters=residual,
        next_state=runge_kutta(twist, rate, period),
        state_weights=STATE_WEIGHTS,
        control_weights=COMMAND_WEIGHTS,
        terminal_weights=[TERMINAL_FACTOR * weight for weight in STATE_WEIGHTS],
        horizon=horizon,
        period=period,
    )
