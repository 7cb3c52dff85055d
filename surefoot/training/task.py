"""The batched environment: actions in; observations, rewards and new episodes out."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from tensordict import TensorDict
from torch import Tensor

from surefoot.arrays import Array, Rows
from surefoot.deploy.catch.catch import CREEP, first_phase
from surefoot.go2.body import FOOT_RADIUS
from surefoot.go2.joints import STANDING_POSE
from surefoot.go2.rotations import tilt
from surefoot.policy_export.action import ActionMap
from surefoot.policy_export.observation import Observer
from surefoot.policy_export.policy import Policy
from surefoot.safety.transfer import targets_for
from surefoot.sim2real.batch.tiles import Ground, make_tiles
from surefoot.sim2real.batch.world import SHINS_AND_KNEES
from surefoot.training import mirror
from surefoot.training.config import TrainingConfig, TrainingStage
from surefoot.training.curriculum import Curriculum, draw_commands
from surefoot.training.interface import FRAME, PERIOD, describe, mirrors
from surefoot.training.privileged import (
    PRIVILEGED_MIRROR,
    SCAN_MIRROR,
    TrunkState,
    privileged,
    scan,
    trunk_state,
)
from surefoot.training.random_world import RandomWorld
from surefoot.training.rewards import ON_STAIRS, SWING_SHARE, TERMS, WHILE_UPSET, Motion
from surefoot.training.stumble_starts import StartSampler, StumbleStarts
from surefoot.training.stumbles import Stumbles
from surefoot.trials.endings import is_down

_EPISODE = 500  # steps
_COMMAND_CHANGE, _PUSH = PERIOD / 4, PERIOD / 8  # chances in each step
_STRIDE_SMOOTHING = PERIOD / 0.4
_TROT = np.array([0.0, 0.5, 0.5, 0.0])  # each leg's lead, in cycles
_MAX_TILT = 0.7  # rad, a little short of the tilt at which the guard stops
_OUTWARDS = np.array([-1.0, 1.0, -1.0, 1.0])  # along y, for each leg
_LOOK_AHEAD = 0.08  # m in front of a foot
_STAIRS = [list(Ground).index(kind) for kind in (Ground.STEPS, Ground.STAIRS)]
_KICKS_ON_STAIRS = 0.12  # of the rate elsewhere
_LOW_RISER = 0.12  # m
_CATCH, _BRIEF = (70, 115), 0.95  # steps in an episode that is only a catch; the share that are
_THEN_STANDS = 0.75


class Task:
    """A batch of robots with their commands, disturbances and rewards.

    `seen` has four groups: `history` and its newest `frame` are all that a real robot has,
    `privileged` is for the teacher and the critic, and `scan` is for the critic alone.
    """

    def __init__(
        self,
        config: TrainingConfig,
        stage: TrainingStage,
        curriculum: Curriculum,
        threads: int,
        rng: np.random.Generator,
        source_policies: Sequence[Policy] = (),
    ) -> None:
        robots, tiles = len(curriculum.kind), make_tiles(rng, stage.riser)
        self._config, self._curriculum, self._rng = config, curriculum, rng
        self._weights = np.array([getattr(stage.rewards, name) for name in TERMS])
        self.world = RandomWorld(
            robots, PERIOD, stage.substeps, stage.randomisation, threads, rng, tiles
        )
        self._stumbles = Stumbles(stage.stumbling, self.world, rng)
        self._slams, self._foreign_starts = stage.stumbling.slams, stage.stumbling.strangers
        self._push = stage.randomisation.push
        curriculum.share_out(stage.terrain)
        self._stumble_share, self._starts = stage.stumbling.provoked, None
        if self._stumble_share and source_policies:
            states = StumbleStarts.collected(source_policies, stage, tiles, rng)
            self._starts = StartSampler(states, curriculum.kind, rng)
        on_stairs = np.isin(curriculum.kind, _STAIRS)
        self._exposure = np.where(on_stairs, _KICKS_ON_STAIRS, 1.0)
        self._cut_short = 0.8 * self._foreign_starts * ~on_stairs
        # (terms, robots). Stairs within a foot's usual lift need no allowance.
        high = on_stairs & (stage.riser > _LOW_RISER)
        self._on_ground = np.array([np.where(high, ON_STAIRS.get(n, 1.0), 1.0) for n in TERMS])
        self._forgiven = 1 - np.array([[WHILE_UPSET.get(name, 1.0)] for name in TERMS])
        self.description = describe(config)
        self._observer = Observer(self.description, robots)
        self._actions = ActionMap(self.description)
        self._history_mirror, self._action_mirror = mirrors(self.description)
        self.ended = np.ones(robots, bool)  # by the last step
        self._goal, self._wander, self._slow_error = np.zeros((3, robots, 3))
        self._steering, self._asked, self._covered = np.zeros((3, robots))
        self.targets, self._air_time = np.zeros((robots, 3, 12)), np.zeros((robots, 4))
        self._age = np.zeros(robots, int)
        self._totals: Counter[str] = Counter()
        self._reset(np.arange(robots), np.zeros(robots, bool))
        self._age += rng.integers(_EPISODE - self._age)  # so that episodes end at different times
        self._observe()

    def step(self, actions: Tensor) -> tuple[Tensor, NDArray[np.bool_], NDArray[np.bool_]]:
        """Returns the rewards, which episodes ended, and which of those only ran out of time."""
        policy = self._config.policy
        action = self.mirrored(actions.numpy().astype(float))
        action = self._actions.clipped(self._stumbles.applied(action))
        self._observer.remember(action)
        targets = self._actions.targets(action)
        self.targets[:, 1:] = self.targets[:, :-1]
        self.targets[:, 0] = targets
        self.world.step(targets, np.full(12, policy.kp), np.full(12, policy.kd))
        pose = trunk_state(self.world)
        fell = is_down(tilt(self.world.qpos[:, 3:7]), ~(pose.belly_gap > 0), _MAX_TILT)
        motion, upset = self._motion(pose, fell), self._stumbles.upset
        values = np.array([term.value(motion) for term in TERMS.values()])
        values *= np.minimum(self._on_ground, 1 - self._forgiven * upset)
        self._age += 1
        ended = fell | (self._age >= _EPISODE)
        # Cutting some episodes short makes time for more foreign starts.
        ended |= self._stumbles.recovered & (self._rng.random(len(fell)) < self._cut_short)
        self._count(values, motion, fell)
        if ended.any():
            rows = np.flatnonzero(ended)
            fair = rows[upset[rows] == 0]  # a kick says nothing about the ground
            self._curriculum.judge(fair, fell[fair], self._asked[fair], self._covered[fair])
            self._reset(rows, fell[rows])
        self._disturb()
        self.ended = ended
        self._observe()
        return torch.tensor(self._weights @ values * PERIOD).float(), ended, ended & ~fell

    def mirrored(self, actions: Array) -> Array:
        """From a network's actions to the robot's, or back."""
        return self._action_mirror.where(self._flipped, actions)

    def take_means(self) -> dict[str, float]:
        """Means over the robots and the steps since the last call."""
        totals, self._totals = self._totals, Counter()
        steps = totals.pop("steps")
        return {name: total / steps for name, total in totals.items()}

    def _count(self, values: Array, motion: Motion, fell: NDArray[np.bool_]) -> None:
        means = values.mean(1)
        labels = (f"term/{name} ({term.unit})" for name, term in TERMS.items())
        self._totals.update(dict(zip(labels, means, strict=True)))
        self._totals.update(
            {
                "steps": 1,
                "task/reward per s": self._weights @ means,
                "task/falls per minute": fell.mean() * 60 / PERIOD,
                "task/hardest kick (N)": self._stumbles.mean_kick,
                "task/vx error (m per s)": np.abs(motion.error[:, 0]).mean(),
            }
        )
        speed = np.hypot(*self._command[:, :2].T)
        along = (motion.velocity * self._command)[:, :2].sum(1) / (speed + 1e-9)
        steady = PERIOD * (self._stumbles.upset == 0)
        self._asked += speed * steady
        self._covered += along * steady

    def _reset(self, rows: Rows, fell: NDArray[np.bool_]) -> None:
        rng, count = self._rng, len(rows)
        self.world.tile[rows] = self._curriculum.tiles[rows]
        # Steps and stairs run across x, and are mostly met head on.
        head_on = np.pi * rng.integers(2, size=count) + rng.normal(0, 0.25, count)
        yaw = np.where(rng.random(count) < 0.7, head_on, rng.uniform(-np.pi, np.pi, count))
        if self._starts:
            self._starts.reweigh(rows, fell & (self._stumbles.upset[rows] > 0))
        stumbling = self._stumbles.reset(rows, fell)
        self.world.reset(rows, STANDING_POSE, yaw, stumbling)
        self._observer.reset(rows)
        for values in (self._age, self._asked, self._covered, self._slow_error, self._air_time):
            values[rows] = 0
        self.targets[rows] = STANDING_POSE
        met = rng.random(count) < self._foreign_starts * self._exposure[rows]
        if met.any():
            scale = self._config.policy.action_scale
            held = self._stumbles.start_foreign(rows[met], yaw[met], scale)
            self.targets[rows[met]] = held[:, None]
        self._new_commands(rows)
        if self._starts:
            self._catch(*self._starts.draw(rows[rng.random(count) < self._stumble_share]))

    def _catch(self, rows: Rows, states: StumbleStarts) -> None:
        """Starts these robots' episodes where another policy left off."""
        if not len(rows):
            return
        held = targets_for(states.torque, states.qpos[:, 7:], self._config.policy.kp)
        self.world.tile[rows], self.targets[rows] = states.tile, held[:, None]
        self.world.set_friction(rows, states.friction)
        self.world.place(rows, states.qpos, states.qvel, held)
        self._stumbles.resume(rows, states.wrench, states.kicked)
        self._start_catching(rows)
        brief = rows[self._rng.random(len(rows)) < _BRIEF]
        self._age[brief] = _EPISODE - self._rng.integers(*_CATCH, size=len(brief))

    def _new_commands(self, rows: Rows) -> None:
        self._goal[rows] = draw_commands(self._config.commands, len(rows), self._rng, self._slams)
        self._steering[rows] = (self._rng.random(len(rows)) < 0.3) & self._goal[rows].any(1)

    def _disturb(self) -> None:
        rng, robots = self._rng, len(self._age)
        self._new_commands(np.flatnonzero(rng.random(robots) < _COMMAND_CHANGE))
        # A supervisor or a joystick never holds a command still.
        self._wander += 0.02 * rng.standard_normal((robots, 3)) - 0.04 * self._wander
        pushed = np.flatnonzero(rng.random(robots) < _PUSH)
        self.world.qvel[pushed, :2] += rng.uniform(-self._push, self._push, (len(pushed), 2))
        self._start_catching(self._stumbles.step(self._exposure))
        if self._starts:  # a catch ends with a stand
            self._goal[self._stumbles.recovered & (rng.random(robots) < _THEN_STANDS)] = 0

    def _start_catching(self, rows: Rows) -> None:
        """As the catch does: with no history, in stride, and mostly told to stop."""
        stopping = rows[self._rng.random(len(rows)) < 0.8]
        self._goal[stopping], self._steering[stopping] = CREEP, 0
        self._observer.reset(rows)
        phase = first_phase(self.world.qpos[rows, 7:], self.world.qvel[rows, 6:])
        self._observer.set_clock(phase * self._config.policy.gait_period, rows)

    def _motion(self, pose: TrunkState, fell: NDArray[np.bool_]) -> Motion:
        world, contact = self.world, pose.contact
        error = np.column_stack([pose.velocity[:, :2], world.qvel[:, 5]]) - self._command
        self._slow_error += _STRIDE_SMOOTHING * (error - self._slow_error)
        walking = self._clock.any(1, keepdims=True)
        cycles = np.arctan2(*self._clock.T) / (2 * np.pi) + PERIOD / self._config.policy.gait_period
        progress = ((cycles[:, None] + _TROT) % 1 - (0.5 - SWING_SHARE)) / SWING_SHARE
        swing = np.sin(np.pi * progress) * ((progress > 0) & (progress < 1) & walking)
        air_time, self._air_time = self._air_time, (self._air_time + PERIOD) * (1 - contact)
        stubbed = contact * (swing > 0) * (world.normals[:, :4, 2] < 0.5)
        feet = world.centres[:, :4]
        heading = self._command * [1, 1, 0] / (np.hypot(*self._command[:, :2].T)[:, None] + 0.02)
        ahead = feet + _LOOK_AHEAD * heading[:, None] @ pose.rotation.mT
        return Motion(
            error=error,
            slow_error=self._slow_error,
            standing=np.where(walking, 0.0, 1.0).ravel(),
            velocity=pose.velocity,
            gyro=world.qvel[:, 3:6],
            gravity=-pose.rotation[:, 2],
            height=pose.height,
            q=world.qpos[:, 7:],
            dq=world.qvel[:, 6:],
            torque_squared=world.torque_squared,
            targets=self.targets,
            contact=contact,
            swing=swing,
            foot_height=pose.foot_height,
            foot_velocity=world.velocities[:, :4],
            landing=contact * (air_time > 0) / PERIOD,
            air_time=air_time,
            knocks=(world.gaps[:, SHINS_AND_KNEES] < 0).sum(1) + stubbed.sum(1),
            fell=fell / PERIOD,
            foot_spread=((feet - world.qpos[:, None, :3]) @ pose.rotation)[..., 1] * _OUTWARDS,
            rise_ahead=world.ground(ahead) - feet[..., 2] + FOOT_RADIUS,
        )

    def _observe(self) -> None:
        world, pose = self.world, trunk_state(self.world)
        self._command = self._goal + self._steering[:, None] * self._wander * (self._goal != 0)
        self.senses = world.sensors.read(self._command)
        history = self._observer.step(self.senses)
        self._clock = history[:, -2:]
        self._flipped = self._clock @ mirror.HALF_CYCLE < 0
        truth = privileged(world, pose, self._command, self._slow_error)
        history = self._history_mirror.where(self._flipped, history)
        groups = {
            "history": history,
            "frame": history[:, -FRAME:],
            "privileged": PRIVILEGED_MIRROR.where(self._flipped, truth),
            "scan": SCAN_MIRROR.where(self._flipped, scan(world, pose, self._stumbles.upset)),
        }
        self.seen = TensorDict(
            {name: torch.from_numpy(rows).float() for name, rows in groups.items()}, [len(history)]
        )
