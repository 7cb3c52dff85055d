"""The seconds that lead up to a stop, on the clock of the robot's states."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array
from surefoot.go2.body import GRAVITY, MASS
from surefoot.go2.rotations import tilt
from surefoot.go2.state import PERIOD
from surefoot.report.traces import Traces
from surefoot.safety.modes import ON_ITS_FEET
from surefoot.trials.tables import latest

Mask = NDArray[np.bool_]

UPRIGHT_TILT = math.radians(30)
UPRIGHT_HEIGHT = 0.17  # m of the base above the lowest foot
KNEE_CLEARANCE = 0.025  # m of a knee's axis above the lowest sole
_IMPACT = 0.03  # s over which forces and speeds are averaged, to hide a touchdown


def smoothed(values: Array | Mask, seconds: float) -> Array:
    """The mean along the first axis, over `seconds` about each sample. NaN counts as zero."""
    half, rows = max(round(seconds / PERIOD / 2), 1), np.arange(len(values))
    sums = np.cumsum(np.nan_to_num(values, posinf=0, neginf=0), axis=0, dtype=float)
    sums = np.concatenate([np.zeros_like(sums[:1]), sums])
    means: Array = (sums[np.minimum(rows + half, len(rows))] - sums[np.maximum(rows - half, 0)]) / (
        2 * half
    )
    return means


def lasting(holds: Mask, seconds: float) -> Mask:
    """The stretches in which it holds for at least that long."""
    return smoothed(smoothed(holds, seconds) > 0.99, seconds) > 0


def level_size(vectors: Array) -> Array:
    """The length of the horizontal part."""
    size: Array = np.hypot(vectors[..., 0], vectors[..., 1])
    return size


class Approach:
    """A stop's approach: the states up to it in which the robot was standing or walking."""

    def __init__(self, traces: Traces, stop: float) -> None:
        self.traces, self.stop = traces, stop
        time, (ticks, modes) = traces["foot_force"].time, traces["mode"]
        mode = modes[latest(ticks, time), 0]
        down = ~np.isin(mode, list(ON_ITS_FEET))
        end = int(np.searchsorted(time, stop))
        self._rows = slice(int(np.flatnonzero(down[:end]).max(initial=-1)) + 1, end)
        self.time = time[self._rows]
        self.period = float(np.median(np.diff(self.time))) if len(self.time) > 1 else PERIOD

    def __getitem__(self, name: str) -> Array:
        """A trace of the states."""
        return self.traces[name].values[self._rows].astype(float)

    def held(self, name: str, delay: float = 0.0) -> Array:
        """A trace of another clock, as it stood `delay` s before each state."""
        time, values = self.traces[name]
        return values[latest(time, self.time - delay)].astype(float)

    @cached_property
    def force(self) -> Array:
        """(n, 4, 3) N on each foot, in the level frame."""
        return smoothed(self["foot_force"], _IMPACT).reshape(-1, 4, 3)

    @cached_property
    def holding_back(self) -> Array:
        """(n, 4) N on each foot against the command, or backwards if there is none."""
        wanted = self.held("wanted")[:, :2]
        travel = np.where(level_size(wanted)[:, None] > 0.05, wanted, [1.0, 0.0])
        travel /= level_size(travel)[:, None]
        against: Array = -(self.force[:, :, :2] * travel[:, None]).sum(axis=2)
        return against

    @cached_property
    def foot_velocity(self) -> Array:
        """(n, 4, 3) m/s over the ground."""
        return smoothed(self["foot_velocity"], _IMPACT).reshape(-1, 4, 3)

    @cached_property
    def tilt(self) -> Array:
        return tilt(self["quaternion"])

    @cached_property
    def height(self) -> Array:
        """Of the base above the lowest foot, m."""
        depth: Array = self["foot_depth"].max(axis=1)
        return depth

    @cached_property
    def upright(self) -> Mask:
        return (self.tilt < UPRIGHT_TILT) & (self.height > UPRIGHT_HEIGHT)

    @cached_property
    def only_feet_down(self) -> Mask:
        clear: Mask = self.height - self["knee_depth"].max(axis=1) > KNEE_CLEARANCE
        return self.upright & clear

    @cached_property
    def weight(self) -> float:
        """N, as the motors report it: more than the robot's if they deliver less than that."""
        carried = smoothed(self.force[:, :, 2].sum(axis=1), 0.2)[self.upright]
        return max(float(np.median(carried)) if len(carried) else 0.0, MASS * GRAVITY)

    def recent(self, seconds: float) -> Mask:
        """The states from `seconds` before the robot was last upright."""
        return self.time >= float(self.time[self.upright].max(initial=self.time[0])) - seconds

    def samples(self, seconds: float) -> int:
        return max(round(seconds / self.period), 1)
