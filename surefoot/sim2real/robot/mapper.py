"""The virtual robot's mapper: height scans of the terrain, as late and as wrong as a real one's."""

import math
from collections import deque

import numpy as np

from surefoot.deploy.mission import Mission
from surefoot.go2.rotations import roll_pitch_yaw
from surefoot.sim2real.virtual_go2 import VirtualGo2
from surefoot.trials.records import OutsideSample, Truth

DRIFT_TIME = 5.0  # s over which the map's offset changes
_OVERHEAD = 0.8  # m above the base: what is all higher is a roof, and not the next stairs


class VirtualMapper:
    """A source of scan = z_base - z_ground(point + drift) + noise, each `delay` old on arrival.

    The drift in x, y and z is an Ornstein-Uhlenbeck process. Channels of the user's stay at rest.
    """

    def __init__(self, mission: Mission, robot: VirtualGo2) -> None:
        self._config, self._robot = robot.config.mapper, robot
        self._points = mission.policy.outside.scan_points
        self._rest = np.concatenate([*mission.policy.outside.rest.values()])
        self._random = np.random.default_rng([robot.config.seed, 7])
        self._drift = self._random.normal(0, self._config.drift, 3)
        self._next_scan = -math.inf
        self._in_transit: deque[OutsideSample] = deque()
        self._measure(robot.truth())  # loads its libraries now, and not in the first tick

    def step(self, truth: Truth) -> OutsideSample | None:
        """Call it with every truth. Returns the sample that arrives now, if one does."""
        now, config = truth.time, self._config
        if now >= self._next_scan - 0.001:
            self._next_scan = max(self._next_scan, now - 0.5 / config.rate) + 1 / config.rate
            self._in_transit.append(self._measure(truth))
        arrived = None
        while self._in_transit and now - self._in_transit[0].measured >= config.delay - 0.001:
            arrived = self._in_transit.popleft()._replace(time=now)
        return arrived

    def _measure(self, truth: Truth) -> OutsideSample:
        config, values = self._config, self._rest.copy()
        if self._points is not None:
            kept = math.exp(-1 / (config.rate * DRIFT_TIME))
            shake = config.drift * math.sqrt(1 - kept**2)
            self._drift = kept * self._drift + self._random.normal(0, shake, 3)
            x, y, z = truth.position + self._drift
            yaw = roll_pitch_yaw(truth.quaternion)[2]
            cos, sin = math.cos(yaw), math.sin(yaw)
            points = self._points @ [[cos, sin], [-sin, cos]] + [x, y]
            ground = self._robot.terrain.heights(points, z + _OVERHEAD)
            values[: len(points)] = z - ground + self._random.normal(0, config.noise, len(points))
        return OutsideSample(truth.time, truth.time, values)


def mapper_for(mission: Mission, robot: VirtualGo2) -> VirtualMapper | None:
    """None unless the run's outside observations come from its simulator."""
    needed = mission.needs_outside and not mission.takes_outside
    return VirtualMapper(mission, robot) if needed else None
