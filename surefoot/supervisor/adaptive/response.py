"""The adaptive supervisor's model of a policy, on one axis.

    x' = a x + (1 - a) (u + late (u_before - u))
    v  = x + d

x is the velocity that the commands u explain, and the disturbance d is the rest.
"""

from surefoot.supervisor.adaptive.tuning import Tuning


class Lag:
    """The model's velocity under one sequence of commands."""

    def __init__(self, tuning: Tuning) -> None:
        self._rate, self._late = 1.0 - tuning.kept, tuning.late
        self.settle(0.0)

    def settle(self, command: float) -> None:
        self._velocity = self._command = command

    def step(self, command: float) -> float:
        """`command` has been in force since the last step."""
        acting, self._command = command + self._late * (self._command - command), command
        self._velocity += self._rate * (acting - self._velocity)
        return self._velocity
