"""How far a path strays from another. A pose is x and y in m, and yaw in rad."""

import math

import numpy as np

from surefoot.arrays import Array
from surefoot.trials.signals import Signals
from surefoot.trials.spans import Spans
from surefoot.trials.tables import latest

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
