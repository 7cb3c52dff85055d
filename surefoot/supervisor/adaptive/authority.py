"""How much of its correction the supervisor may use. Each gate gives a share, from 0 to 1."""

import math

import numpy as np

from surefoot.arrays import Array
from surefoot.estimation.estimate import HEALTHY
from surefoot.go2.rotations import projected_gravity
from surefoot.supervisor.config import SUPERVISOR_PERIOD

# Each range runs from where the share is 0 to where it is 1.
HEALTH_RANGE = HEALTHY, 0.7
LONGEST_FLIGHT = 0.2  # s with no foot down; after longer the robot is being carried
FADE_OUT, FADE_IN = 0.2, 1.0  # s, between all and none

LURCH_RANGE = 0.24, 0.12  # rad from the usual lean
USUAL_LEAN_TIME = 1.0  # s over which that is averaged, so that a slope soon becomes usual

STALLED, WALKING = 0.4, 0.5  # of the wanted velocity: the gate closes, and opens
FIRST_STEPS = 0.8  # s, in which leaning into the walk passes for progress
OPENING_TIME = 0.4  # s
PROGRESS_TIME = 0.4  # s over which that is averaged
AT_THE_FEET = np.array([1.0, 1.0, 0.25])  # turns vx, vy and wz into m/s there
CREEPING = 0.03  # m/s; about this slow, progress cannot be told from noise

SWERVE_RANGE = 0.14, 0.09  # m/s RMS of sideways speed that neither command nor gait explains
SWERVE_TIME = 0.8  # s over which that is averaged
TRIP_RANGE = 0.14, 0.08  # rad from the usual lean
RECOVERY_TIME = 6.0  # s, from none to all


def _ramp(value: float, zero: float, one: float) -> float:
    return min(max((value - zero) / (one - zero), 0.0), 1.0)


class FootingGate:
    """A gate that closes when the robot is lifted, or its velocity estimate is unhealthy."""

    def __init__(self) -> None:
        self._share, self._flight = 1.0, 0.0

    def step(self, health: float, contacts: Array) -> float:
        self._flight = 0.0 if max(contacts.tolist()) > 0.5 else self._flight + SUPERVISOR_PERIOD
        sound = self._flight <= LONGEST_FLIGHT and not math.isnan(health)
        earned = _ramp(health, *HEALTH_RANGE) if sound else 0.0
        lowest = self._share - SUPERVISOR_PERIOD / FADE_OUT
        self._share = min(max(earned, lowest), self._share + SUPERVISOR_PERIOD / FADE_IN)
        return self._share


class StumbleGate:
    """A gate that closes while the trunk lurches, to leave the recovery to the policy."""

    def __init__(self) -> None:
        self._usual: complex | None = None
        self.lurch = 0.0  # rad from the usual lean

    def step(self, quaternion: Array) -> float:
        lean = complex(*projected_gravity(quaternion)[:2])
        usual = lean if self._usual is None else self._usual
        self._usual = usual + SUPERVISOR_PERIOD / USUAL_LEAN_TIME * (lean - usual)
        self.lurch = abs(lean - usual)
        return _ramp(self.lurch, *LURCH_RANGE)


class StallGate:
    """A gate that opens once the policy walks by itself. One that is stuck trips if it is pushed.

    progress = mean(velocity . wanted / wanted . wanted)
    """

    def __init__(self) -> None:
        self._progress = self._elapsed = self._share = 0.0
        self._open = False

    def step(self, wanted: Array, velocity: Array) -> float:
        wanted, velocity = AT_THE_FEET * wanted, AT_THE_FEET * velocity
        progress = min(velocity.dot(wanted) / (wanted.dot(wanted) + CREEPING**2), 1.0)
        self._progress += SUPERVISOR_PERIOD / PROGRESS_TIME * (progress - self._progress)
        self._elapsed += SUPERVISOR_PERIOD
        needed = STALLED if self._open else WALKING
        self._open = self._progress > needed and self._elapsed > FIRST_STEPS
        change = SUPERVISOR_PERIOD / (OPENING_TIME if self._open else -FADE_OUT)
        self._share = min(max(self._share + change, 0.0), 1.0)
        return self._share


class PushBackoff:
    """A back-off for a policy that swerves or trips, which more speed would only upset."""

    def __init__(self) -> None:
        self._share, self._mean_square = 1.0, 0.0

    def step(self, swerve: float, lurch: float) -> float:
        self._mean_square += SUPERVISOR_PERIOD / SWERVE_TIME * (swerve**2 - self._mean_square)
        earned = min(_ramp(math.sqrt(self._mean_square), *SWERVE_RANGE), _ramp(lurch, *TRIP_RANGE))
        self._share = min(earned, self._share + SUPERVISOR_PERIOD / RECOVERY_TIME)
        return self._share
