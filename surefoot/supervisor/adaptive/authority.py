"""How much of its correction the supervisor may use. Each gate gives a share, from 0 to 1."""

import math
from collections.abc import Sequence

from surefoot.estimation.estimate import HEALTHY
from surefoot.supervisor.config import SUPERVISOR_PERIOD

# Each range runs from where the share is 0 to where it is 1.
HEALTH_RANGE = HEALTHY, 0.7
LONGEST_FLIGHT = 0.2  # s with no foot down; after longer the robot is being carried
FADE_OUT, FADE_IN = 0.2, 1.0  # s, between all and none

LURCH_RANGE = 0.24, 0.12  # rad from the usual lean
USUAL_LEAN_TIME = 1.0  # s over which that is averaged, so that a slope soon becomes usual

STALLED, WALKING = 0.4, 0.5  # of the wanted velocity: the gate closes, and opens
PROGRESS_TIME = 0.4  # s over which that is averaged
FIRST_STEPS = 0.8  # s, in which leaning into the walk passes for progress
OPENING_TIME = 0.4  # s
YAW_RADIUS = 0.25  # m; it turns a yaw rate into a speed at the feet
CREEPING = 0.03  # m/s; about this slow, progress cannot be told from noise

# rad RMS. Even gaits on flat ground measure under 0.016, and limps and rough ground 0.02 to 0.06.
EVEN_RANGE = 0.03, 0.015
PUSH_RANGE = 0.075, 0.05
TRIP_RANGE = 0.14, 0.08  # rad from the usual lean
STEP_TIME, SWAY_TIME = 0.2, 0.6  # s: to average the steps out of the lean, and the sway's square
POSTURE_TIME = 1.2  # s from rest in which the policy finds its walking posture
RECOVERY_TIME = 3.0  # s, from none to all


def ramp(value: float, zero: float, one: float) -> float:
    share = (value - zero) / (one - zero)
    return 0.0 if share < 0.0 else 1.0 if share > 1.0 else share


class FootingGate:
    """A gate that closes when the robot is lifted, or its velocity estimate is unhealthy."""

    def __init__(self) -> None:
        self._share, self._flight = 1.0, 0.0

    def step(self, health: float, contacts: Sequence[float]) -> float:
        self._flight = 0.0 if max(contacts) > 0.5 else self._flight + SUPERVISOR_PERIOD
        sound = self._flight <= LONGEST_FLIGHT and not math.isnan(health)
        earned = ramp(health, *HEALTH_RANGE) if sound else 0.0
        lowest = self._share - SUPERVISOR_PERIOD / FADE_OUT
        self._share = min(max(earned, lowest), self._share + SUPERVISOR_PERIOD / FADE_IN)
        return self._share


class StumbleGate:
    """A gate that closes while the trunk lurches, to leave the recovery to the policy.

    A lean is gravity's x and y in the base frame, as a complex number.
    """

    def __init__(self) -> None:
        self._usual: complex | None = None
        self.lurch = 0.0  # rad from the usual lean

    def step(self, lean: complex) -> float:
        usual = lean if self._usual is None else self._usual
        self._usual = usual + SUPERVISOR_PERIOD / USUAL_LEAN_TIME * (lean - usual)
        self.lurch = abs(lean - usual)
        return ramp(self.lurch, *LURCH_RANGE)


class StallGate:
    """A gate that opens once the policy walks by itself. One that is stuck trips if it is pushed.

    progress = mean(velocity . wanted / wanted . wanted)
    """

    def __init__(self) -> None:
        self._progress = self._share = 0.0
        self._open = False

    @property
    def moving(self) -> bool:
        return self._progress > STALLED

    def step(self, wanted: Sequence[float], velocity: Sequence[float], elapsed: float) -> float:
        """Both are vx, vy and wz. `elapsed` is the time since the start from rest."""
        progress = min(_dot(velocity, wanted) / (_dot(wanted, wanted) + CREEPING**2), 1.0)
        self._progress += SUPERVISOR_PERIOD / PROGRESS_TIME * (progress - self._progress)
        needed = STALLED if self._open else WALKING
        self._open = self._progress > needed and elapsed > FIRST_STEPS
        change = SUPERVISOR_PERIOD / (OPENING_TIME if self._open else -FADE_OUT)
        self._share = ramp(self._share + change, 0.0, 1.0)
        return self._share


def _dot(a: Sequence[float], b: Sequence[float]) -> float:
    return a[0] * b[0] + a[1] * b[1] + YAW_RADIUS**2 * a[2] * b[2]


class SwayBackoff:
    """Two shares that fall at once when the trunk's lean wanders from stride to stride.

        sway = rms(mean over a step of the lean - usual lean)

    A limp or rough ground is no error to correct: feedback arrives out of phase and feeds it. So
    `even` is for the parts that only an even gait gains from, and `push` for speeding it up.
    """

    def __init__(self) -> None:
        self.even = self.push = 1.0
        self._lean = self._usual = 0j
        self._mean_square = 0.0

    def step(self, lean: complex, lurch: float, elapsed: float) -> None:
        self._lean += SUPERVISOR_PERIOD / STEP_TIME * (lean - self._lean)
        if elapsed < POSTURE_TIME:
            self._usual, lurch = self._lean, 0.0
        self._usual += SUPERVISOR_PERIOD / USUAL_LEAN_TIME * (self._lean - self._usual)
        square = abs(self._lean - self._usual) ** 2
        self._mean_square += SUPERVISOR_PERIOD / SWAY_TIME * (square - self._mean_square)
        sway, recovery = math.sqrt(self._mean_square), SUPERVISOR_PERIOD / RECOVERY_TIME
        self.even = min(ramp(sway, *EVEN_RANGE), self.even + recovery)
        self.push = min(ramp(sway, *PUSH_RANGE), ramp(lurch, *TRIP_RANGE), self.push + recovery)
