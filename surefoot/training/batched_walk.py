"""Any policy on a batch of field robots, through kicks, bad ground and slammed sticks."""

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array, Rows
from surefoot.errors import InputError
from surefoot.go2.rotations import tilt
from surefoot.go2.state import ACCELEROMETER, JOINT_TAU
from surefoot.policy_export.batched import BatchedPolicy
from surefoot.policy_export.policy import Policy
from surefoot.policy_export.senses import Senses
from surefoot.sim2real.batch.senses import VELOCITY, BatchedMapper
from surefoot.sim2real.batch.tiles import LEVELS, Ground, TileSet
from surefoot.training.config import CommandRanges, Stumbling
from surefoot.training.curriculum import Curriculum, draw_commands
from surefoot.training.interface import PERIOD
from surefoot.training.privileged import trunk_state
from surefoot.training.random_world import RandomWorld
from surefoot.training.ranges import Randomisation, field_population
from surefoot.training.stumbles import Stumbles
from surefoot.trials.endings import is_down

# Field robots, with some load and some ice, and the gains a little off.
FIELD = field_population().model_copy(
    update={"mass": (0.95, 1.1), "payload": 2.0, "ice": 0.22, "gains": (0.9, 1.15)}
)
GROUND = {Ground.FLAT: 5.0, Ground.ROUGH: 4.0, Ground.SLOPES: 0.5, Ground.STAIRS: 2.0}
KICKS = Stumbling(kick=600, every=7.0, felled=0.5)
_EPISODE = 500  # steps
_COMMAND_LASTS, _COMMAND_RAMP = 2.5, 0.12  # s
_FASTEST = 1.1, 0.6, 1.2  # m/s, m/s, rad/s
_FALLEN_TILT, _FALLEN_HEIGHT = 0.8, 0.12  # rad, m
_ACCELEROMETER_SCALE, _VIBRATION = (0.93, 1.02), (0.2, 2.5)  # the second is a deviation, m/s^2
_TORQUE_NOISE, _VELOCITY_NOISE = 0.4, 0.05  # N m, m/s


class BatchedWalk:
    """A batch of robots under one policy. Call `sense`, then `act`. The fallen start again."""

    def __init__(
        self,
        policy: Policy,
        robots: int,
        rng: np.random.Generator,
        ground: dict[Ground, float] = GROUND,
        kicks: Stumbling = KICKS,
        ranges: Randomisation = FIELD,
        tiles: TileSet | None = None,
    ) -> None:
        if policy.description.period != PERIOD:
            raise InputError("Training takes stumbles only from policies that run at 50 Hz.")
        self.policy, self._rng = BatchedPolicy(policy, robots), rng
        self._default_pose = policy.default_pose
        self.world = RandomWorld(robots, PERIOD, 4, ranges, 1, rng, tiles)
        self.stumbles = Stumbles(kicks, self.world, rng)
        scan = policy.description.scan
        self._mapper = scan and BatchedMapper(self.world, policy.description, rng)
        self.curriculum = Curriculum(robots, rng)
        self.curriculum.share_out(ground)
        low = np.clip(policy.description.command_low, np.negative(_FASTEST), 0)
        high = np.clip(policy.description.command_high, 0, _FASTEST)
        vx, vy, wz = zip(low, high, strict=True)
        self._commands = CommandRanges(vx=vx, vy=vy, wz=wz)
        self.goal, self.command = np.zeros((2, robots, 3))
        self.age = np.zeros(robots, int)
        sensors = self.world.sensors
        sensors.scale[:, ACCELEROMETER] = rng.uniform(*_ACCELEROMETER_SCALE, (robots, 1))
        sensors.deviation[:, ACCELEROMETER] = rng.uniform(*_VIBRATION, (robots, 1))
        sensors.deviation[:, JOINT_TAU], sensors.deviation[:, VELOCITY] = (
            _TORQUE_NOISE,
            _VELOCITY_NOISE,
        )
        self._restart(np.arange(robots), np.zeros(robots, bool))

    def sense(self) -> Senses:
        senses = self.world.sensors.read(self.command)
        return self._mapper.with_scan(senses) if self._mapper else senses

    def act(self, targets: Array, kp: Array, kd: Array) -> NDArray[np.bool_]:
        """Returns which robots fell."""
        self.world.step(targets, kp, kd)
        pose, robots = trunk_state(self.world), len(self.age)
        grounded = ~(pose.height > _FALLEN_HEIGHT)
        fell: NDArray[np.bool_] = is_down(tilt(self.world.qpos[:, 3:7]), grounded, _FALLEN_TILT)
        self.age += 1
        if len(rows := np.flatnonzero(fell | (self.age >= _EPISODE))):
            self._restart(rows, fell[rows])
        self._steer(np.flatnonzero(self._rng.random(robots) < PERIOD / _COMMAND_LASTS))
        self.command += PERIOD / _COMMAND_RAMP * (self.goal - self.command)
        self.stumbles.step(np.where(self.age > 1 / PERIOD, 1.0, 0.0))
        return fell

    def _steer(self, rows: Rows) -> None:
        self.goal[rows] = draw_commands(self._commands, len(rows), self._rng, slams=0.3)

    def _restart(self, rows: Rows, fell: NDArray[np.bool_]) -> None:
        self.curriculum.level[rows] = self._rng.integers(2, LEVELS, size=len(rows))
        self.world.tile[rows] = self.curriculum.tiles[rows]
        self.stumbles.reset(rows, fell)
        yaw = self._rng.normal(0, 0.5, len(rows))
        self.world.reset(rows, self._default_pose, yaw)
        self.policy.reset(rows)
        self.age[rows] = self.command[rows] = 0
        self._steer(rows)
