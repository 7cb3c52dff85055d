"""Real stumbles of other policies, kept as the states in which a catcher starts its episodes."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array
from surefoot.deploy.catch.risk import BUNDLED, Posture, RiskModel
from surefoot.go2.rotations import tilt
from surefoot.policy_export.policy import Policy
from surefoot.training.config import Ground, Stage, Stumbling
from surefoot.training.interface import PERIOD
from surefoot.training.rehearsal import Rehearsal
from surefoot.training.terrains import LEVELS, Tiles
from surefoot.training.world import Rows

_ROBOTS = 48
_KICKS = Stumbling(kick=680, every=2.0, felled=0.75)
_RISKY = 0.25  # half of the catch's trigger
_LATEST = 5  # steps after that: the catch is sometimes late
_MAX_TILT = 0.55  # rad
_CALM_SHARE = 0.003  # of all other states: a policy may also fail, or be switched, in mid-stride
_EASY = 0.12  # how often a state that is always saved is drawn, beside one that never is


class Handovers(NamedTuple):
    """A row for each state. Nothing of a policy's actions is kept but the torque of the moment."""

    qpos: Array
    qvel: Array
    torque: Array  # N m, kp (q* - q)
    wrench: Array  # of a kick that is still under way
    kicked: NDArray[np.int64]  # steps since that began
    tile: NDArray[np.int64]
    friction: Array

    @classmethod
    def provoked(
        cls, policies: Sequence[Policy], stage: Stage, tiles: Tiles, rng: np.random.Generator
    ) -> Self:
        steps = stage.stumbling.rehearsed // (len(policies) * _ROBOTS) + 1
        parts = [part for each in policies for part in _stumbles(each, stage, tiles, steps, rng)]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def _stumbles(
    policy: Policy, stage: Stage, tiles: Tiles, steps: int, rng: np.random.Generator
) -> list[Handovers]:
    rehearsal = Rehearsal(policy, _ROBOTS, rng, stage.terrain, _KICKS, stage.randomisation, tiles)
    world, model = rehearsal.world, RiskModel.from_bytes(BUNDLED.read_bytes())
    posture, risky_for, torque = Posture(_ROBOTS), np.zeros(_ROBOTS, int), np.zeros((_ROBOTS, 12))
    parts = []
    for _ in range(steps):
        senses = rehearsal.sense()
        posture.fresh |= rehearsal.age == 0
        risky = model.risk(posture.step(senses, PERIOD)) > _RISKY
        risky_for = (risky_for + 1) * (risky & (rehearsal.age > 0))
        kept = (risky_for > 0) & (risky_for <= _LATEST) | (rng.random(_ROBOTS) < _CALM_SHARE)
        kept &= tilt(world.qpos[:, 3:7]) < _MAX_TILT
        now = world.qpos, world.qvel, torque, world.wrench, rehearsal.stumbles.since
        parts.append(Handovers(*(each[kept] for each in (*now, world.tile, world.friction))))
        targets = rehearsal.crowd.targets(senses)
        rehearsal.act(targets, policy.kp, policy.kd)
        torque = policy.kp * (targets - world.qpos[:, 7:]) * (rehearsal.age > 0)[:, None]
    return parts


class HandoverDeck:
    """Deals each robot a state on its own kind of ground: most often, one that was lately lost."""

    def __init__(
        self, states: Handovers, kinds: NDArray[np.int64], rng: np.random.Generator
    ) -> None:
        self._states, self._kinds, self._rng = states, kinds, rng
        self._of_kind = [np.flatnonzero(states.tile // LEVELS == k) for k in range(len(Ground))]
        self._weight = np.full(len(states.tile), 0.5)
        self._dealt = np.full(len(kinds), -1)

    def settle(self, rows: Rows, lost: NDArray[np.bool_]) -> None:
        """These robots' episodes have ended."""
        dealt, lost = self._dealt[rows], lost[self._dealt[rows] >= 0]
        dealt = dealt[dealt >= 0]
        self._weight[dealt] += 0.5 * (np.where(lost, 1.0, _EASY) - self._weight[dealt])
        self._dealt[rows] = -1

    def deal(self, rows: Rows) -> tuple[Rows, Handovers]:
        """Those of `rows` whose ground has seen a stumble, and a state for each."""
        for kind, choices in enumerate(self._of_kind):
            if len(choices) and len(here := rows[self._kinds[rows] == kind]):
                weights = self._weight[choices]
                self._dealt[here] = self._rng.choice(choices, len(here), p=weights / weights.sum())
        rows = rows[self._dealt[rows] >= 0]
        return rows, Handovers(*(each[self._dealt[rows]] for each in self._states))
