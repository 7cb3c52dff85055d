"""A bumpless transfer of the legs, from one source of joint targets to another."""

import numpy as np

from surefoot.arrays import Array

MIN_KP = 5.0  # N m/rad, to divide by where a joint has no stiffness


def smoothstep(progress: float) -> float:
    progress = min(max(progress, 0.0), 1.0)
    return progress * progress * (3 - 2 * progress)


def targets_for(torque: Array, q: Array, kp: Array | float) -> Array:
    """Those at which a joint's spring gives this torque: kp (q* - q) = torque."""
    targets: Array = q + torque / np.maximum(kp, MIN_KP)
    return targets


class BumplessTransfer:
    """An offset to the new targets that keeps the torque as it was, and then fades.

    kp (q* + offset - q) = torque, at first
    """

    def __init__(self, torque: Array, q: Array, targets: Array, kp: Array, seconds: float) -> None:
        """`targets` and `kp` are the first of the new source."""
        self._offset, self._seconds = targets_for(torque, q, kp) - targets, seconds

    def offset(self, elapsed: float) -> Array:
        return self._offset * (1 - smoothstep(elapsed / self._seconds))
