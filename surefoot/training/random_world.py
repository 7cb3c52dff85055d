"""A batch for training, in which every episode draws a new robot at a new place."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from surefoot.arrays import Array, Rows
from surefoot.go2.body import FOOT_RADIUS
from surefoot.go2.joints import LOWER, UPPER
from surefoot.go2.kinematics import foot_positions
from surefoot.go2.model import JOINT_ARMATURE, JOINT_FRICTION
from surefoot.go2.state import GYRO, JOINT_DQ, JOINT_Q
from surefoot.sim2real.batch.contacts import ground_heights
from surefoot.sim2real.batch.robots import Robots
from surefoot.sim2real.batch.senses import BatchedSensors
from surefoot.sim2real.batch.tiles import CELL, CELLS, LEVELS, TileSet, make_tiles
from surefoot.sim2real.batch.world import BatchedWorld
from surefoot.training.ranges import Randomisation

_ICE = 0.06, 0.3  # friction
# Deviations at the start of an episode that begins in a stumble.
_STUMBLE_TILT = 0.16, 0.12, 0.0  # rad
_STUMBLE_POSE = np.tile([0.15, 0.25, 0.25], 4)  # rad
_STUMBLE_SPEED = np.array([0.5, 0.6, 0.2, 1.2, 0.8, 0.8] + [3.0] * 12)  # as qvel

# Standard deviations of the sensors: a real Go2's, and some to spare. Offsets last for an episode.
_GYRO_NOISE = 0.04  # rad/s
_JOINT_NOISE = 0.002  # rad
_SPEED_NOISE = 0.25  # rad/s
_TILT_OFFSET = 0.015  # rad


class RandomWorld(BatchedWorld):
    """A batch and its `sensors`, whose robots are drawn from `ranges`."""

    def __init__(
        self,
        robots: int,
        period: float,
        substeps: int | None,
        ranges: Randomisation,
        threads: int,
        rng: np.random.Generator,
        tiles: TileSet | None = None,
    ) -> None:
        tiles = tiles or make_tiles(rng)
        super().__init__(robots, period, tiles, ranges.latency[1], substeps, threads)
        self.period, self._ranges, self._rng = period, ranges, rng
        self.sensors = BatchedSensors(self, rng)
        for part, noise in (GYRO, _GYRO_NOISE), (JOINT_Q, _JOINT_NOISE), (JOINT_DQ, _SPEED_NOISE):
            self.sensors.deviation[:, part] = noise

    def reset(
        self, rows: Rows, pose: Array, yaw: Array, stumbling: NDArray[np.bool_] | bool = False
    ) -> None:
        """Stand these robots at random places on their tiles, with new bodies and motors."""
        self.equip(rows, self._draw(rows))
        lean = self._rng.normal(0, _TILT_OFFSET / 2, (len(rows), 2))
        self.sensors.tilt[rows] = np.column_stack([np.sqrt(1 - np.vecdot(lean, lean)), lean])
        q = pose + self._rng.uniform(-0.1, 0.1, (len(rows), 12))
        upset = np.broadcast_to(stumbling, len(rows))[:, None]
        q += upset * self._rng.normal(0, _STUMBLE_POSE, q.shape)
        q = np.clip(q, LOWER + 0.1, UPPER - 0.1)
        angles = upset * self._rng.normal(0, _STUMBLE_TILT, (len(rows), 3))
        angles[:, 2] = yaw
        attitude = Rotation.from_euler("xyz", angles)
        place = self._rng.uniform(0, CELLS * CELL, (len(rows), 1, 2))
        feet = foot_positions(q) @ attitude.as_matrix().mT
        ground = ground_heights(*self.tiles, self.tile[rows], place + feet[..., :2])
        height = (ground - feet[..., 2]).max(1) + FOOT_RADIUS + 0.005
        qpos = np.column_stack([place[:, 0], height, attitude.as_quat(scalar_first=True), q])
        self.place(rows, qpos, upset * self._rng.normal(0, _STUMBLE_SPEED, (len(rows), 18)), pose)

    def _draw(self, rows: Rows) -> Robots:
        ranges, rng, count = self._ranges, self._rng, len(rows)

        def each_motor(span: tuple[float, float]) -> Array:  # alike on one robot, but not equal
            return 0.75 * rng.uniform(*span, (count, 1)) + 0.25 * rng.uniform(*span, (count, 12))

        icy = (self.tile[rows] < LEVELS) & (rng.random(count) < ranges.ice)
        low, high = ranges.latency
        usual = np.clip(ranges.usual_latency, low, high)
        return Robots(
            friction=np.where(icy, rng.uniform(*_ICE, count), rng.uniform(*ranges.friction, count)),
            softness=rng.uniform(*ranges.foot_softness, count),
            rolling=rng.uniform(*ranges.rolling, count)
            * (rng.random(count) < ranges.rolling_share),
            payload=rng.uniform(0, ranges.payload, count) * (rng.random(count) < 0.5),
            latency=rng.triangular(low, usual, high + 1e-9, count),
            armature=JOINT_ARMATURE * rng.uniform(*ranges.armature, (count, 1)),
            strength=np.minimum(each_motor(ranges.strength), 1),
            dry_friction=JOINT_FRICTION * each_motor(ranges.joint_friction),
            joint_zero=rng.normal(0, ranges.joint_zero, (count, 12)),
            mass=rng.uniform(*ranges.mass, (count, self.model.nbody)),
            mass_centre=rng.uniform(-1, 1, (count, 3)) * ranges.mass_centre,
            kp=each_motor(ranges.gains),
            kd=each_motor(ranges.gains),
        )
