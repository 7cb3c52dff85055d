"""What is measured of each policy. Every one meets the same robots, ground and moves."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from surefoot.deploy.gate.suite import Condition, Search, Suite
from surefoot.evaluation.batches import BATCH, Trace, walk_batch
from surefoot.evaluation.preflight.candidate import Candidate, Exercise
from surefoot.evaluation.preflight.conditions import in_order_of_difficulty, shortfall, speed_ahead
from surefoot.evaluation.preflight.slams import Population, random_walk, robot_seeds
from surefoot.evaluation.preflight.slowest import slowest
from surefoot.go2.rig import TerrainKind
from surefoot.sim2real.physics.terrain import built_in_terrain
from surefoot.sim2real.run_config import WALK_BEGINS
from surefoot.trials.metrics import moving_mean

GROUNDS = list(TerrainKind)
BLOCK = BATCH - BATCH % len(GROUNDS)  # walks of slammed sticks, on each ground in turn
STAIRS = Search(levels=tuple(np.arange(0.02, 0.25, 0.02).round(2)))  # m
CLIMB = 12.0  # s for a flight of four
_FIELD_ROBOTS, _MOST = 7, 5  # on each stair and shove, and how many must manage it


class Lap(NamedTuple):
    """One walk of slammed sticks. Sums are over its seconds, and speeds are stride means."""

    fell: bool
    seconds: float
    asked: float  # the command squared, m^2/s
    made: float  # the velocity times the command
    error: float  # their difference squared
    turn_error: float  # rad^2/s
    energy: float  # J that the motors drew

    @classmethod
    def of(cls, trace: Trace) -> Self:
        command, velocity = trace.command, trace.velocity
        errors = [moving_mean(trace.time, axis) for axis in (velocity - command).T]
        vx, vy, wz = np.nansum(np.square(errors), axis=1)
        planar = np.vdot(command[:, :2], command[:, :2]), np.vdot(command[:, :2], velocity[:, :2])
        sums = trace.time[0] * np.array([*planar, vx + vy, wz, trace.power.sum()])
        return cls(bool(trace.fault), trace.seconds, *sums.tolist())


def slam_block(candidate: Candidate, number: int) -> list[Lap]:
    seeds = robot_seeds(candidate, number * BLOCK, BLOCK)
    walks = [
        random_walk(candidate, Population(), seed).but(sim={"terrain": GROUNDS[n % len(GROUNDS)]})
        for n, seed in enumerate(seeds)
    ]
    return list(map(Lap.of, walk_batch(walks, candidate.config.safety.max_tilt)))


def profile(candidate: Candidate, suite: Suite) -> dict[str, Any]:
    """The hardest level of each search that it manages, or None; and its slowest speeds."""
    field = field_sample(candidate)
    found: dict[str, Any] = {"stair": highest_stair(field, suite)}
    for name, search in suite.margins:
        levels, shoved = in_order_of_difficulty(name, search), name == "push"
        robots = [(robot, 0) for robot in field] if shoved else []
        robots = robots or [(candidate, seed) for seed in range(search.seeds)]
        walks = [
            robot.walk("", Condition(**{name: level}), suite.walk_seconds, seed)
            for level in levels
            for robot, seed in robots
        ]
        found[name] = _hardest(levels, walks, _MOST if shoved else search.seeds, suite)
    for way in "forward", "turning":
        found[way] = (speed := slowest(candidate, way)) and speed._asdict()
    return found


def highest_stair(field: Sequence[Candidate], suite: Suite) -> float | None:
    stairs = [
        robot.walk("", Condition(terrain=TerrainKind.STEPS, step_height=level), CLIMB)
        for level in STAIRS.levels
        for robot in field
    ]
    return _hardest(STAIRS.levels, stairs, _MOST, suite)


def on_field(candidate: Candidate, seed: int) -> Candidate:
    """With the field robot of that seed written into its config."""
    config = candidate.config.overridden({"sim": {"variation": "field", "seed": seed}}, "")
    return candidate._replace(config=config.as_drawn())


def field_sample(candidate: Candidate) -> list[Candidate]:
    """The robots that meet each stair and shove."""
    return [on_field(candidate, seed) for seed in robot_seeds(candidate, 0, _FIELD_ROBOTS)]


def _hardest(
    levels: Sequence[float], walks: Sequence[Exercise], needed: int, suite: Suite
) -> float | None:
    """The last before the first that too few robots manage. `walks` go level by level."""
    robots, hardest = len(walks) // len(levels), None
    at_once = max(BATCH // robots // 2, 1)  # so that few are walked past the first failure
    for first in range(0, len(levels), at_once):
        some = walks[first * robots : (first + at_once) * robots]
        traces = walk_batch(some, some[0].config.safety.max_tilt)
        managed = [_manages(*each, suite) for each in zip(some, traces, strict=True)]
        for level, row in zip(levels[first:], np.reshape(managed, (-1, robots)), strict=False):
            if row.sum() < needed:
                return hardest
            hardest = level
    return hardest


def _manages(walk: Exercise, trace: Trace, suite: Suite) -> bool:
    """It reaches the top of the stairs. Elsewhere it keeps walking, as pre-flight asks."""
    if walk.config.sim.terrain == TerrainKind.STEPS:
        there_and_down = built_in_terrain(walk.config.sim).period
        assert there_and_down
        return bool(trace.position[:, 0].max() > there_and_down[0] / 2)
    if trace.fault or trace.scrapes:
        return False
    speed = speed_ahead(walk, WALK_BEGINS + trace.time, trace.velocity)
    return not shortfall(speed, walk.steps["walk"].vx, trace.load, suite.limits)
