"""One axis's account of a walk, and what it asks of the MPC."""

from typing import NamedTuple

from surefoot.supervisor.adaptive.offset import Offset, within
from surefoot.supervisor.adaptive.response import Lag
from surefoot.supervisor.adaptive.tuning import Tuning, blend
from surefoot.supervisor.config import SUPERVISOR_PERIOD


class Aim(NamedTuple):
    """An axis's part of the MPC's first state, and the steady correction beneath it."""

    error: float
    drift: float
    correction: float  # the last, beyond the steady one
    steady: float


class Axis:
    """A disturbance observer that tells three parts apart, and opposes a share of each.

        disturbance = offset + ripple + surprise

    `expected` is the model's answer to the operator's command, which is what the robot should do.
    `disturbance` rests on what the policy really got, so no limit winds anything up.
    """

    def __init__(self, tuning: Tuning) -> None:
        self.tuning, self.offset = tuning, Offset(tuning)
        self._explained, self._expected = Lag(tuning), Lag(tuning)
        self._drift_kept = tuning.drift_kept
        self._wanted = self._correction = self.drift = 0.0
        self.velocity = self.expected = self.disturbance = self.surprise = 0.0

    def settle(self, wanted: float, applied: float) -> None:
        """Take these commands to have held for long, since the steps before were not seen."""
        self._wanted = wanted
        self._expected.settle(wanted)
        self._explained.settle(applied)

    def observe(self, wanted: float, applied: float, velocity: float) -> None:
        self.velocity = velocity
        self.expected = self._expected.step(self._wanted)
        self.disturbance = velocity - self._explained.step(applied)
        self._correction, self._wanted = applied - self._wanted, wanted

    def aim(self, ripple: float, opposed: float, even: float, authority: float) -> Aim:
        """`opposed` is the part of `ripple` to oppose, and `authority` the share of the offset."""
        tuning, offset = self.tuning, self.offset.at(self.expected)
        self.surprise = self.disturbance - ripple - offset
        miss = self.velocity - self.expected - ripple + opposed
        ignored = (1 - authority) * offset + (
            1 - blend(tuning.surprise_share, even)
        ) * self.surprise
        error = miss - ignored
        # A course that is held for good counts every miss. Ground is lost only by what is opposed.
        lost = miss if self._drift_kept == 1 else authority * error
        drift = self._drift_kept * self.drift + SUPERVISOR_PERIOD * lost
        self.drift = within(drift, tuning.largest_drift)
        made_up = blend(tuning.drift_share, even) * self.drift
        steady = -authority * self.offset.at(self._wanted)
        return Aim(error, made_up, self._correction - steady, steady)
