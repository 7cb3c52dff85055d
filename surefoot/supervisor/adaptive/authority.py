"""How much of its correction the supervisor may use."""

from surefoot.arrays import Array
from surefoot.estimation.estimate import HEALTHY
from surefoot.go2.rotations import projected_gravity
from surefoot.supervisor.config import PERIOD

FULLY_HEALTHY = 0.7  # the estimate's health
LONGEST_FLIGHT = 0.2  # s with no foot down; after longer the robot is being carried
FADE_OUT, FADE_IN = 0.2, 1.0  # s, between all and none
SWAY, STUMBLE = 0.12, 0.24  # rad from the usual lean
USUAL_LEAN_TIME = 1.0  # s over which that is averaged, so that a slope soon becomes usual
RINGING = 0.25  # rad/s RMS of the yaw rate's residual; sound walks stay under it
RINGING_TIME = 1.0  # s over which that is averaged
BACK_OFF, RECOVER = 1.5, 20.0  # s, between all and none
LEAST_SHARE = 0.1


class Authority:
    """Follows how far the velocity estimate can be trusted."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._share, self._flight = 1.0, 0.0

    def step(self, health: float, contacts: Array) -> float:
        """From 0 to 1."""
        self._flight = 0.0 if max(contacts.tolist()) > 0.5 else self._flight + PERIOD
        earned = (health - HEALTHY) / (FULLY_HEALTHY - HEALTHY)
        if self._flight > LONGEST_FLIGHT or not earned > 0:
            earned = 0.0
        lowest, highest = self._share - PERIOD / FADE_OUT, self._share + PERIOD / FADE_IN
        self._share = min(max(earned, lowest), highest, 1.0)
        return self._share


class Poise:
    """Tells a stumble, in which a correction would only fight the policy's own recovery."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._usual: complex | None = None

    def step(self, quaternion: Array) -> float:
        """1 while the trunk keeps its usual lean, falling to 0 as it lurches away from that."""
        lean = complex(*projected_gravity(quaternion)[:2])
        usual = lean if self._usual is None else self._usual
        self._usual = usual + PERIOD / USUAL_LEAN_TIME * (lean - usual)
        return min(max((STUMBLE - abs(lean - usual)) / (STUMBLE - SWAY), 0.0), 1.0)


class Restraint:
    """Backs off when a slow link makes the loop ring. Yaw, the fastest axis, rings first."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._share, self._mean_square = 1.0, 0.0

    def step(self, yaw_residual: float) -> float:
        """The share of the MPC's correction to use. The steady correction is too slow to ring."""
        self._mean_square += PERIOD / RINGING_TIME * (yaw_residual**2 - self._mean_square)
        change = -PERIOD / BACK_OFF if self._mean_square > RINGING**2 else PERIOD / RECOVER
        self._share = min(max(self._share + change, LEAST_SHARE), 1.0)
        return self._share
