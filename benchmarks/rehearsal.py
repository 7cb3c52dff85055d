"""A lockstep run with a person at the virtual remote, and what the simulator saw of it."""

import math

import numpy as np

from surefoot.deploy.catch.lineup import Lineup
from surefoot.deploy.loops.policy import mission_of
from surefoot.go2.remote import L2, SELECT, START, A, B, Remote
from surefoot.go2.state import QUATERNION
from surefoot.safety.faults import Fault
from surefoot.safety.modes import Mode
from surefoot.safety.remote_checks import DEAD_ZONE
from surefoot.sim2real.lockstep import Lockstep
from surefoot.sim2real.physics.interface import VELOCITY
from surefoot.sim2real.run_config import RunConfig
from surefoot.sim2real.virtual_go2 import VirtualGo2
from surefoot.trials import channels
from surefoot.trials.endings import FALLEN_TILT


class Rehearsal:
    """Each method works the remote and lets time pass. Nothing is logged."""

    STAND = L2 | A

    def __init__(self, policy, **settings) -> None:
        config = RunConfig(**{"catch": "none"} | settings)
        lineup = Lineup.of([policy], config)
        mission = mission_of(lineup, ["policy"], config, None)
        self.envelope, self.robot = mission.envelope(), VirtualGo2(config.virtual_robot())
        self.run = Lockstep(lineup, mission, self.robot, wire=False)
        self._steps = self.run.steps(self)
        self.tilt = self.descent = 0.0  # the worst so far: rad, and m/s

    def write(self, *_: object) -> None:
        """As the run's sink."""

    @property
    def tick(self):
        return self.run.bus[channels.GUARD].value

    @property
    def stop(self) -> Fault:
        return Fault(self.tick.stop_reason)

    @property
    def rolled(self) -> bool:
        return self.tilt > FALLEN_TILT

    def wait(self, seconds: float, until=lambda tick: False) -> bool:
        """Whether `until` came true."""
        for step, _ in zip(range(round(500 * seconds)), self._steps, strict=False):
            if until(self.tick):
                return True
            if step % 5 == 0:
                readings = self.robot.physics.readings
                _, x, y, _ = readings[QUATERNION].tolist()
                self.tilt = max(self.tilt, math.acos(max(1 - 2 * (x * x + y * y), -1)))
                self.descent = max(self.descent, -readings[VELOCITY][2])
        return False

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
        return not self.wait(seconds, lambda tick: tick.stop_reason)

    def stand(self) -> bool:
        self.press(self.STAND)
        self.wait(2.6, lambda tick: tick.mode in (Mode.IDLE, Mode.DAMPED))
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
        self.wait(5, lambda tick: tick.mode != Mode.WALKING)
        self.press(self.STAND)
        self.wait(3, lambda tick: tick.mode in (Mode.IDLE, Mode.DAMPED))
