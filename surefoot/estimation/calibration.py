"""The foot sensors' offsets and gains, from each foot in the air and then standing still."""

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
LIFTED = 0.015  # m above the lowest foot, at which a foot is in the air
BELLY_DEPTH = 0.065  # m below the base: on average, any deeper feet hold a lying trunk up


def calibrate_feet(
    lying: Sequence[RobotState], standing: Sequence[RobotState], stepping: Sequence[RobotState] = ()
) -> FootCalibration:
    """A line through two levels for each foot, against the load that joint torques imply.

    The lower level is that of the foot in the air. For one that takes no step it is that of the
    lying robot, whose folded legs may press on their sensors with no torque to show it.
    """
    if min(len(lying), len(standing)) < MIN_STATES:
        raise SurefootError(
            f"the feet cannot be calibrated from {len(lying)} states lying and {len(standing)} "
            f"standing. Record at least {MIN_STATES} of each."
        )
    (low_counts, low_load), (high_counts, high_load) = _levels(lying), _levels(standing)
    lifted = _counts_in_the_air(stepping)
    stepped = ~np.isnan(lifted)
    low_counts, low_load = np.where(stepped, lifted, low_counts), np.where(stepped, 0.0, low_load)
    added = high_load - low_load
    if light := [leg for leg, load in zip(LEGS, added, strict=True) if not load >= MIN_LOAD]:
        raise SurefootError(
            f"the feet cannot be calibrated: standing put no weight on {', '.join(light)}. "
            "Stand the robot on level ground, with any harness slack."
        )
    contrast = high_counts - low_counts
    lay_on = _depths(lying).mean() > BELLY_DEPTH
    if (doubtful := (lay_on | (contrast <= MIN_CONTRAST)) & ~stepped).any():
        raise SurefootError(
            f"the feet cannot be calibrated: {', '.join(np.array(LEGS)[doubtful])} took no step, "
            "and may have borne weight while the robot lay, as they do after a hand-over. Use the "
            "log of a run that also walks a few steps."
        )
    gain = np.where(contrast > MIN_CONTRAST, contrast / added, 0.0)
    offset = low_counts - gain * low_load
    return FootCalibration(offset=offset.round(1).tolist(), gain=gain.round(3).tolist())


def _counts_in_the_air(states: Sequence[RobotState]) -> Array:
    """Each foot's median counts while it is lifted, or NaN if it hardly was."""
    depths = _depths(states)
    lifted = depths < depths.max(axis=1, keepdims=True) - LIFTED
    counts = np.reshape([s.foot_force for s in states], (-1, 4))
    samples = (counts[lifted[:, leg], leg] for leg in range(4))
    return np.array([np.median(each) if len(each) >= MIN_STATES else np.nan for each in samples])


def _depths(states: Sequence[RobotState]) -> Array:
    """(n, 4) m of each foot below the base."""
    depths = [[read_leg(leg, s.motion, upward(s.motion))[0] for leg in range(4)] for s in states]
    return np.reshape(depths, (-1, 4))


def _levels(states: Sequence[RobotState]) -> tuple[Array, Array]:
    """Each foot's median counts, and its median load in N."""
    loads = [[read_leg(leg, s.motion, upward(s.motion))[1] for leg in range(4)] for s in states]
    return np.median([s.foot_force for s in states], axis=0), np.median(loads, axis=0)
