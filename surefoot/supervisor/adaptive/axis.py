"""The model of the policy on one axis, and what that axis asks of the MPC."""

import math

from surefoot.supervisor.adaptive.map_error import MapError
from surefoot.supervisor.adaptive.tuning import AXES
from surefoot.supervisor.command_map import SCALES, CommandMap
from surefoot.supervisor.config import SUPERVISOR_PERIOD
from surefoot.supervisor.interface import within

SETTLED = 0.05  # m/s between the command and the model's answer to it
LARGEST_DRIFT = 0.06  # m; more lost ground is not made up


class Axis:
    """The policy's map, run beside the robot. Told u, it makes the velocity v:

        x' = a x + (1 - a) gain (u - n dead_band)       a step late
        v  = x + offset + ripple + surprise

    n is this axis's share of the wanted command: a policy that walks forwards has little dead band
    in turning. The offset is the map's error, which a GP learns. u is what the policy really got,
    so no limit winds anything up.
    """

    def __init__(self, index: int, command_map: CommandMap) -> None:
        self._index, self._map, self.tuning = index, command_map, AXES[index]
        self.scale, self._lag = SCALES[index], command_map.lags[index]
        self.kept = math.exp(-SUPERVISOR_PERIOD / self._lag)
        self._error, self._offset, self.certainty = MapError(), 0.0, 0.0
        self.drift = self.residual = 0.0
        self._wanted = self._acting = self._explained = self.expected = 0.0

    def forget(self) -> None:
        self._error.forget()
        self.drift = 0.0

    def observe(
        self, wanted: float, share: float, applied: float, velocity: float, afresh: bool
    ) -> None:
        """`afresh` says that the step before was not seen."""
        self.response = response = self._map.towards(self._index, wanted)
        self.gain = 1 + (response.gain - 1) * abs(share)
        acting = self.gain * (applied - share * response.dead_band)
        if afresh:
            self._wanted, self._acting = wanted, acting
            self.expected, self._explained = velocity, velocity - self._offset
        self._explained += (1 - self.kept) * (self._acting - self._explained)
        self.expected += (1 - self.kept) * (self._wanted - self.expected)
        self._lead = self._lag * (wanted - self._wanted) / SUPERVISOR_PERIOD
        self._wanted, self._acting, self._applied = wanted, acting, applied
        self.share, self.velocity, self.disturbance = share, velocity, velocity - self._explained
        self.settled = abs(wanted - self.expected) * self.scale < SETTLED
        self.mapped = wanted / self.gain + share * response.dead_band  # the map's inverse

    def learn(self, ripple: float, learns: bool) -> None:
        speed, seen = self.scale * self._wanted, self.scale * (self.disturbance - ripple)
        offset, self.certainty = self._error.step(self.share, speed, seen, learns)
        self._offset = offset / self.scale
        self.residual = self.disturbance - self._offset
        if self.settled:  # a ramp has all the acceleration, so what it loses cannot be helped
            lost = SUPERVISOR_PERIOD * (self.velocity - self.expected)
            self.drift = within(self.drift + lost, LARGEST_DRIFT / self.scale)

    def state(self, ripple: float) -> tuple[float, float, float]:
        """The MPC's e, s and c."""
        tuning = self.tuning
        ignored = (1 - tuning.ripple_share) * ripple
        ignored += (1 - tuning.surprise_share) * (self.residual - ripple)
        correction = self.gain * (self._applied - self.mapped) + self._offset - self._lead
        return self.velocity - self._wanted - ignored, self.drift, correction
