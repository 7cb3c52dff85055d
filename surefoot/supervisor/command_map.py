"""A policy's map from command to motion, as a batch of simulated robots measured it."""

from typing import Annotated, NamedTuple

from pydantic import Field

from surefoot.safety.config import SafetyConfig
from surefoot.safety.envelope import FULL_CORRECTION_AT
from surefoot.settings import Settings
from surefoot.supervisor.config import TimeConstant

TURN_RADIUS = 0.5  # m. Policies take 1 rad/s to be about as much as 0.5 m/s.
SCALES = 1.0, 1.0, TURN_RADIUS  # from vx, vy and wz to m/s
MOVES = 1 / 3  # of its command. A robot that makes less is leaning, or shuffling.


class Way(NamedTuple):
    """One of the six ways to go."""

    name: str
    axis: int
    sign: int

    @property
    def unit(self) -> str:
        return "rad/s" if self.axis == 2 else "m/s"


_NAMES = "forward", "backward", "left", "right", "turn_left", "turn_right"
WAYS = tuple(Way(name, index // 2, (-1) ** index) for index, name in enumerate(_NAMES))


class Response(Settings):
    """How the median robot answers a command one way, in m/s or rad/s. While it steps,

    speed = gain (command - dead_band)
    """

    gain: Annotated[float, Field(gt=0)] = 1.0
    dead_band: float = 0.0
    start: float = 0.0  # the command that starts it from rest
    push: float = 0.0  # and the one that starts nearly any robot
    may_push: bool = False  # False where that tips robots whose feet stay planted
    # The slowest steady speed: told less, it stops. None if it never moved.
    slowest: float | None = 0.0

    @property
    def sustaining(self) -> float:
        """The least command that keeps it going."""
        return self.push if self.slowest is None else self.dead_band + self.slowest / self.gain


class CommandMap(Settings):
    """A `Response` for each of `WAYS`, and each axis's lag.

    By default it is of a policy that follows its commands, and that is never pushed to start.
    """

    ways: Annotated[tuple[Response, ...], Field(min_length=6, max_length=6)] = (Response(),) * 6
    lags: tuple[TimeConstant, TimeConstant, TimeConstant] = (0.15, 0.2, 0.06)  # s

    def towards(self, axis: int, value: float) -> Response:
        return self.ways[2 * axis + (value < 0)]

    def slowest_speeds(self, safety: SafetyConfig) -> dict[str, float | None]:
        """By way, the least command that `adaptive` gets going from rest. None if none does.

        Where it may push, that is the least whose allowed correction reaches the policy's start.
        Pulses are only claimed where all of that correction is allowed.
        """
        found: dict[str, float | None] = {}
        for way, response in zip(WAYS, self.ways, strict=True):
            reach, full = safety.max_correction[way.axis], FULL_CORRECTION_AT[way.axis]
            start, steady = response.start, response.slowest
            least = max(start, response.sustaining)
            if response.may_push:
                least = max(start - reach, start / (1 + reach / full), min(steady or 0.0, full))
            found[way.name] = None if steady is None else round(least, 2)
        return found
