"""Real stumbles of other policies, kept as the states in which a catcher starts its episodes."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array, Rows
from surefoot.deploy.catch.risk import BUNDLED, Posture, RiskModel
from surefoot.go2.rotations import tilt
from surefoot.policy_export.policy import Policy
from surefoot.sim2real.batch.tiles import LEVELS, Ground, TileSet
from surefoot.training.batched_walk import BatchedWalk
from surefoot.training.config import Stumbling, TrainingStage
from surefoot.training.interface import PERIOD

_ROBOTS = 48
_KICKS = Stumbling(kick=680, every=2.0, felled=0.75)
_RISKY = 0.25  # a little before any catch begins
_LATEST = 5  # steps after that: the catch is sometimes late
_MAX_TILT = 0.55  # rad
_CALM_SHARE = 0.003  # of all other states: a policy may also fail, or be switched, in mid-stride
_EASY = 0.12  # how often a state that is always saved is drawn, beside one that never is


class StumbleStarts(NamedTuple):
    """A row for each state. Nothing of a policy's actions is kept but the torque of the moment."""

    qpos: Array
    qvel: Array
    torque: Array  # N m, kp (q* - q)
    wrench: Array  # of a kick that is still under way
    kicked: NDArray[np.int64]  # steps since that began
    tile: NDArray[np.int64]
    friction: Array

    @classmethod
    def collected(
        cls,
        policies: Sequence[Policy],
        stage: TrainingStage,
        tiles: TileSet,
        rng: np.random.Generator,
    ) -> Self:
        steps = stage.stumbling.rehearsed // (len(policies) * _ROBOTS) + 1
        parts = [part for each in policies for part in _stumbles(each, stage, tiles, steps, rng)]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def _stumbles(
    policy: Policy, stage: TrainingStage, tiles: TileSet, steps: int, rng: np.random.Generator
) -> list[StumbleStarts]:
    batch = BatchedWalk(policy, _ROBOTS, rng, stage.terrain, _KICKS, stage.randomisation, tiles)
    world, model = batch.world, RiskModel.from_bytes(BUNDLED.read_bytes())
    posture, risky_for, torque = Posture(_ROBOTS), np.zeros(_ROBOTS, int), np.zeros((_ROBOTS, 12))
    parts = []
    for _ in range(steps):
        senses = batch.sense()
        posture.fresh |= batch.age == 0
        risky = model.risk(posture.step(senses, PERIOD)) > _RISKY
        risky_for = (risky_for + 1) * (risky & (batch.age > 0))
        kept = (risky_for > 0) & (risky_for <= _LATEST) | (rng.random(_ROBOTS) < _CALM_SHARE)
        kept &= tilt(world.qpos[:, 3:7]) < _MAX_TILT
        now = world.qpos, world.qvel, torque, world.wrench, batch.stumbles.since
        parts.append(StumbleStarts(*(each[kept] for each in (*now, world.tile, world.friction))))
        targets = batch.policy.step(senses).targets
        batch.act(targets, policy.kp, policy.kd)
        torque = policy.kp * (targets - world.qpos[:, 7:]) * (batch.age > 0)[:, None]
    return parts


class StartSampler:
    """Draws a state for each robot on its own kind of ground: most often, one lately lost."""

    def __init__(
        self, states: StumbleStarts, kinds: NDArray[np.int64], rng: np.random.Generator
    ) -> None:
        self._states, self._kinds, self._rng = states, kinds, rng
        self._of_kind = [np.flatnonzero(states.tile // LEVELS == k) for k in range(len(Ground))]
        self._weight = np.full(len(states.tile), 0.5)
        self._drawn = np.full(len(kinds), -1)

    def reweigh(self, rows: Rows, lost: NDArray[np.bool_]) -> None:
        """These robots' episodes have ended."""
        drawn, lost = self._drawn[rows], lost[self._drawn[rows] >= 0]
        drawn = drawn[drawn >= 0]
        self._weight[drawn] += 0.5 * (np.where(lost, 1.0, _EASY) - self._weight[drawn])
        self._drawn[rows] = -1

    def draw(self, rows: Rows) -> tuple[Rows, StumbleStarts]:
        """Those of `rows` whose ground has seen a stumble, and a state for each."""
        for kind, choices in enumerate(self._of_kind):
            if len(choices) and len(here := rows[self._kinds[rows] == kind]):
                weights = self._weight[choices]
                self._drawn[here] = self._rng.choice(choices, len(here), p=weights / weights.sum())
        rows = rows[self._drawn[rows] >= 0]
        return rows, StumbleStarts(*(each[self._drawn[rows]] for each in self._states))
