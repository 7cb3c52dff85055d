"""The paper's command-level problem, Eq. 29 to 40. v is vx, vy and wz, and u their commands.

    minimise    sum of |v - wanted|^2_Q + |u - wanted|^2_R,  plus 4 |v - wanted|^2_Q at the end
    subject to  dv/dt = (u - v) / time_constant + (residual / period, 0, 0)
                low <= u <= high

The paper's state is the whole twist. No command reaches vz, wx or wy and they reach no other
state, so their terms in Eq. 32 are a constant. Leaving them out gives the same commands sooner.
"""

from typing import Any

import casadi

from surefoot.supervisor.ocp.formulation import runge_kutta, tracking_problem

STATE_WEIGHTS = (25, 10, 12)  # Q, Eq. 38
COMMAND_WEIGHTS = (5, 5, 3)  # R, Eq. 39
TERMINAL_FACTOR = 4  # Eq. 40


def formulate(horizon: int, period: float, time_constants: list[float]) -> Any:
    """State and control: vx, vy, wz and their commands. Parameter: one step's forward residual."""
    velocity = casadi.SX.sym("velocity", 3)
    command = casadi.SX.sym("command", 3)
    residual = casadi.SX.sym("residual", 1)
    rate = (command - velocity) / casadi.DM(time_constants)
    rate[0] += residual / period
    return tracking_problem(
        state=velocity,
        control=command,
        parameters=residual,
        next_state=runge_kutta(velocity, rate, period),
        state_weights=STATE_WEIGHTS,
        control_weights=COMMAND_WEIGHTS,
        terminal_weights=[TERMINAL_FACTOR * weight for weight in STATE_WEIGHTS],
        horizon=horizon,
        period=period,
    )
