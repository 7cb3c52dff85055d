"""The batched environment: actions in; observations, rewards and new episodes out."""

from abc import ABC, abstractmethod
from collections import Counter

import numpy as np
import torch
from numpy.typing import NDArray
from tensordict import TensorDict
from torch import Tensor

from surefoot.arrays import Array, Rows
from surefoot.go2.body import FOOT_RADIUS
from surefoot.go2.rotations import tilt
from surefoot.sim2real.batch.tiles import Ground
from surefoot.sim2real.batch.world import SHINS_AND_KNEES
from surefoot.training.config import TrainingStage
from surefoot.training.curriculum import Curriculum
from surefoot.training.privileged import TrunkState, trunk_state
from surefoot.training.random_world import RandomWorld
from surefoot.training.rewards import CLEARING, ON_STAIRS, TERMS, WHILE_UPSET, Motion
from surefoot.training.stumbles import Stumbles
from surefoot.trials.endings import is_down

EPISODE = 10.0  # s
_LONGEST_STRIDE = 0.7  # s for which a foot's lift counts, so that haste gains nothing
Flags = NDArray[np.bool_]  # one for each robot
_PUSH_EVERY, _STRIDE = 8.0, 0.4  # s
_MAX_TILT = 0.7  # rad, a little short of the tilt at which the guard stops
_OUTWARDS = np.array([-1.0, 1.0, -1.0, 1.0])  # along y, for each leg
_LOOK_AHEAD = 0.08  # m in front of a foot
_STAIRS = [list(Ground).index(kind) for kind in (Ground.STEPS, Ground.STAIRS)]
_KICKS_ON_STAIRS = 0.12  # of the rate elsewhere
_LOW_RISER = 0.12  # m


