"""The settings and the shape of a run's outside observations."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from pydantic import Field

from surefoot.arrays import Array
from surefoot.settings import Settings


class OutsideConfig(Settings):
    """The `outside:` section of a config."""

    timeout: float = Field(0.5, ge=0.05, le=5)  # s since a measurement, after which it is stale
    level: bool = False  # assume level ground, and every other channel at rest
    from_program: bool = False  # in a simulated run too, a program of the user's supplies them


class OutsideLayout(NamedTuple):
    """The channels that a run's policies need. A sample holds them end to end, the scan first."""

    rest: Mapping[str, Array] = {}  # each one's values where nothing supplies it
    scan_points: Array | None = None  # (n, 2) m ahead and to the left

    @property
    def parts(self) -> dict[str, slice]:
        ends = np.cumsum([0, *map(len, self.rest.values())]).tolist()
        return dict(zip(self.rest, itertools.starmap(slice, itertools.pairwise(ends)), strict=True))

    @property
    def size(self) -> int:
        """At least 1: ROS 2 has no empty arrays."""
        return sum(map(len, self.rest.values())) or 1
