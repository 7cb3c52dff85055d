"""Hard kicks, and the states in which a catcher is handed the legs."""

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array, Rows
from surefoot.go2.joints import STANDING_POSE
from surefoot.training.config import Stumbling
from surefoot.training.random_world import RandomWorld

_KICK, _RECOVERY = 0.1, 1.2  # s
_SIDEWAYS = 0.65  # share of the kicks; a Go2 is three times as long as it is wide
_LEVER = np.array([0.08, 0.08, 0.05])  # m either way from the base, where a kick lands
# Each robot's hardest kick, as a share of the recipe's. It settles where `felled` of them fell it.
_FIRST_REACH, _LEAST_REACH, _ADAPTATION = 0.6, 0.3, 0.18
_FOREIGN_STEPS = 3, 10  # from a kick until the catcher takes over
_FOREIGN_OFFSET = 0.6  # deviation, in actions
# A foreign start mimics a policy that walks narrow, tall or low, and holds its pose through a kick.
_FOREIGN_START_STEPS = 2, 6
_INWARDS = np.kron([1.0, -1.0, 1.0, -1.0], [1.0, 0.0, 0.0])
_CROUCH = np.tile([0.0, 0.5, -1.0], 4)  # folds each leg, and keeps its foot under the hip
_DIAGONAL = np.repeat([1.0, -1.0, -1.0, 1.0], 3)
_SCATTER = np.tile([0.07, 0.17, 0.06], 4)  # rad
_SAG = np.tile([0.0, 0.0, 0.3], 4)  # rad past a loaded joint, for its torque


class Stumbles:
    """Kicks a batch of robots. After some kicks a clumsy stand-in for another policy keeps the
    legs for a moment, and then hands them over as the catch does.
    """

    def __init__(self, config: Stumbling, world: RandomWorld, rng: np.random.Generator) -> None:
        self._config, self._world, self._rng = config, world, rng
        robots = len(world.qpos)
        self._kick_steps = round(_KICK / world.period)
        self._recovery_steps = round(_RECOVERY / world.period)
        self._reach = np.full(robots, _FIRST_REACH)
        self.since = np.full(robots, self._recovery_steps + 1)  # steps since the last kick began
        self._foreign_steps = np.zeros(robots, int)
        self._offset = np.zeros((robots, 12))
        self._own = np.zeros((robots, 1))  # share of the learner's action in the stand-in's

    @property
    def upset(self) -> Array:
        """1 while a robot is recovering, fading to 0 over the last third of the time allowed."""
        upset: Array = np.clip(3 * (1 - self.since / self._recovery_steps), 0, 1)
        return upset

    @property
    def recovered(self) -> NDArray[np.bool_]:
        """Which robots have just been given their time to recover."""
        recovered: NDArray[np.bool_] = self.since == self._recovery_steps
        return recovered

    @property
    def mean_kick(self) -> float:
        return float(self._reach.mean() * self._config.kick)

    def reset(self, rows: Rows, fell: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Ends these robots' episodes. Returns which of the next ones start in a stumble."""
        self._adapt(rows[fell & (self.upset[rows] > 0)], self._config.felled - 1)
        stumbling = self._rng.random(len(rows)) < self._config.starts
        self.since[rows] = np.where(stumbling, self._kick_steps, self._recovery_steps + 1)
        self._foreign_steps[rows] = 0
        self._world.wrench[rows] = 0
        return stumbling

    def start_foreign(self, rows: Rows, yaw: Array, action_scale: float) -> Array:
        """Puts these robots in another gait's stride, and kicks them. Returns its targets."""
        rng, count = self._rng, len(rows)
        lift = rng.uniform(-0.35, 0.35, (count, 1)) * _DIAGONAL
        pose = STANDING_POSE + rng.normal(0, _SCATTER, (count, 12))
        pose += _INWARDS * rng.uniform(-0.12, 0.18, (count, 1))
        pose += _CROUCH * (rng.uniform(-0.5, 0.3, (count, 1)) + np.maximum(lift, 0))
        self._world.reset(rows, pose, yaw)
        self._world.qpos[rows, 2] -= 0.012  # so that more than one foot is down
        speed = rng.uniform(-0.2, 0.9, (count, 1))
        self._world.qvel[rows, :2] = speed * np.column_stack([np.cos(yaw), np.sin(yaw)])
        self._kick(rows)
        self.since[rows] = -1  # `step` comes before their first action
        self._foreign_steps[rows] = rng.integers(*_FOREIGN_START_STEPS, size=count)
        targets: Array = pose + _SAG * (lift < 0.1)
        self._offset[rows], self._own[rows] = (targets - STANDING_POSE) / action_scale, 0.0
        return targets

    def resume(self, rows: Rows, wrench: Array, kicked: NDArray[np.int64]) -> None:
        """These robots start in a stumble, `kicked` steps into a kick."""
        self._world.wrench[rows] = wrench
        self.since[rows] = np.minimum(kicked, self._kick_steps) - 1  # `step` comes before they act
        self._foreign_steps[rows] = 0

    def applied(self, actions: Array) -> Array:
        """The actions that reach the legs."""
        foreign = (self.since < self._foreign_steps) & (self._foreign_steps > 0)
        return np.where(foreign[:, None], self._own * actions + self._offset, actions)

    def step(self, exposure: Array) -> Rows:
        """Returns the robots that the catcher takes now. `exposure` scales the rate of kicks."""
        config, rng = self._config, self._rng
        self.since += 1
        self._world.wrench[self.since == self._kick_steps] = 0
        self._adapt(np.flatnonzero(self.since == self._recovery_steps), config.felled)
        due = rng.random(len(exposure)) < exposure * self._world.period / config.every
        if config.kick:
            self._kick(np.flatnonzero(due & (self.since > self._recovery_steps)))
        return np.flatnonzero((self.since == self._foreign_steps) & (self.since > 0))

    def _adapt(self, rows: Rows, change: float) -> None:
        self._reach[rows] = np.clip(self._reach[rows] + _ADAPTATION * change, _LEAST_REACH, 1)

    def _kick(self, rows: Rows) -> None:
        rng, count = self._rng, len(rows)
        sideways = np.pi * (rng.integers(2, size=count) - 0.5) + rng.normal(0, 0.3, count)
        bearing = np.where(rng.random(count) < _SIDEWAYS, sideways, rng.uniform(0, 7, count))
        size = self._config.kick * self._reach[rows] * rng.uniform(0.5, 1, count)
        force = size[:, None] * np.column_stack([np.cos(bearing), np.sin(bearing), 0 * size])
        self._world.push(rows, force, rng.uniform(-1, 1, (count, 3)) * _LEVER)
        self.since[rows] = 0
        foreign = rng.random(count) < self._config.foreign
        self._foreign_steps[rows] = foreign * rng.integers(*_FOREIGN_STEPS, size=count)
        self._offset[rows], self._own[rows] = rng.normal(0, _FOREIGN_OFFSET, (count, 12)), 0.7
