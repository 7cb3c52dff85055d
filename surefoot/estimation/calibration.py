"""The foot sensors' offsets and gains, from the robot lying still and then standing still."""

from collections.abc import Sequence

import numpy as np

from surefoot.arrays import Array
from surefoot.errors import SurefootError
from surefoot.estimation.config import FootCalibration
from surefoot.estimation.contact import MIN_CONTRAST
from surefoot.estimation.legs import read_leg, upward
from surefoot.go2.joints import LEGS
from surefoot.go2.state import RobotState

MIN_STATES = 50
MIN_LOAD = 10.0  # N that standing must add to each foot; a Go2 on level ground adds about 35


def calibrate_feet(lying: Sequence[RobotState], standing: Sequence[RobotState]) -> FootCalibration:
    """A line through the two poses for each foot, against the load that joint torques imply."""
    if min(len(lying), len(standing)) < MIN_STATES:
        raise SurefootError(
            f"the feet cannot be calibrated from {len(lying)} states lying and {len(standing)} "
            f"standing. Record at least {MIN_STATES} of each."
        )
    (low_counts, low_load), (high_counts, high_load) = _levels(lying), _levels(standing)
    added = high_load - low_load
    if light := [leg for leg, load in zip(LEGS, added, strict=True) if not load >= MIN_LOAD]:
        raise SurefootError(
            f"the feet cannot be calibrated: standing put no weight on {', '.join(light)}. "
            "Stand the robot on level ground, with any harness slack."
        )
    contrast = high_counts - low_counts
    gain = np.where(contrast > MIN_CONTRAST, contrast / added, 0.0)
    offset = low_counts - gain * low_load
    return FootCalibration(offset=offset.round(1).tolist(), gain=gain.round(3).tolist())


def _levels(states: Sequence[RobotState]) -> tuple[Array, Array]:
    """Each foot's median counts, and its median load in N."""
    loads = [[read_leg(leg, s.motion, upward(s.motion))[1] for leg in range(4)] for s in states]
    return np.median([s.foot_force for s in states], axis=0), np.median(loads, axis=0)
