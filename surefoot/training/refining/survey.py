"""What the original policy does, which decides what it is refined on."""

from functools import partial
from typing import NamedTuple

from surefoot.deploy.gate.suite import Suite
from surefoot.evaluation.batches import BATCH, walk_in_batches
from surefoot.evaluation.comparison.measures import Lap, field_sample, highest_stair
from surefoot.evaluation.comparison.race import Runner
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.slams import Population, random_walk, robot_seeds
from surefoot.training.refining.network import Split
from surefoot.training.refining.operator import Allowed
from surefoot.training.refining.robots import FieldRobots
from surefoot.training.refining.task import Lesson
from surefoot.workers import Workers

# Pre-flight's hunt takes none of these, so that the new policy's pass owes nothing to them.
_FIRST_ROBOT, _ROBOTS, _HUNTED = 100_000, 300, 2 * BATCH


class Survey(NamedTuple):
    """A short hunt for falls, as pre-flight's, and a climb."""

    fallen: list[int]  # seeds of field robots
    stair: float  # m, the highest that it climbs, or 0
    power: float  # W

    @classmethod
    def of(cls, candidate: Candidate, suite: Suite, workers: Workers) -> "Survey":
        make, label = partial(random_walk, candidate, Population()), "Finding where it falls"
        seeds = robot_seeds(candidate, _FIRST_ROBOT, _HUNTED)
        laps = Runner(list(walk_in_batches(make, seeds, Lap.of, workers, label, suite.hunt.tilt)))
        fallen = [seed for seed, fell in zip(seeds, laps.column("fell"), strict=True) if fell]
        stair = highest_stair(field_sample(candidate), suite)
        return cls(fallen, float(stair or 0), laps.mean("energy"))

    def lesson(self, candidate: Candidate) -> Lesson:
        config, envelope = candidate.config, candidate.envelope
        robots = FieldRobots.of(config, robot_seeds(candidate, _FIRST_ROBOT, _ROBOTS), self.fallen)
        allowed = Allowed(envelope.low, envelope.high, envelope.max_speed, config.safety)
        split = Split.of(candidate.policy)
        return Lesson(split, robots, allowed, self.stair, self.power, config.outside.level)
