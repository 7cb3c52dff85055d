"""The adaptive supervisor's one setting, axis by axis. All else about an axis is the policy's."""

from typing import NamedTuple


class Tuning(NamedTuple):
    """One axis's constants."""

    # The shares that feedback opposes. A policy balances by its sway, and most of a jolt in yaw
    # has passed before a correction could meet it.
    ripple_share: float
    surprise_share: float
    # Weights on the squares, beside 1 on the velocity's error.
    drift_weight: float
    correction_weight: float
    change_weight: float


AXES = (
    Tuning(0.9, 0.85, 0.5, 0.17, 0.45),  # forward
    Tuning(0.3, 0.15, 0.8, 0.12, 0.5),  # sideways
    Tuning(1.0, 0.08, 5.0, 0.2, 0.2),  # yaw
)
