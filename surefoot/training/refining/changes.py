"""What refining changed: both policies on the same robots, none of which it trained on."""

import math
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.gate.suite import Condition, Suite
from surefoot.deploy.script import Step
from surefoot.evaluation.batches import BATCH, Trace, ramped, walk_in_batches
from surefoot.evaluation.comparison.measures import CLIMB, Lap, on_field
from surefoot.evaluation.comparison.race import RISK, SURE, Runner, log_evidence
from surefoot.evaluation.preflight.candidate import SLOW, Candidate, Exercise
from surefoot.evaluation.preflight.slams import (
    WALK,
    Population,
    on_field_robot,
    random_walk,
    robot_seeds,
)
from surefoot.evaluation.scenario import Score
from surefoot.go2.rig import TerrainKind
from surefoot.policy_export.action import ActionMap
from surefoot.policy_export.batched import BatchedNetwork, BatchedPolicy
from surefoot.sim2real.batch.fleet import Fleet
from surefoot.workers import Workers

_FIRST_ROBOT = 150_000  # neither training nor pre-flight's hunt takes these
_MATTERS = 0.05  # share by which a figure must change, besides being sure
_LOWEST_STAIR = 0.04  # m
_SLOW_SECONDS, _SLOW_SETTLING = 6.0, 2.0  # s of a slow walk, and at its start that do not count
_SHIFT_ROBOTS = 15


