"""A route as a command source."""

import math

from surefoot.arrays import Array
from surefoot.deploy.operator.source import SILENT, Demand, Situation
from surefoot.deploy.pursuit import Pursuit
from surefoot.deploy.route import Route
from surefoot.safety.envelope import Envelope
from surefoot.safety.interlocks import dead_man_held
from surefoot.safety.modes import Request
from surefoot.safety.programs import RouteChecks

PERIOD = 0.02  # s between updates


class RouteSource:
    """The follower's velocities. It runs on the walk's clock, so it pauses as a script does."""

    manual = False

    def __init__(self, route: Route, envelope: Envelope, hardware: bool) -> None:
        self._pursuit, self._checks = Pursuit(route, envelope), RouteChecks()
        self._hardware = hardware
        self._origin: Array | None = None
        self._updated, self._demand = -PERIOD, SILENT

    def step(self, situation: Situation) -> Demand:
        heard = situation.machine.cruising and not situation.manual
        if not (heard and dead_man_held(situation.remote, self._hardware)):
            self._checks.pause()
            self._demand = Demand(self._demand.wanted)
            return SILENT
        if (dt := situation.walked - self._updated) >= PERIOD:
            self._updated, pursuit = situation.walked, self._pursuit
            wanted = pursuit.step(*self._from_origin(situation.pose), dt)
            faults = self._checks.step(pursuit.advances, situation.located, dt)
            self._demand = Demand(wanted, Request.QUIT if pursuit.arrived else Request.NONE, faults)
        return self._demand

    def _from_origin(self, pose: Array) -> tuple[float, float, float]:
        if self._origin is None:
            self._origin = pose.copy()
        dx, dy, yaw = (pose - self._origin).tolist()
        cos, sin = math.cos(self._origin[2]), math.sin(self._origin[2])
        return cos * dx + sin * dy, cos * dy - sin * dx, yaw
