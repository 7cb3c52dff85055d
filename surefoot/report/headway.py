"""When a robot was told to walk and got nowhere, whether or not the guard noticed."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from surefoot.arrays import Array
from surefoot.safety.obstacles import BOUNCE, LEAST_ASKED, PATIENCE, PROGRESS, SHORT_PATIENCE
from surefoot.trials.metrics import spans_of, within
from surefoot.trials.signals import Signals
from surefoot.trials.summary import catches_of, walks_of
from surefoot.trials.tables import latest

_STEP = 0.1  # s between looks
_LEEWAY = 1.5  # s after a stall within which a stop may be for it


class Stall(NamedTuple):
    """A stretch with no headway."""

    start: float  # s
    end: float
    final: bool  # it was not sent on after it
    blocked: bool  # the guard found an obstacle

    def reaches(self, time: float) -> bool:
        return self.start <= time <= self.end + _LEEWAY


class _Course(NamedTuple):
    """A run along its commands, at even intervals."""

    time: Array  # s
    told: NDArray[np.bool_]  # to walk
    asked: Array  # m so far
    made: Array

    def in_vain(self, seconds: float) -> NDArray[np.bool_]:
        """Where it lies within so many seconds of no headway."""
        size = round(seconds / _STEP) + 1
        if len(self.time) < size:
            return np.zeros_like(self.told)
        asked, made = (sliding_window_view(each, size) for each in (self.asked, self.made))
        vain = asked[:, -1] - asked[:, 0] >= LEAST_ASKED
        vain &= sliding_window_view(self.told, size).all(axis=1)
        vain &= (made.max(axis=1) - made[:, 0] < PROGRESS) & (np.ptp(made, axis=1) < BOUNCE)
        return np.convolve(vain, np.ones(size)) > 0


@np.errstate(all="ignore")  # a faulty robot reports anything
def worst_stall(signals: Signals, blocked_at: float | None) -> Stall | None:
    """The one that it never left, or else the guard's last block, or else the longest."""
    hangs = signals.header.config.get("sim", {}).get("suspended")
    if hangs or len(signals.motion) < 2 or not len(signals.guard):
        return None
    course = _course(signals)
    # A slow command takes longer to ask for enough.
    vain = course.in_vain(SHORT_PATIENCE) | course.in_vain(PATIENCE)
    spans, stalls = spans_of(course.time, vain).tolist(), []
    if blocked_at is not None:
        spans.append([blocked_at - SHORT_PATIENCE, blocked_at])  # in case only the guard saw it
    for start, end in spans:
        final = bool(course.asked[-1] - course.asked[latest(course.time, end)] < LEAST_ASKED)
        stall = Stall(start, end, final, False)
        stalls.append(stall._replace(blocked=blocked_at is not None and stall.reaches(blocked_at)))
    return max(stalls, key=lambda s: (s.final, s.blocked, s.end - s.start), default=None)


def _course(signals: Signals) -> _Course:
    guard, time = signals.guard, signals.motion["time"]
    wanted = guard["wanted"][latest(guard["time"], time), :2]
    speed = np.linalg.norm(wanted, axis=1)
    along = np.vecdot(wanted, signals.motion["velocity"][:, :2]) / speed
    told = within(time, walks_of(guard)) & (speed > 0)
    # A catch halts the robot on purpose, and a gap in the log shows nothing.
    seconds = np.diff(time, prepend=time[0]).clip(max=_STEP) * ~within(time, catches_of(guard))
    looks = np.arange(time[0], time[-1] + _STEP, _STEP)
    rows = latest(time, looks)
    asked, made = (np.nancumsum(each * seconds * told)[rows] for each in (speed, along))
    return _Course(looks, told[rows], asked, made)
