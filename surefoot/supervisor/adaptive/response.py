"""The adaptive supervisor's model of a policy. Vectors are vx, vy and wz.

    x' = A x + B (u + LATE (u_before - u))        B = 1 - A
    v  = x + d

x is the velocity that the commands u explain, and the disturbance d is the rest. Each axis is a
lag of unit gain, and the share LATE of a command acts a step late.
"""

import numpy as np

from surefoot.arrays import Array
from surefoot.supervisor.config import SUPERVISOR_PERIOD
from surefoot.supervisor.interface import COMMANDED, SupervisorInput

# The middle of seven policies' frequency responses from 0.5 to 3 Hz, on a link of 14 ms.
TIME_CONSTANTS = np.array([0.13, 0.2, 0.025])  # s
LATE = np.array([0.5, 0.75, 0.9])
A: Array = np.exp(-SUPERVISOR_PERIOD / TIME_CONSTANTS)
B: Array = 1.0 - A

RECENT_TIME = 0.27  # s over which the operator's recent command is averaged
STEADY_COMMAND = 0.05  # m/s or rad/s from that, within which the gait stays the same


class Lag:
    """The model's velocity under one sequence of commands."""

    def __init__(self, command: Array) -> None:
        """It starts settled at `command`."""
        self.velocity: Array = command
        self._command = command

    def step(self, command: Array) -> Array:
        """`command` has been in force since the last step."""
        before, self._command = self._command, command
        velocity: Array = A * self.velocity + B * (command + LATE * (before - command))
        self.velocity = velocity
        return velocity


class DisturbanceObserver:
    """An account of one unbroken stretch of a walk, measured against the model.

    `expected` is the model's answer to the operator's command, which is what the robot should do.
    `disturbance` is d. It rests on what the policy really got, so no limit winds anything up.
    """

    def __init__(self, sample: SupervisorInput, now: float) -> None:
        self._explained, self._expected = Lag(sample.applied), Lag(sample.wanted)
        self._last, self.time, self._recent = sample, now, np.zeros(3)
        self._update(sample, sample.twist[COMMANDED])

    def step(self, sample: SupervisorInput, now: float) -> None:
        velocity = sample.twist[COMMANDED]
        # One gyro sample a step would pass its bias and the footfalls' jolts off as slow turning.
        velocity[2] = (sample.heading - self._last.heading) / (now - self.time)
        self._update(sample, velocity)
        self._last, self.time = sample, now

    def _update(self, sample: SupervisorInput, velocity: Array) -> None:
        self.velocity = velocity
        self.expected = self._expected.step(self._last.wanted)
        self.disturbance = velocity - self._explained.step(sample.applied)
        self.correction = sample.applied - self._last.wanted
        self._recent += SUPERVISOR_PERIOD / RECENT_TIME * (sample.wanted - self._recent)
        self.steady = bool(np.abs(sample.wanted - self._recent).max() < STEADY_COMMAND)
