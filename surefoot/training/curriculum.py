"""What each robot is asked to do: its ground, how hard that is, and its commands."""

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array
from surefoot.sim2real.batch.tiles import LEVELS, Ground
from surefoot.sim2real.rough_operator import command_for, slammed_sticks
from surefoot.training.config import CommandRanges

_PROMOTE, _DEMOTE = 0.75, 0.5  # of the distance that an episode's commands asked for
_TELLING_DISTANCE = 1.0  # m; an episode that asked for less proves nothing
_REVISIT = 0.25  # chance that a robot which passes the top level goes back to any level
_STANDING, _STRAIGHT = 0.1, 0.45  # shares of all commands


class Curriculum:
    """Each robot's ground. It keeps its kind, and moves up or down a level after each episode."""

    def __init__(self, robots: int, rng: np.random.Generator) -> None:
        self.kind, self.level = np.zeros((2, robots), np.int64)
        self._rng = rng

    def share_out(self, shares: dict[Ground, float]) -> None:
        bounds, robots = np.cumsum([shares.get(kind, 0.0) for kind in Ground]), len(self.kind)
        self.kind = np.searchsorted(bounds / bounds[-1], (np.arange(robots) + 0.5) / robots)

    @property
    def tiles(self) -> NDArray[np.int64]:
        return LEVELS * self.kind + self.level

    def judge(
        self, rows: NDArray[np.int64], fell: NDArray[np.bool_], asked: Array, covered: Array
    ) -> None:
        """`asked` and `covered` are distances along the commanded direction, m."""
        telling = asked > _TELLING_DISTANCE
        down = fell | (telling & (covered < _DEMOTE * asked))
        up = ~fell & telling & (covered > _PROMOTE * asked)
        level = self.level[rows] + up - down.astype(int)
        revisit = (level == LEVELS) & (self._rng.random(len(rows)) < _REVISIT)
        level[revisit] = self._rng.integers(LEVELS, size=revisit.sum())
        self.level[rows] = np.clip(level, 0, LEVELS - 1)

    def mean_levels(self) -> dict[Ground, float]:
        return {
            kind: float(self.level[self.kind == index].mean())
            for index, kind in enumerate(Ground)
            if index in self.kind
        }


def draw_commands(
    ranges: CommandRanges, count: int, rng: np.random.Generator, slams: float = 0.0
) -> Array:
    """(count, 3), with the commands that operators give most made common."""
    low, high = np.transpose([ranges.vx, ranges.vy, ranges.wz])
    commands = rng.uniform(low, high, (count, 3)) * (rng.random((count, 3)) > 0.25)
    kind = rng.random(count)
    straight = kind < _STRAIGHT
    commands[straight] = rng.uniform(0.1, 0.9, (straight.sum(), 1)) * [high[0], 0, 0]
    slammed = rng.random(count) < slams
    commands[slammed] = command_for(slammed_sticks(rng, (slammed.sum(), 3)), low, high)
    commands[kind > 1 - _STANDING] = 0
    return commands
