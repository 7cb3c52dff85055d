"""The task of a recipe's teacher and student: a clocked trot, mirrored, and catches."""

from collections.abc import Sequence

import numpy as np

from surefoot.arrays import Array, Rows
from surefoot.deploy.catch.catch import CREEP, first_phase
from surefoot.go2.joints import STANDING_POSE
from surefoot.policy_export.action import ActionMap
from surefoot.policy_export.observation import Observer
from surefoot.policy_export.policy import Policy
from surefoot.safety.transfer import targets_for
from surefoot.sim2real.batch.tiles import make_tiles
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
)
from surefoot.training.random_world import RandomWorld
from surefoot.training.rewards import SWING_SHARE
from surefoot.training.stumble_starts import StartSampler, StumbleStarts
from surefoot.training.task import Flags, Task

_COMMAND_CHANGE = PERIOD / 4  # chance in each step
_TROT = np.array([0.0, 0.5, 0.5, 0.0])  # each leg's lead, in cycles
_CATCH, _BRIEF = (70, 115), 0.95  # steps in an episode that is only a catch; the share that are
_THEN_STANDS = 0.75


class StudentTask(Task):
    """The task of a policy in Surefoot's own format.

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
        ranges, self._config = stage.randomisation, config
        world = RandomWorld(robots, PERIOD, stage.substeps, ranges, threads, rng, tiles)
        super().__init__(world, stage, curriculum, STANDING_POSE, rng)
        self._slams, self._foreign_starts = stage.stumbling.slams, stage.stumbling.strangers
        self._stumble_share, self._starts = stage.stumbling.provoked, None
        if self._stumble_share and source_policies:
            states = StumbleStarts.collected(source_policies, stage, tiles, rng)
            self._starts = StartSampler(states, curriculum.kind, rng)
        self._cut_short = 0.8 * self._foreign_starts * ~self._on_stairs
        self.description = describe(config)
        self._observer = Observer(self.description, robots)
        self._actions = ActionMap(self.description)
        self._history_mirror, self._action_mirror = mirrors(self.description)
        self._goal, self._wander = np.zeros((2, robots, 3))
        self._steering = np.zeros(robots)
        self._begin()

    def mirrored(self, actions: Array) -> Array:
        """From a network's actions to the robot's, or back."""
        return self._action_mirror.where(self._flipped, actions)

    def _drive(self, actions: Array) -> tuple[Array, Array, Array]:
        policy = self._config.policy
        action = self._actions.clipped(self._stumbles.applied(self.mirrored(actions)))
        self._observer.remember(action)
        return self._actions.targets(action), np.full(12, policy.kp), np.full(12, policy.kd)

    def _gait(self) -> tuple[Array, Array]:
        walking = self._clock.any(1, keepdims=True)
        cycles = np.arctan2(*self._clock.T) / (2 * np.pi) + PERIOD / self._config.policy.gait_period
        progress = ((cycles[:, None] + _TROT) % 1 - (0.5 - SWING_SHARE)) / SWING_SHARE
        swing = np.sin(np.pi * progress) * ((progress > 0) & (progress < 1) & walking)
        return np.where(walking, 0.0, 1.0).ravel(), swing

    def _out_of_time(self) -> Flags:
        """Cutting some episodes short makes time for more foreign starts."""
        cut = self._rng.random(len(self._age)) < self._cut_short
        return super()._out_of_time() | (self._stumbles.recovered & cut)

    def _reset(self, rows: Rows, fell: Flags) -> Array:
        rng, count = self._rng, len(rows)
        if self._starts:
            self._starts.reweigh(rows, fell & (self._stumbles.upset[rows] > 0))
        yaw = super()._reset(rows, fell)
        self._observer.reset(rows)
        met = rng.random(count) < self._foreign_starts * self._exposure[rows]
        if met.any():
            scale = self._config.policy.action_scale
            held = self._stumbles.start_foreign(rows[met], yaw[met], scale)
            self.targets[rows[met]] = held[:, None]
        self._new_commands(rows)
        if self._starts:
            self._catch(*self._starts.draw(rows[rng.random(count) < self._stumble_share]))
        return yaw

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
        self._age[brief] = self._episode - self._rng.integers(*_CATCH, size=len(brief))

    def _new_commands(self, rows: Rows) -> None:
        self._goal[rows] = draw_commands(self._config.commands, len(rows), self._rng, self._slams)
        self._steering[rows] = (self._rng.random(len(rows)) < 0.3) & self._goal[rows].any(1)

    def _kick(self) -> None:
        self._start_catching(self._stumbles.step(self._exposure))

    def _steer(self) -> None:
        rng, robots = self._rng, len(self._age)
        self._new_commands(np.flatnonzero(rng.random(robots) < _COMMAND_CHANGE))
        # A supervisor or a joystick never holds a command still.
        self._wander += 0.02 * rng.standard_normal((robots, 3)) - 0.04 * self._wander
        if self._starts:  # a catch ends with a stand
            self._goal[self._stumbles.recovered & (rng.random(robots) < _THEN_STANDS)] = 0

    def _start_catching(self, rows: Rows) -> None:
        """As the catch does: with no history, in stride, and mostly told to stop."""
        stopping = rows[self._rng.random(len(rows)) < 0.8]
        self._goal[stopping], self._steering[stopping] = CREEP, 0
        self._observer.reset(rows)
        phase = first_phase(self.world.qpos[rows, 7:], self.world.qvel[rows, 6:])
        self._observer.set_clock(phase * self._config.policy.gait_period, rows)

    def _look(self, pose: TrunkState) -> dict[str, Array]:
        world = self.world
        self._command = self._goal + self._steering[:, None] * self._wander * (self._goal != 0)
        self.senses = world.sensors.read(self._command)
        history = self._observer.step(self.senses)
        self._clock = history[:, -2:]
        self._flipped: Flags = self._clock @ mirror.HALF_CYCLE < 0
        truth = privileged(world, pose, self._command, self._slow_error)
        history = self._history_mirror.where(self._flipped, history)
        return {
            "history": history,
            "frame": history[:, -FRAME:],
            "privileged": PRIVILEGED_MIRROR.where(self._flipped, truth),
            "scan": SCAN_MIRROR.where(self._flipped, scan(world, pose, self._stumbles.upset)),
        }
