"""How the operator's command may change."""

import numpy as np

from surefoot.arrays import Array
from surefoot.safety.machine import ModeMachine
from surefoot.safety.modes import Mode

BRAKING_TIME = 0.5  # s to ramp the command down: a step to zero can trip a policy on rough ground


class CommandShaper:
    """What is left of the operator's command once the machine has answered this tick."""

    def __init__(self) -> None:
        self._cruising = np.zeros(3)

    def step(self, wanted: Array, machine: ModeMachine) -> Array:
        if machine.slowing:
            return self._cruising * max(1 - machine.slowed_for / BRAKING_TIME, 0.0)
        self._cruising = wanted if machine.mode == Mode.WALKING else np.zeros(3)
        return self._cruising
