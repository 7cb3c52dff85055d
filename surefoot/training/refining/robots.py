"""The robots on which a policy is refined: a config's field robots, most often those that fall."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import numpy as np

from surefoot.arrays import Array, Rows
from surefoot.sim2real.batch.robots import Robots
from surefoot.sim2real.batch.tiles import TileSet
from surefoot.sim2real.robot.sensors import SensorErrors
from surefoot.sim2real.run_config import RunConfig
from surefoot.training.config import TrainingStage
from surefoot.training.random_world import RandomWorld
from surefoot.training.task import Flags

# Each episode's robot is a little off, and mostly for the worse, which leaves the policy a margin.
_LATER = -0.003, 0.006  # s
_STRENGTH, _FRICTION = (0.88, 1.02), (0.85, 1.3)  # times the robot's own
_ROLLING = 0.4  # times as often as the others: feet that resist rolling cost twice as much
_FALLEN, _FADING = 4.0, 0.7  # times as often as the others, and what is left after a clean episode


class FieldRobots(NamedTuple):
    """The field robots of a config. What the config sets, as a fit does, is the same in all."""

    robots: Robots
    fallen: Array  # 1 for each that is known to fall

    @classmethod
    def of(cls, config: RunConfig, seeds: Sequence[int], fallen: Collection[int]) -> Self:
        changes = [{"sim": {"variation": "field", "seed": seed}} for seed in seeds]
        sims = [config.overridden(each, "--config").virtual_robot() for each in changes]
        robots = Robots.of(sims, [SensorErrors.of(sim.sensors, sim.seed) for sim in sims])
        return cls(robots, np.array([seed in fallen for seed in seeds], float))


class FieldWorld(RandomWorld):
    """A batch whose every episode draws one of a fleet, with the stage's load, mass and gains."""

    def __init__(
        self,
        fleet: FieldRobots,
        robots: int,
        period: float,
        stage: TrainingStage,
        rng: np.random.Generator,
        tiles: TileSet,
    ) -> None:
        latency = 0.0, float(fleet.robots.latency.max()) + _LATER[1]
        ranges = stage.randomisation.model_copy(update={"latency": latency})
        super().__init__(robots, period, None, ranges, 1, rng, tiles)
        self._fleet, self._fallen = fleet.robots, fleet.fallen.copy()
        self._member = np.zeros(robots, int)

    def judge(self, rows: Rows, fell: Flags) -> None:
        """Takes note of how these robots' episodes ended."""
        members = self._member[rows]
        self._fallen[members] = np.maximum(_FADING * self._fallen[members], fell)

    def _draw(self, rows: Rows) -> Robots:
        rng, count, loose = self._rng, len(rows), super()._draw(rows)
        odds = np.where(self._fleet.rolling > 0, _ROLLING, 1) * (1 + (_FALLEN - 1) * self._fallen)
        self._member[rows] = members = rng.choice(len(odds), count, p=odds / odds.sum())
        drawn = Robots._make(np.asarray(x)[members] if np.ndim(x) else x for x in self._fleet)
        return drawn._replace(
            friction=drawn.friction * rng.uniform(*_FRICTION, count),
            latency=np.maximum(drawn.latency + rng.uniform(*_LATER, count), 0),
            strength=drawn.strength * rng.uniform(*_STRENGTH, (count, 1)),
            armature=drawn.armature * rng.uniform(*self._ranges.armature, (count, 1)),
            payload=drawn.payload + loose.payload,
            mass=loose.mass,
            mass_centre=loose.mass_centre,
            kp=loose.kp,
            kd=loose.kd,
        )
