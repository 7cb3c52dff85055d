"""How far past its command the policy settles, on one axis."""

from surefoot.supervisor.adaptive.tuning import Tuning

FREED = 0.12  # by so much smaller than the offset, a disturbance says that a hindrance has gone
UNLEARNING_PACE = 3.0  # then, so that the robot does not lunge


def within(value: float, limit: float) -> float:
    return -limit if value < -limit else limit if value > limit else value


class Offset:
    """A line through the disturbance, fitted by normalised least mean squares.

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
