"""Timed velocity commands, from YAML or CSV."""

import bisect
import itertools
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field

from surefoot.arrays import Array
from surefoot.files import read_rows
from surefoot.settings import Settings

MAX_STEPS = 20_000
MAX_DURATION = 24 * 3600.0  # s


class Step(Settings):
    duration: float = Field(gt=0, le=MAX_DURATION)  # s
    vx: float = 0.0  # m/s
    vy: float = 0.0  # m/s
    wz: float = 0.0  # rad/s
    policy: str | None = None  # the name of one to switch to, in a run with several


class Script(Settings):
    """Steps that follow one another, each holding its command for its duration."""

    steps: tuple[Step, ...] = Field(min_length=1, max_length=MAX_STEPS)

    @classmethod
    def constant(cls, command: Sequence[float], duration: float) -> Self:
        vx, vy, wz = command
        return cls(steps=(Step(duration=duration, vx=vx, vy=vy, wz=wz),))

    @property
    def duration(self) -> float:
        return self._ends[-1]

    def step_at(self, elapsed: float) -> int:
        """The index of the step under way; their number after the end."""
        return bisect.bisect_right(self._ends, elapsed)

    def command_at(self, elapsed: float) -> Array:
        """vx, vy, wz at `elapsed` seconds; zero after the end."""
        index = self.step_at(elapsed)
        if index == len(self.steps):
            return np.zeros(3)
        step = self.steps[index]
        return np.array([step.vx, step.vy, step.wz])

    @cached_property
    def _ends(self) -> list[float]:
        return list(itertools.accumulate(step.duration for step in self.steps))


def read_script(path: Path) -> Script:
    return read_rows(path, Script, "steps", Step, MAX_STEPS)
