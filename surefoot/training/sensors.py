"""What the robots in training sense: the truth, with a real Go2's errors and some to spare."""

import numpy as np

from surefoot.arrays import Array
from surefoot.policy_export.senses import Senses
from surefoot.training.world import Rows, World

# Standard deviations. Offsets last for an episode.
_GYRO_NOISE = 0.04  # rad/s
_JOINT_NOISE = 0.002  # rad
_SPEED_NOISE = 0.25  # rad/s
_TILT_OFFSET = 0.015  # rad


class Sensors:
    def __init__(self, world: World, joint_zero: float, rng: np.random.Generator) -> None:
        self._world, self._joint_zero, self._rng = world, joint_zero, rng
        self._mount = np.zeros((len(world.qpos), 4, 4))
        self._joint_offset = np.zeros((len(world.qpos), 12))

    def reset(self, rows: Rows) -> None:
        x, y = self._rng.normal(0, _TILT_OFFSET / 2, (2, len(rows)))
        w, z = np.sqrt(1 - x * x - y * y), np.zeros(len(rows))
        # Multiplies a quaternion from the right by (w, x, y, z).
        product = [[w, -x, -y, -z], [x, w, z, -y], [y, -z, w, x], [z, y, -x, w]]
        self._mount[rows] = np.transpose(product, (2, 0, 1))
        self._joint_offset[rows] = self._rng.normal(0, self._joint_zero, (len(rows), 12))

    def read(self, command: Array) -> Senses:
        """The senses that a trained policy does not observe are left empty."""
        qpos, qvel = self._world.qpos, self._world.qvel
        noise = self._rng.standard_normal((len(qpos), 27))
        unused = np.empty((len(qpos), 0))
        return Senses(
            quaternion=np.einsum("nij,nj->ni", self._mount, qpos[:, 3:7]),
            gyro=qvel[:, 3:6] + _GYRO_NOISE * noise[:, :3],
            q=qpos[:, 7:] + self._joint_offset + _JOINT_NOISE * noise[:, 3:15],
            dq=qvel[:, 6:] + _SPEED_NOISE * noise[:, 15:],
            command=command,
            accelerometer=unused,
            tau=unused,
            velocity=unused,
            contacts=unused,
            height=unused,
        )
