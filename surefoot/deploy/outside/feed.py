"""The way in for outside observations from a program of the user's, such as a mapper."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefoot.arrays import Array
from surefoot.deploy.ipc.bus import Port
from surefoot.deploy.mission import Mission
from surefoot.errors import InputError
from surefoot.policy_export.senses import HEIGHT_SCAN
from surefoot.trials import channels
from surefoot.trials.records import OutsideSample

MOST_HOLES = 0.5  # share of a scan's points that may be unknown
LARGEST = 1e6  # in any channel


class OutsideFeed:
    """The one writer of the outside channel. It is silent until every channel has been given."""

    def __init__(self, mission: Mission, port: Port) -> None:
        self._port, self._sent_at, self._sequence, self._waiting = port, -math.inf, -1, False
        layout = mission.policy.outside
        self._parts, self._blind = layout.parts if mission.takes_outside else {}, not layout.rest
        self.sizes = {name: part.stop - part.start for name, part in self._parts.items()}
        self.scan_points = layout.scan_points
        self._tree: Any = None
        if HEIGHT_SCAN in self.sizes:
            from scipy.spatial import KDTree  # now, so that the first hole does not wait for it

            self._tree = KDTree
        self._values = np.zeros(layout.size)
        self._measured = dict.fromkeys(self._parts, -math.inf)

    def put(self, name: str, values: ArrayLike, age: float = 0.0) -> None:
        """`age` is the s since they were measured. Raises InputError, and then changes nothing."""
        if name not in self.sizes:
            raise InputError(f"{name}: this run takes {self._wanted()}.")
        given = np.array(values, float)
        if given.shape != (self.sizes[name],):
            raise InputError(
                f"{name}: give a flat list of {self.sizes[name]} values, not shape {given.shape}."
            )
        if not 0 <= age < math.inf:
            raise InputError(f"{name}: age is {age}. Give the seconds since it was measured.")
        if name == HEIGHT_SCAN:
            self._fill_holes(given)
        if not (np.abs(given) <= LARGEST).all():
            raise InputError(f"{name}: has NaN, or a value beyond {LARGEST:g}.")
        if self._port.bus[channels.OUTSIDE].latest()[0] != self._sequence:
            raise InputError(f"{name}: feed a run through the client or through ROS 2, not both.")
        self._values[self._parts[name]], self._measured[name] = given, self._port.now() - age
        self._waiting = min(self._measured.values()) > -math.inf
        self.flush()

    def flush(self) -> float:
        """Publish what is new. Returns the seconds until that is possible, or infinity if done."""
        if not self._waiting:
            return math.inf
        now = self._port.now()
        if early := channels.OUTSIDE.too_early_by(self._sent_at, now):
            return early
        sample = OutsideSample(now, min(self._measured.values()), self._values.copy())
        self._port.publish(channels.OUTSIDE, sample)
        self._sent_at, self._sequence, self._waiting = now, self._sequence + 1, False
        return math.inf

    def _wanted(self) -> str:
        if self.sizes:
            return f"only {', '.join(self.sizes)}"
        if self._blind:
            return "no outside observations: its policy sees none"
        return "its outside observations from elsewhere. Start it with --outside program"

    def _fill_holes(self, scan: Array) -> None:
        """A point that the mapper has not seen takes the value of the nearest one that it has."""
        known, points = np.isfinite(scan), np.asarray(self.scan_points)
        if known.mean() < 1 - MOST_HOLES:
            raise InputError(
                f"{HEIGHT_SCAN}: more than {MOST_HOLES:.0%} of its points are unknown."
            )
        if self._tree and not known.all():
            scan[~known] = scan[known][self._tree(points[known]).query(points[~known])[1]]
