"""How fast the operator's command may change, whichever source it comes from."""

import math

import numpy as np

from surefoot.arrays import Array
from surefoot.safety.config import SafetyConfig
from surefoot.safety.machine import ModeMachine

_AT_REST = np.zeros(3)
_AT_REST.flags.writeable = False


class CommandShaper:
    """A rate limiter: |d(vx, vy)/dt| <= max_acceleration, and |dwz/dt| <= max_yaw_acceleration.

    A step trips many policies. The command moves in a straight line, so all axes arrive together
    and a curve keeps its radius. From speed v it reaches zero after v^2 / (2 a) metres.
    """

    def __init__(self, config: SafetyConfig) -> None:
        self._linear, self._angular = config.max_acceleration, config.max_yaw_acceleration
        self._steps_pass = not config.envelope  # to run a method as it was published
        self.command = _AT_REST

    @property
    def braked(self) -> bool:
        return self.command is _AT_REST

    def step(self, wanted: Array, machine: ModeMachine, dt: float) -> Array:
        """What is left of `wanted` once the machine has answered this tick's faults and request."""
        if machine.cruising:
            self.command = wanted if self._steps_pass else self._towards(wanted, dt)
        else:
            self.command = self._towards(_AT_REST, dt) if machine.slowing else _AT_REST
        return self.command

    def _towards(self, goal: Array, dt: float) -> Array:
        if goal is self.command:
            return goal
        change = goal - self.command
        vx, vy, wz = change.tolist()
        needed = max(math.hypot(vx, vy) / self._linear, abs(wz) / self._angular)  # s
        return goal if needed <= dt else self.command + change * (dt / needed)
