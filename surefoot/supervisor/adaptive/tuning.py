"""The adaptive supervisor's one setting, axis by axis. Speeds are in m/s, or rad/s for yaw."""

import math
from typing import NamedTuple

from surefoot.supervisor.config import SUPERVISOR_PERIOD


class Tuning(NamedTuple):
    """One axis's constants. A pair holds the value for an uneven gait, then for an even one."""

    # The model: the middle of seven policies' responses from 0.5 to 3 Hz, on a link of 14 ms.
    time_constant: float  # s
    late: float  # the share of a command that acts a step late
    # The offset.
    learning_time: tuple[float, float]  # s; faster, and it would chase the policy's own sway
    even_split: float  # the command at which its slope and its constant learn equally fast
    largest_miss: float  # a larger one is a lurch, and counts as this
    largest_offset: float
    # How much of each is opposed.
    ripple_share: tuple[float, float]
    surprise_share: tuple[float, float]
    # Lost distance or heading.
    drift_time: float  # s in which it is forgiven
    largest_drift: float  # m or rad
    drift_share: tuple[float, float]  # that is made up
    # Weights on the squares, beside 1 on the velocity's error.
    drift_weight: float
    correction_weight: float
    activity_weight: float

    @property
    def kept(self) -> float:
        """The share of the model's velocity that is left after a step."""
        return math.exp(-SUPERVISOR_PERIOD / self.time_constant)

    @property
    def drift_kept(self) -> float:
        return math.exp(-SUPERVISOR_PERIOD / self.drift_time)


FORWARD = Tuning(
    time_constant=0.13,
    late=0.5,
    learning_time=(2.0, 0.8),
    even_split=0.1,
    largest_miss=0.25,
    largest_offset=0.33,
    ripple_share=(0.85, 0.7),
    surprise_share=(0.0, 1.0),  # on an uneven gait, it shakes every other axis
    drift_time=0.6,
    largest_drift=0.05,
    drift_share=(0.0, 1.0),
    drift_weight=15.0,
    correction_weight=0.12,
    activity_weight=0.3,
)
SIDEWAYS = Tuning(
    time_constant=0.2,
    late=0.75,
    learning_time=(3.0, 3.0),
    even_split=0.2,
    largest_miss=0.08,
    largest_offset=0.3,
    ripple_share=(0.3, 0.3),  # a policy balances by its sway, and leans if much of it is opposed
    surprise_share=(0.4, 0.8),
    drift_time=math.inf,
    largest_drift=0.15,
    drift_share=(0.15, 0.5),  # a firm hold on the line upsets a policy at the edge of its balance
    drift_weight=1.0,
    correction_weight=0.2,
    activity_weight=0.3,
)
YAW = Tuning(
    time_constant=0.025,
    late=0.9,
    learning_time=(1.0, 1.0),
    even_split=0.4,
    largest_miss=0.15,
    largest_offset=0.5,
    ripple_share=(0.9, 0.9),
    surprise_share=(0.3, 0.3),  # most has passed before a correction could meet it
    drift_time=math.inf,
    largest_drift=0.15,
    drift_share=(1.0, 1.0),
    drift_weight=3.0,
    correction_weight=0.4,
    activity_weight=0.15,
)
AXES = FORWARD, SIDEWAYS, YAW


def blend(pair: tuple[float, float], even: float) -> float:
    return pair[0] + even * (pair[1] - pair[0])