class Task(ABC):
    """A batch of robots with their commands, disturbances and rewards.

    A subclass says how its kind of policy meets them, and ends its `__init__` with `_begin`.
    """

    seen: TensorDict  # groups of observations, of which each network reads some

    def __init__(
        self,
        world: RandomWorld,
        stage: TrainingStage,
        curriculum: Curriculum,
        pose: Array,
        rng: np.random.Generator,
    ) -> None:
        """Each episode starts in `pose`."""
        robots, self._period = len(curriculum.kind), world.period
        self.world, self._curriculum, self._pose, self._rng = world, curriculum, pose, rng
        self._episode = round(EPISODE / world.period)  # steps
        self._weights = np.array([getattr(stage.rewards, name) for name in TERMS])
        self._stumbles, self._push = Stumbles(stage.stumbling, world, rng), stage.randomisation.push
        curriculum.share_out(stage.terrain)
        self._on_stairs = np.isin(curriculum.kind, _STAIRS)
        self._exposure = np.where(self._on_stairs, _KICKS_ON_STAIRS, 1.0)
        self._max_tilt = np.full(robots, _MAX_TILT)
        # (terms, robots). Stairs within a foot's usual lift need no allowance.
        high = self._on_stairs & (stage.riser > _LOW_RISER)
        self._on_ground = np.array([np.where(high, ON_STAIRS.get(n, 1.0), 1.0) for n in TERMS])
        self._forgiven = 1 - np.array([[WHILE_UPSET.get(name, 1.0)] for name in TERMS])
        self.ended = np.ones(robots, bool)  # by the last step
        self._command, self._slow_error = np.zeros((2, robots, 3))
        self._asked, self._covered = np.zeros((2, robots))
        self.targets = np.zeros((robots, 3, 12))
        self._air_time, self._lift, self._lift_age = np.zeros((3, robots, 4))
        self._age = np.zeros(robots, int)
        self._totals: Counter[str] = Counter()

    def _begin(self) -> None:
        robots = len(self._age)
        self._reset(np.arange(robots), np.zeros(robots, bool))
        self._age += self._rng.integers(self._episode - self._age)  # to end at different times
        self._observe()

    @abstractmethod
    def _drive(self, actions: Array) -> tuple[Array, Array, Array]:
        """The joint targets, kp and kd for a network's outputs."""

    @abstractmethod
    def _gait(self) -> tuple[Array, Array]:
        """`standing` and `swing` of `Motion`."""

    @abstractmethod
    def _steer(self) -> None:
        """Moves the commands on by one step."""

    @abstractmethod
    def _look(self, pose: TrunkState) -> dict[str, Array]:
        """The groups of `seen`."""

    def step(self, actions: Tensor) -> tuple[Tensor, Flags, Flags]:
        """Returns the rewards, which episodes ended, and which of those only ran out of time."""
        targets, kp, kd = self._drive(actions.numpy().astype(float))
        self.targets[:, 1:] = self.targets[:, :-1]
        self.targets[:, 0] = targets
        self.world.step(targets, kp, kd)
        pose = trunk_state(self.world)
        fell = self._fell(pose)
        motion, upset = self._motion(pose, fell), self._stumbles.upset
        values = np.array([term.value(motion) for term in TERMS.values()])
        values *= np.minimum(self._on_ground, 1 - self._forgiven * upset)
        self._age += 1
        ended = fell | self._out_of_time()
        self._count(values, motion, fell)
        if ended.any():
            rows = np.flatnonzero(ended)
            fair = rows[upset[rows] == 0]  # a kick says nothing about the ground
            self._judge(fair, fell[fair])
            self._reset(rows, fell[rows])
        rng = self._rng
        pushed = np.flatnonzero(rng.random(len(fell)) < self._period / _PUSH_EVERY)
        self.world.qvel[pushed, :2] += rng.uniform(-self._push, self._push, (len(pushed), 2))
        self._kick()
        self._steer()
        self.ended = ended
        self._observe()
        return torch.tensor(self._weights @ values * self._period).float(), ended, ended & ~fell

    def take_means(self) -> dict[str, float]:
        """Means over the robots and the steps since the last call."""
        totals, self._totals = self._totals, Counter()
        steps = totals.pop("steps")
        return {name: total / steps for name, total in totals.items()}

    def _fell(self, pose: TrunkState) -> Flags:
        leaning = tilt(self.world.qpos[:, 3:7])
        fell: Flags = is_down(leaning, ~(pose.belly_gap > 0), self._max_tilt)
        return fell

    def _out_of_time(self) -> Flags:
        return self._age >= self._episode

    def _judge(self, rows: Rows, fell: Flags) -> None:
        """Takes note of episodes that ended with no kick to blame."""
        self._curriculum.judge(rows, fell, self._asked[rows], self._covered[rows])

    def _kick(self) -> None:
        self._stumbles.step(self._exposure)

    def _count(self, values: Array, motion: Motion, fell: Flags) -> None:
        means = values.mean(1)
        labels = (f"term/{name} ({term.unit})" for name, term in TERMS.items())
        self._totals.update(dict(zip(labels, means, strict=True)))
        self._totals.update(
            {
                "steps": 1,
                "task/reward per s": self._weights @ means,
                "task/falls per minute": fell.mean() * 60 / self._period,
                "task/hardest kick (N)": self._stumbles.mean_kick,
                "task/vx error (m per s)": np.abs(motion.error[:, 0]).mean(),
            }
        )
        speed = np.hypot(*self._command[:, :2].T)
        along = (motion.velocity * self._command)[:, :2].sum(1) / (speed + 1e-9)
        steady = self._period * (self._stumbles.upset == 0)
        self._asked += speed * steady
        self._covered += along * steady

    def _reset(self, rows: Rows, fell: Flags) -> Array:
        """Starts these robots' next episodes. Returns their headings."""
        rng, count = self._rng, len(rows)
        self.world.tile[rows] = self._curriculum.tiles[rows]
        # Steps and stairs run across x, and are mostly met head on.
        head_on = np.pi * rng.integers(2, size=count) + rng.normal(0, 0.25, count)
        yaw = np.where(rng.random(count) < 0.7, head_on, rng.uniform(-np.pi, np.pi, count))
        self.world.reset(rows, self._pose, yaw, self._stumbles.reset(rows, fell))
        for values in (self._age, self._asked, self._covered, self._slow_error, self._air_time):
            values[rows] = 0
        self.targets[rows] = self._pose
        return yaw

    def _motion(self, pose: TrunkState, fell: Flags) -> Motion:
        world, contact, (standing, swing) = self.world, pose.contact, self._gait()
        error = np.column_stack([pose.velocity[:, :2], world.qvel[:, 5]]) - self._command
        self._slow_error += self._period / _STRIDE * (error - self._slow_error)
        air_time, self._air_time = self._air_time, (self._air_time + self._period) * (1 - contact)
        lift = np.clip(pose.foot_height, 0, CLEARING)
        held = (lift < self._lift) & (self._lift_age < _LONGEST_STRIDE)
        self._lift = np.where(held, self._lift, lift)
        self._lift_age = held * (self._lift_age + self._period)
        stubbed = contact * (swing > 0) * (world.normals[:, :4, 2] < 0.5)
        feet = world.centres[:, :4]
        heading = self._command * [1, 1, 0] / (np.hypot(*self._command[:, :2].T)[:, None] + 0.02)
        ahead = feet + _LOOK_AHEAD * heading[:, None] @ pose.rotation.mT
        return Motion(
            command=self._command,
            error=error,
            slow_error=self._slow_error,
            standing=standing,
            velocity=pose.velocity,
            gyro=world.qvel[:, 3:6],
            gravity=-pose.rotation[:, 2],
            height=pose.height,
            belly_gap=pose.belly_gap,
            q=world.qpos[:, 7:],
            dq=world.qvel[:, 6:],
            torque_squared=world.torque_squared,
            power=world.power,
            targets=self.targets,
            contact=contact,
            swing=swing,
            foot_height=pose.foot_height,
            lift=self._lift,
            foot_velocity=world.velocities[:, :4],
            landing=contact * (air_time > 0) / self._period,
            air_time=air_time,
            knocks=(world.gaps[:, SHINS_AND_KNEES] < 0).sum(1) + stubbed.sum(1),
            fell=fell / self._period,
            foot_spread=((feet - world.qpos[:, None, :3]) @ pose.rotation)[..., 1] * _OUTWARDS,
            rise_ahead=world.ground(ahead) - feet[..., 2] + FOOT_RADIUS,
        )

    def _observe(self) -> None:
        groups = self._look(trunk_state(self.world))
        self.seen = TensorDict(
            {name: torch.from_numpy(rows).float() for name, rows in groups.items()},
            [len(self._age)],
        )
