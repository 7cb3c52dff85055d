"""One axis's account of a walk, and what it asks of the MPC."""

from typing import NamedTuple

from surefoot.supervisor.adaptive.tuning import Tuning, blend
from surefoot.supervisor.config import SUPERVISOR_PERIOD
from surefoot.supervisor.interface import within

FREED = 0.12  # by so much smaller than the offset, a disturbance says that a hindrance has gone
UNLEARNING_PACE = 3.0  # then, so that the robot does not lunge


class Lag:
    """The model of a policy on one axis, under one sequence of commands u.

        x' = a x + (1 - a) (u + late (u_before - u))
        v  = x + d

    x is the velocity that the commands explain, and the disturbance d is the rest.
    """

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


class Offset:
    """How far past its command the policy settles: a line fitted by normalised least mean squares.

        offset = slope * wanted + constant

    The slope carries what was learnt at one command over to the next, and to its reverse.
    """

    def __init__(self, tuning: Tuning) -> None:
        self._largest, self._largest_miss = tuning.largest_offset, tuning.largest_miss
        self._split = tuning.even_split**2
        self._slope = self._constant = 0.0

    def at(self, wanted: float) -> float:
        return within(self._slope * wanted + self._constant, self._largest)

    def learn(self, wanted: float, disturbance: float, rate: float) -> None:
        """`rate` is the share of the miss that is taken up."""
        offset = self._slope * wanted + self._constant
        # The way back to zero is never slowed.
        low, high = min(offset - self._largest_miss, 0.0), max(offset + self._largest_miss, 0.0)
        target = within(min(max(disturbance, low), high), self._largest)
        if abs(offset) - abs(target) > FREED:
            rate = min(UNLEARNING_PACE * rate, 1.0)
        step = rate * (target - offset) / (wanted * wanted + self._split)
        self._slope += step * wanted
        self._constant += step * self._split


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