class Trend(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    SAME = "no clear change"


class Change(NamedTuple):
    """One figure, of the original and of the refined policy."""

    name: str
    unit: str
    before: float
    after: float
    trend: Trend
    walks: int  # that each made

    @classmethod
    def in_falls(cls, name: str, before: Sequence[Lap], after: Sequence[Lap]) -> "Change":
        """As `compare` judges, by the walks in which only one of them fell."""
        pairs = [(old.fell, new.fell) for old, new in zip(before, after, strict=True)]
        mended, broken = pairs.count((True, False)), pairs.count((False, True))
        trend, sure = Trend.SAME, math.log(1 / RISK)
        if max(log_evidence(mended, broken), log_evidence(broken, mended)) > sure:
            trend = Trend.BETTER if mended > broken else Trend.WORSE
        first, second = (Runner([list(laps)]).rate().per_hour for laps in (before, after))
        return cls(name, "an hour", first, second, trend, len(before))

    @classmethod
    def in_mean(cls, name: str, unit: str, paired: Array, more_is_better: bool = False) -> "Change":
        """`paired` is (2, walks)."""
        (before, after), difference = paired.mean(axis=1), paired[1] - paired[0]
        noise = SURE * difference.std(ddof=1) / math.sqrt(len(difference))
        trend = Trend.SAME
        if abs(after - before) > max(noise, _MATTERS * abs(before)):
            trend = Trend.BETTER if (after > before) == more_is_better else Trend.WORSE
        return cls(name, unit, float(before), float(after), trend, len(difference))


class Changes(NamedTuple):
    """The whole comparison."""

    falls: list[Change]
    others: list[Change]
    shift: float  # rad RMS between their joint targets, for the same observations

    @property
    def improved(self) -> bool:
        """Fewer falls outweigh any other loss. Without them, nothing may be worse."""
        falls, others = ({each.trend for each in part} for part in (self.falls, self.others))
        if Trend.WORSE in falls:
            return False
        return Trend.BETTER in falls or (Trend.BETTER in others and Trend.WORSE not in others)


def compare(
    pair: Sequence[Candidate], suite: Suite, stair: float, blocks: int, workers: Workers
) -> Changes:
    """`pair` is the original and the refined one. Each slams the sticks for `blocks` batches."""

    def paired(
        make: Callable[[Candidate, int], Exercise],
        score: Callable[[Trace], Score],
        batches: int,
        max_tilt: float = pair[0].config.safety.max_tilt,
    ) -> list[list[Score]]:
        seeds = robot_seeds(pair[0], _FIRST_ROBOT, batches * BATCH)
        keys = [(each, seed) for each in pair for seed in seeds]  # no batch holds both policies
        walked = walk_in_batches(partial(_walk, make), keys, score, workers, "Comparing", max_tilt)
        scores = [each for batch in walked for each in batch]
        return [scores[: len(seeds)], scores[len(seeds) :]]

    flat = paired(_slams, Lap.of, blocks, suite.hunt.tilt)
    rough = paired(_rough_slams, Lap.of, math.ceil(blocks / 4))
    slow = np.array(paired(_creep, _missed, 1))
    stair = max(stair, _LOWEST_STAIR)
    climbed = np.array(paired(partial(_climb, stair), _distance, 1))
    laps = Lap(*np.moveaxis(np.array(flat, float), 2, 0))
    error, turn_error, power = np.divide([laps.error, laps.turn_error, laps.energy], laps.seconds)
    return Changes(
        [
            Change.in_falls("falls, flat floor", *flat),
            Change.in_falls("falls, rough ground", *rough),
        ],
        [
            Change.in_mean("speed error", "m/s", np.sqrt(error)),
            Change.in_mean("turning error", "rad/s", np.sqrt(turn_error)),
            Change.in_mean("slow commands missed", "%", 100 * slow),
            Change.in_mean("power", "W", power),
            Change.in_mean(f"way over {100 * stair:.0f} cm stairs", "m", climbed, True),
        ],
        shift(*pair),
    )


def shift(original: Candidate, refined: Candidate) -> float:
    """The refined policy walks, and the original is shown what it observes."""
    walks = [_slams(refined, seed) for seed in robot_seeds(refined, _FIRST_ROBOT, _SHIFT_ROBOTS)]
    fleet = Fleet(refined.policy, [each.config.virtual_robot() for each in walks])
    time, robots = np.arange(0, WALK, fleet.period), len(walks)
    new, old = BatchedPolicy(refined.policy, robots), BatchedNetwork(original.policy, robots)
    actions, moved = ActionMap(original.policy.description), []
    for commands in np.stack([ramped(each, time) for each in walks], 1):
        walking = fleet.world.moving.copy()
        with np.errstate(all="ignore"):  # a fallen robot's policy may run away
            output = new.step(fleet.decide(commands))
            before = actions.targets(actions.clipped(old.act(output.observation)))
        moved.append((actions.targets(output.action) - before)[walking])
        fleet.move()
    return float(np.sqrt(np.square(np.concatenate(moved)).mean()))


def _walk(make: Callable[[Candidate, int], Exercise], key: tuple[Candidate, int]) -> Exercise:
    return make(*key)


def _slams(candidate: Candidate, seed: int) -> Exercise:
    return random_walk(candidate, Population(), seed)


def _rough_slams(candidate: Candidate, seed: int) -> Exercise:
    return _slams(candidate, seed).but(sim={"terrain": TerrainKind.ROUGH})


def _creep(candidate: Candidate, seed: int) -> Exercise:
    """From rest, in each of the ways that it can go in turn."""
    envelope = candidate.envelope
    ways = np.clip([*np.diag(SLOW), *np.diag(-SLOW)], envelope.low, envelope.high)
    ways = ways[ways.any(axis=1)]
    vx, vy, wz = ways[seed % len(ways)]
    step = Step(duration=_SLOW_SECONDS, vx=vx, vy=vy, wz=wz)
    return on_field_robot("slow", candidate, Population(), seed, [step])


def _missed(trace: Trace) -> float:
    """The share of its command that a slow walk did not make, or made too much."""
    if trace.fault:
        return 1.0
    command, made = trace.command[-1], trace.velocity[trace.time > _SLOW_SETTLING].mean(axis=0)
    return float(abs(1 - made @ command / (command @ command)))


def _climb(stair: float, candidate: Candidate, seed: int) -> Exercise:
    stairs = Condition(terrain=TerrainKind.STEPS, step_height=stair)
    return on_field(candidate, seed).walk("stairs", stairs, CLIMB)


def _distance(trace: Trace) -> float:
    return float(trace.position[:, 0].max())
