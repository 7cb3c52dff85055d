"""Who wins: a race in which a policy drops out once another has clearly fallen less.

Two policies are compared on the walks that both have made, by those in which only one fell. If
neither is the better, each such walk is a coin's toss. The evidence against that is the Bayes
factor for a coin whose bias is uniform from 1/2 to 1. It passes K by chance at most once in K
races, however often it is looked at.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import betainc, betaln

from surefoot.arrays import Array
from surefoot.evaluation.comparison.measures import GROUNDS, Lap
from surefoot.evaluation.rates import FallRate
from surefoot.go2.rig import TerrainKind

RISK = 0.05  # that the best policy drops out
# In blocks of about 15 minutes: for each policy and for all, at first and in close calls.
FIRST_BLOCKS, FIRST_ROUND = 4, 80
MOST_BLOCKS, CLOSE_CALLS = 24, 64
CLOSER_TRACKING, SURE = 0.9, 3.0  # times another's error, by so many standard errors


@dataclass(eq=False)
class Runner:
    """One policy's walks so far."""

    blocks: list[list[Lap]] = field(default_factory=list)

    def column(self, name: str, ground: TerrainKind | None = None) -> Array:
        values = np.array([getattr(lap, name) for block in self.blocks for lap in block], float)
        return values[GROUNDS.index(ground) :: len(GROUNDS)] if ground else values

    def rate(self, ground: TerrainKind | None = None) -> FallRate:
        falls, seconds = (self.column(name, ground).sum() for name in ("fell", "seconds"))
        return FallRate(int(falls), float(seconds) / 3600)

    def mean(self, name: str) -> float:
        """Of each second."""
        return float(self.column(name).sum() / self.column("seconds").sum())

    @property
    def progress(self) -> float:
        """The share of the commanded speed that it makes."""
        return self.mean("made") / max(self.mean("asked"), 1e-9)


def log_evidence(worse: int, better: int) -> float:
    """ln(2 int_1/2^1 p^worse (1 - p)^better dp / 2^-(worse + better))"""
    share = max(betainc(better + 1, worse + 1, 0.5), 1e-300)
    return float(
        (1 + worse + better) * math.log(2) + betaln(worse + 1, better + 1) + math.log(share)
    )


def falls_more(one: Runner, other: Runner, rivals: int) -> bool:
    difference = _paired(one.column("fell"), other.column("fell"))
    worse, better = int((difference > 0).sum()), int((difference < 0).sum())
    return log_evidence(worse, better) > math.log(rivals / RISK)


def tracks_worse(one: Runner, other: Runner) -> bool:
    difference = _paired(*(each.column("error") / each.column("seconds") for each in (one, other)))
    sure = difference.mean() > SURE * difference.std() / math.sqrt(len(difference))
    return bool(sure and other.mean("error") < CLOSER_TRACKING**2 * one.mean("error"))


def _paired(one: Array, other: Array) -> Array:
    return one[: len(other)] - other[: len(one)]


def race(
    runners: Sequence[Runner], walk: Callable[[Sequence[Runner], int], None], progress: float
) -> list[Runner]:
    """Those that no other has beaten on falls. `walk` brings runners up to so many blocks.

    Standing still wins nothing: a policy must make `progress`, a share of its commands.
    """
    blocks = min(max(FIRST_ROUND // len(runners), 1), FIRST_BLOCKS)
    walk(runners, blocks)
    left, budget = [each for each in runners if each.progress >= progress], CLOSE_CALLS
    budget = max(budget, 2 * len(runners))
    while left:
        leader = min(left, key=lambda each: each.rate().per_hour)
        left = [each for each in left if not falls_more(each, leader, len(runners) - 1)]
        more = min(math.ceil(blocks / 2), budget // len(left), MOST_BLOCKS - blocks)
        if len(left) == 1 or not more:
            break
        blocks, budget = blocks + more, budget - more * len(left)
        walk(left, blocks)
    return left


def winners(unbeaten: Sequence[Runner]) -> list[Runner]:
    """Where falls do not decide, clearly closer tracking does."""
    closest = min(unbeaten, key=lambda each: each.mean("error"), default=None)
    return [each for each in unbeaten if closest and not tracks_worse(each, closest)]
