"""The 12-state, 6-input rigid body of section 4.5. The paper gives no weights; these are ours.

State: position and roll-pitch-yaw, then the world's linear and the body's angular velocity.
Input: force over mass, beyond what carries the weight, and moment over inertia.
"""

from typing import Any

import casadi

from surefoot.supervisor.ocp.formulation import runge_kutta, tracking_problem

# Velocities as in Eq. 38, the pose like the forward speed, and nothing on the distance walked.
STATE_WEIGHTS = (0, 25, 25, 25, 25, 25, 25, 10, 5, 8, 8, 12)
TERMINAL_FACTOR = 4  # as in Eq. 40


def transition(period: float, inertia: list[float]) -> tuple[Any, Any, Any, Any]:
    """Symbols of the state, the input and the residual, and the next state (Eq. 64)."""
    state, push, residual = (casadi.SX.sym(*each) for each in [("x", 12), ("u", 6), ("r", 6)])
    roll, pitch, spin = state[3], state[4], state[9:]
    turning = casadi.sin(roll) * spin[1] + casadi.cos(roll) * spin[2]
    moments = casadi.DM(inertia)
    rate = casadi.vertcat(
        state[6:9],
        spin[0] + casadi.tan(pitch) * turning,
        casadi.cos(roll) * spin[1] - casadi.sin(roll) * spin[2],
        turning / casadi.cos(pitch),
        push[:3],
        push[3:] - casadi.cross(spin, moments * spin) / moments,
    )
    following = runge_kutta(state, rate, period) + casadi.vertcat(casadi.SX.zeros(6), residual)
    return state, push, residual, following


def formulate(horizon: int, period: float, inertia: list[float], limits: list[float]) -> Any:
    state, push, residual, following = transition(period, inertia)
    return tracking_problem(
        state=state,
        control=push,
        parameters=residual,
        next_state=following,
        state_weights=STATE_WEIGHTS,
        # Bryson's rule: an input at its limit costs as much as a unit of speed error.
        control_weights=[max(STATE_WEIGHTS) / limit**2 for limit in limits],
        terminal_weights=[TERMINAL_FACTOR * weight for weight in STATE_WEIGHTS],
        horizon=horizon,
        period=period,
    )
