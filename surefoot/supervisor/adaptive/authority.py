"""When the supervisor leaves the operator's command alone."""

import math
from collections.abc import Sequence
from operator import sub

from surefoot.supervisor.command_map import MOVES
from surefoot.supervisor.config import SUPERVISOR_PERIOD

LEAST_HEALTH = 0.6  # of the estimate
LONGEST_FLIGHT = 0.2  # s with no foot down; after longer the robot is being carried
LURCH = 0.12  # rad from the usual lean
USUAL_LEAN_TIME = 1.0  # s over which that is averaged, so that a slope soon becomes usual
RECOVERY_TIME = 0.4  # s

STEPPING, STEP_TIME = 0.6, 0.2  # rad/s of the fastest joint, over so many s
PROGRESS_TIME = 0.4  # s over which the velocity is averaged
PATIENCE = 2.0  # s for which a robot that gets nowhere is pushed


class Footing:
    """Whether the robot steps, and whether it is fit to be corrected.

    It is not while it is lifted, while its estimate is unhealthy, or in a stumble. Over planted
    feet no lean becomes usual, so a robot that is being tipped counts as stumbling. A lean is
    gravity's x and y in the base frame, as a complex number.
    """

    def __init__(self) -> None:
        self._q: Sequence[float] = ()
        self._usual: complex | None = None
        self._fastest_joint, self._flight, self._sound_for = 0.0, 0.0, math.inf

    @property
    def stepping(self) -> bool:
        return self._fastest_joint > STEPPING

    @property
    def sound(self) -> bool:
        return self._sound_for > RECOVERY_TIME

    def step(
        self,
        q: Sequence[float],
        lean: complex,
        contacts: Sequence[float],
        health: float,
        idle: bool,
    ) -> None:
        """`idle` says that the operator wants no motion."""
        fastest = max(map(abs, map(sub, q, self._q)), default=0.0) / SUPERVISOR_PERIOD
        self._fastest_joint += SUPERVISOR_PERIOD / STEP_TIME * (fastest - self._fastest_joint)
        self._q, usual = q, lean if self._usual is None else self._usual
        rate = (self.stepping or idle) * SUPERVISOR_PERIOD / USUAL_LEAN_TIME
        self._usual = usual + rate * (lean - usual)
        self._flight = 0.0 if max(contacts) > 0.5 else self._flight + SUPERVISOR_PERIOD
        sound = self._flight <= LONGEST_FLIGHT and health >= LEAST_HEALTH
        sound &= abs(lean - usual) < LURCH
        self._sound_for = self._sound_for + SUPERVISOR_PERIOD if sound else 0.0


class Progress:
    """Whether the robot goes where it is told, and for how long it has failed to."""

    def __init__(self) -> None:
        self._made, self._expected = [0.0] * 3, [0.0] * 3
        self.moving, self._stalled_for = False, 0.0

    @property
    def hopeless(self) -> bool:
        """Until it moves by itself, or the operator asks for something else."""
        return self._stalled_for > PATIENCE

    def step(
        self, velocity: Sequence[float], expected: Sequence[float], stepping: bool, behind: bool
    ) -> None:
        """Both are in m/s. The rest between two pulses is no stall: the robot is not `behind`."""
        rate, made, asked = SUPERVISOR_PERIOD / PROGRESS_TIME, 0.0, 0.0
        for axis in range(3):
            self._made[axis] += rate * (velocity[axis] - self._made[axis])
            self._expected[axis] += rate * (expected[axis] - self._expected[axis])
            made += self._made[axis] * self._expected[axis]
            asked += self._expected[axis] ** 2
        self.moving = stepping and made > MOVES * asked
        self._stalled_for = 0.0 if self.moving else self._stalled_for + SUPERVISOR_PERIOD * behind

    def try_again(self) -> None:
        self._stalled_for = 0.0
