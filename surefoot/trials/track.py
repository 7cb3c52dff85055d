"""Where the robot went, and how far odometry strays from that. A pose is x, y (m) and yaw (rad)."""

import itertools
import math

import numpy as np

from surefoot.arrays import Array
from surefoot.estimation.estimate import LONGEST_STEP, Estimate
from surefoot.estimation.odometer import Odometer
from surefoot.go2.state import MOTION_SLOTS, QUATERNION
from surefoot.trials.metrics import Spans
from surefoot.trials.signals import Signals
from surefoot.trials.tables import Table, latest


class Track:
    """The pose at each guard tick of a log that is read piece by piece.

    It is the logged odometry. Format 1 has none, so there the odometer is run on its estimates.
    """

    def __init__(self) -> None:
        self._odometer: Odometer | None = None
        self._time = math.inf

    def poses(self, guard: Table, quaternion: Array) -> Array:
        """(n, 3), for the next n ticks and the IMU's orientation at each."""
        if guard["pose_covariance"].any() or not len(guard):
            return np.array(guard["pose"])
        self._odometer = odometer = self._odometer or Odometer()
        motion, no_offset = np.zeros((len(guard), len(MOTION_SLOTS))), np.zeros(3)
        motion[:, QUATERNION] = np.nan_to_num(quaternion, posinf=0, neginf=0)
        steps, self._time = np.diff(guard["time"], prepend=self._time), guard["time"][-1]
        steps[~((steps > 0) & (steps < LONGEST_STEP))] = 0  # across a gap, it stood still
        estimates = (Estimate(each, np.zeros(4), 0.0, 1.0) for each in guard["velocity"])
        updates = zip(motion, estimates, itertools.repeat(no_offset), steps.tolist(), strict=False)
        return np.array([odometer.advance(*update).pose for update in updates])


SHORTEST_PATH = 0.5  # m; a share of less means nothing
STRIDE_SAMPLES = 50  # of the truth. The path's length is taken in strides, to leave out the sway.


def relative(start: Array, end: Array) -> tuple[complex, float]:
    """Where `end` lies, as ahead + left j, and how it is turned, both as seen from `start`."""
    x, y, turn = (end - start).tolist()
    return complex(x, y) * complex(math.cos(start[2]), -math.sin(start[2])), turn


def angle_between(first: float, second: float) -> float:
    """From 0 to pi."""
    return abs(math.remainder(first - second, math.tau))


def odometry_drift(signals: Signals, walks: Spans) -> dict[str, float]:
    """The odometer's error from the first walk's start to the last one's end, against the truth."""
    guard, track = signals.guard, signals.track
    share = heading = math.nan
    if len(track) and len(walks) and guard["pose"].any():  # logs of format 1 have no odometry
        first, last = latest(track["time"], walks.ravel()[[0, -1]])
        there, turn = relative(*track["pose"][[first, last]])
        ticks = latest(guard["time"], track["time"][[first, last]] + 1e-7)
        reckoned, reckoned_turn = relative(*guard["pose"][ticks])
        strides = np.diff(track["pose"][first : last + 1 : STRIDE_SAMPLES, :2], axis=0)
        if (length := float(np.hypot(*strides.T).sum())) >= SHORTEST_PATH:
            share, heading = abs(reckoned - there) / length, angle_between(reckoned_turn, turn)
    return {"odometry_drift": share, "odometry_heading_drift": heading}
