"""How much of its correction the supervisor may use, given how far it can trust the estimate."""

from surefoot.arrays import Array
from surefoot.supervisor.config import PERIOD

UNHEALTHY, FULLY_HEALTHY = 0.5, 0.7  # the estimate's health
LONGEST_FLIGHT = 0.2  # s with no foot down; after longer the robot is being carried
FADE_OUT, FADE_IN = 0.2, 1.0  # s, between all and none


class Authority:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._share, self._flight = 1.0, 0.0

    def step(self, health: float, contacts: Array) -> float:
        """From 0 to 1."""
        self._flight = 0.0 if max(contacts.tolist()) > 0.5 else self._flight + PERIOD
        earned = (health - UNHEALTHY) / (FULLY_HEALTHY - UNHEALTHY)
        if self._flight > LONGEST_FLIGHT or not earned > 0:
            earned = 0.0
        lowest, highest = self._share - PERIOD / FADE_OUT, self._share + PERIOD / FADE_IN
        self._share = min(max(earned, lowest), highest, 1.0)
        return self._share
