"""What every supervisor takes and gives. Vectors are in the base frame.

A command is vx, vy in m/s and wz in rad/s. A twist is vx, vy, vz in m/s, then wx, wy, wz in rad/s.
"""

from typing import NamedTuple, Protocol

import numpy as np

from surefoot.arrays import Array

COMMANDED = np.array([0, 1, 5])  # the entries of a twist that a command names
NO_TERRAIN = np.zeros(4)
NO_TERRAIN.flags.writeable = False


class SupervisorInput(NamedTuple):
    """What the operator wants and what the robot does, at one instant."""

    wanted: Array  # (3,) the operator's command
    applied: Array  # (3,) what the policy was last told, after the envelope
    twist: Array  # (6,) measured
    quaternion: Array  # (4,) wxyz
    height: float  # of the base above the stance feet, m
    contacts: Array  # (4,) 0 to 1
    q: Array  # (12,) rad
    health: float  # of the estimate, 0 to 1
    terrain: Array = NO_TERRAIN  # (4,) see terrain.py
    heading: float = 0.0  # rad by odometry: free of the gyro's bias, and counting whole turns


class SupervisorOutput(NamedTuple):
    """A command, and the figures behind it for the log."""

    command: Array  # (3,) for the policy, before the envelope
    residual: Array  # (6,) measured twist less the nominal model's one-step prediction
    gp_mean: Array  # (6,)
    gp_deviation: Array  # (6,)
    confidence: float  # 0 to 1
    status: int  # the solver's; 0 is success


class Supervisor(Protocol):
    """Adjusts the operator's command so that the robot moves as the operator meant."""

    period: float  # s between calls to `step`

    def reset(self) -> None:
        """Forget the last walk. Call it before each new one."""

    def step(self, sample: SupervisorInput, now: float) -> SupervisorOutput: ...


def within(value: float, limit: float) -> float:
    """A plain float within +-`limit`. From cold caches, numpy would take microseconds."""
    return -limit if value < -limit else limit if value > limit else value
