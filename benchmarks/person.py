"""A simulated walk with a person at the virtual remote."""

import math

import numpy as np

from surefoot.evaluation.scenario import Scenario, Walk
from surefoot.go2.remote import L2, SELECT, START, A, B, Remote
from surefoot.go2.state import QUATERNION
from surefoot.safety.faults import Fault
from surefoot.safety.modes import Mode
from surefoot.safety.remote_checks import DEAD_ZONE
from surefoot.sim2real.physics.interface import VELOCITY
from surefoot.sim2real.run_config import RunConfig
from surefoot.trials.endings import is_down


class Person(Walk):
    """A walk whose every method works the remote and lets time pass."""

    STAND = L2 | A

    def __init__(self, policy, **settings) -> None:
        config = RunConfig(**{"catch": "none"} | settings)
        super().__init__(Scenario(policy, config, hook=Person._watch))
        self.envelope = self.mission.envelope()
        self.tilt = self.descent = 0.0  # the worst so far: rad, and m/s

    def _watch(self) -> None:
        readings = self.robot.physics.readings
        _, x, y, _ = readings[QUATERNION].tolist()
        self.tilt = max(self.tilt, math.acos(max(1 - 2 * (x * x + y * y), -1)))
        self.descent = max(self.descent, -readings[VELOCITY][2])

    @property
    def stop(self) -> Fault:
        return Fault(self.tick.stop_reason)

    @property
    def rolled(self) -> bool:
        return is_down(self.tilt)

    def press(self, keys: int) -> None:
        for remote in (Remote(), Remote(keys), Remote()):
            self.robot.remote = remote
            self.wait(0.05)

    def steer(self, command, seconds: float) -> bool:
        """Slam the sticks to ask for `command`. Whether the robot walked on without a stop."""
        full = np.where(np.array(command) > 0, self.envelope.high, -self.envelope.low)
        travel = np.clip(np.divide(command, np.maximum(full, 1e-9)), -1, 1)
        vx, vy, wz = (np.sign(travel) * DEAD_ZONE + (1 - DEAD_ZONE) * travel).tolist()
        self.robot.remote = Remote(left_y=vx, left_x=-vy, right_x=-wz)
        return not self.wait(seconds, lambda _: self.tick.stop_reason)

    def stand(self) -> bool:
        self.press(self.STAND)
        self.wait(2.6, lambda _: self.tick.mode in (Mode.IDLE, Mode.DAMPED))
        return self.tick.mode == Mode.STANDING

    def start(self) -> bool:
        self.press(START)
        return self.tick.mode == Mode.WALKING

    def begin(self) -> bool:
        """From lying at the start of the run to walking."""
        self.wait(0.5)
        return self.stand() and self.start()

    def emergency_stop(self) -> None:
        self.robot.remote = self.robot.remote._replace(keys=L2 | B)
        self.wait(0.2)
        self.robot.remote = Remote()
        self.wait(1.5)

    def rearm(self) -> bool:
        self.press(L2 | SELECT)
        return not self.stop

    def lie_down(self) -> None:
        """Stop walking, and lie down as soon as the robot lets us."""
        self.press(self.STAND)
        self.wait(5, lambda _: self.tick.mode != Mode.WALKING)
        self.press(self.STAND)
        self.wait(3, lambda _: self.tick.mode in (Mode.IDLE, Mode.DAMPED))
