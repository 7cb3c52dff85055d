"""The task of a policy that is being refined: any observations, any gait, and a rough operator."""

from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array, Rows
from surefoot.go2.joints import LOWER, UPPER
from surefoot.policy_export.batched import BatchedPolicy
from surefoot.safety.target_checks import TARGET_MARGIN
from surefoot.sim2real.batch.senses import VELOCITY, BatchedMapper
from surefoot.sim2real.batch.tiles import LEVELS, Ground, make_tiles
from surefoot.training.config import TrainingStage
from surefoot.training.curriculum import Curriculum
from surefoot.training.privileged import TrunkState, privileged, scan
from surefoot.training.refining.network import Split
from surefoot.training.refining.operator import Allowed, Operator
from surefoot.training.refining.robots import FieldRobots, FieldWorld
from surefoot.training.rewards import TERMS
from surefoot.training.task import Flags, Task

_LEVELS = {Ground.ROUGH: 4, Ground.SLOPES: 3}  # up to 4 cm either way, and 10 degrees
_STUMBLE = 0.5  # rad of tilt that counts as a fall on a flat floor, as in pre-flight's hunt
_CLOSER_ON_STAIRS, _CLOSER_UPSET = 80.0, 0.3  # times the usual pull towards the original
# What is left of these rewards there. With all of them, it learns that climbing does not pay.
_ON_STAIRS = {"fall": 0.3, "tread": 0.3, "knock": 0.2, "limits": 0.2}
_VELOCITY_ERROR = 0.04  # m/s, the deviation of the estimate's noise and of its bias


class Lesson(NamedTuple):
    """What a policy is refined on."""

    split: Split
    fleet: FieldRobots
    allowed: Allowed
    stair: float  # m, the highest that the original climbs
    power: float  # W that it draws with slammed sticks
    level_scan: bool = False  # a policy with a scan is shown level ground, as in its runs


class RefiningTask(Task):
    """Actions are in radians, so that one noise suits every policy.

    `seen` has `anchor` and `features` for the `Refinement`, and three groups for the critic.
    """

    world: FieldWorld

    def __init__(
        self, lesson: Lesson, stage: TrainingStage, curriculum: Curriculum, rng: np.random.Generator
    ) -> None:
        robots, split = len(curriculum.kind), lesson.split
        self._lesson, description = lesson, split.policy.description
        self._policy = BatchedPolicy(split.frozen, robots, split.outputs)
        tiles = make_tiles(rng, stage.riser)
        world = FieldWorld(lesson.fleet, robots, description.period, stage, rng, tiles)
        super().__init__(world, stage, curriculum, split.policy.default_pose, rng)
        world.sensors.deviation[:, VELOCITY] = _VELOCITY_ERROR
        sees = description.scan and not lesson.level_scan
        self._mapper = BatchedMapper(world, description, rng) if sees else None
        self._levels = np.array([_LEVELS.get(kind, LEVELS) for kind in Ground])[curriculum.kind]
        self._flat = curriculum.kind == list(Ground).index(Ground.FLAT)
        self._max_tilt[self._flat] = _STUMBLE
        for name, share in _ON_STAIRS.items():
            self._on_ground[list(TERMS).index(name), self._on_stairs] = share
        self._operator = Operator(lesson.allowed, description, self._on_stairs, rng)
        self._begin()

    @property
    def calm(self) -> Flags:
        """The robots that walk as in pre-flight's hunt: on a flat floor, within the limits."""
        calm: Flags = self._flat & ~self._operator.far & (self._stumbles.upset == 0)
        return calm

    def _drive(self, actions: Array) -> tuple[Array, Array, Array]:
        policy = self._policy
        return policy.follow(actions / self._lesson.split.radians)[1], policy.kp, policy.kd

    def _gait(self) -> tuple[Array, Array]:
        return np.where(self._command.any(1), 0.0, 1.0), np.zeros((len(self._age), 4))

    def _fell(self, pose: TrunkState) -> Flags:
        """Also where the guard would damp: a policy may feed on its actions, and run away."""
        targets = self.targets[:, 0]
        sane = (targets > LOWER - TARGET_MARGIN) & (targets < UPPER + TARGET_MARGIN)
        # If a scrape on a stair ended the episode, it would learn to wait at the foot of it.
        scraped = self._on_stairs & np.isfinite(pose.belly_gap)
        fell = super()._fell(pose._replace(belly_gap=np.where(scraped, 1, pose.belly_gap)))
        fell |= ~sane.all(axis=1)
        return fell

    def _judge(self, rows: Rows, fell: Flags) -> None:
        calm = self.calm
        self.world.judge(rows[calm[rows]], fell[calm[rows]])
        share = fell[calm[rows]].sum() / max(calm.sum(), 1)
        self._totals["task/falls per hour, flat floor"] += share * 3600 / self._period

    def _reset(self, rows: Rows, fell: Flags) -> Array:
        rng, count = self._rng, len(rows)
        # The higher of two, as the hardest ground is the first to be forgotten.
        self._curriculum.level[rows] = rng.integers(self._levels[rows], size=(2, count)).max(0)
        yaw = super()._reset(rows, fell)
        self._policy.reset(rows)
        self.world.sensors.bias[rows, VELOCITY] = rng.normal(0, _VELOCITY_ERROR / 2, (count, 3))
        self._operator.reset(rows)
        return yaw

    def _steer(self) -> None:
        self._operator.step()

    def _look(self, pose: TrunkState) -> dict[str, Array]:
        world, policy, split = self.world, self._policy, self._lesson.split
        self._command = self._operator.command
        senses = world.sensors.read(self._command)
        if self._mapper:
            senses = self._mapper.with_scan(senses)
        observation = policy.observer.step(senses)
        action, upset = policy.network.act(observation), self._stumbles.upset
        closeness = np.where(self._on_stairs, _CLOSER_ON_STAIRS, 1 + (_CLOSER_UPSET - 1) * upset)
        q, steps = world.qpos[:, 7:], self.targets[:, :2] - world.qpos[:, None, 7:]
        # For the critic, each scaled to vary by about one.
        frame = [0.8 * world.qvel[:, 3:6], 4 * pose.rotation[:, 2, :2], 2 * self._command]
        frame += [2 * self._operator.goal, 3 * (q - self._pose), 0.15 * world.qvel[:, 6:]]
        frame += [3 * steps.reshape(-1, 24), 2.0 * ~self._command.any(1, keepdims=True)]
        return {
            "anchor": np.column_stack([action * split.radians, closeness]),
            "features": split.features(observation, action, policy.network.outputs),
            "frame": np.hstack(frame),
            "privileged": privileged(world, pose, self._command, self._slow_error),
            "scan": scan(world, pose, upset),
        }
