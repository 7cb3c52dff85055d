"""What only the simulator knows, for the rewards, the teacher and the critic."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from surefoot.arrays import Array
from surefoot.go2.body import FOOT_RADIUS
from surefoot.sim2real.batch.senses import TOUCH
from surefoot.sim2real.batch.world import BatchedWorld
from surefoot.training import mirror
from surefoot.training.rewards import STANCE_HEIGHT

# Base frame, m: under the lidar, then the front and back of the belly.
_UNDERSIDE = np.array([[0.29, 0, -0.105], [0.15, 0, -0.057], [-0.19, 0, -0.057]])
_AROUND_FOOT = 0.09 * np.array([[1, 0, 0], [2, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])

PRIVILEGED_MIRROR = mirror.joined(
    mirror.VECTOR, mirror.COMMAND, mirror.PER_FOOT, mirror.PER_FOOT, mirror.signs(1, 1, 1, 1, 1)
)
SCAN_MIRROR = mirror.joined(
    mirror.each_leg(mirror.Mirror(np.array([0, 1, 2, 4, 3]), np.ones(5))),
    mirror.FEET,
    mirror.signs(1),
)


class TrunkState(NamedTuple):
    rotation: Array  # (robots, 3, 3), base to world
    velocity: Array  # base frame
    height: Array  # m over the ground, as are the next two
    foot_height: Array
    belly_gap: Array
    contact: Array


def trunk_state(world: BatchedWorld) -> TrunkState:
    rotation = Rotation.from_quat(world.qpos[:, 3:7], scalar_first=True).as_matrix()
    underside = world.qpos[:, None, :3] + _UNDERSIDE @ rotation.mT
    points = np.concatenate([world.centres[:, :4], underside], 1)
    ground = world.ground(points)
    above = points[..., 2] - ground
    return TrunkState(
        rotation,
        np.einsum("nji,nj->ni", rotation, world.qvel[:, :3]),
        world.qpos[:, 2] - ground.mean(1),
        above[:, :4] - FOOT_RADIUS,
        above[:, 4:].min(1),
        (world.gaps[:, :4] < TOUCH).astype(float),
    )


def privileged(world: BatchedWorld, pose: TrunkState, command: Array, slow_error: Array) -> Array:
    """Scaled so that each varies by about one."""
    return np.column_stack(
        [
            3 * (pose.velocity - command * [1, 1, 0]),
            5 * slow_error,
            2 * pose.contact - 1,
            20 * np.clip(pose.foot_height, -0.2, 0.2),
            25 * (pose.height - STANCE_HEIGHT),
            4 * (world.friction - 0.8),
            world.extra_mass / 3,
            80 * world.latency - 1,
            6 * ((world.stiffness * world.strength).mean(1) - 1),
        ]
    )


def scan(world: BatchedWorld, pose: TrunkState, upset: Array) -> Array:
    """The ground around each foot, and its slope under those that touch it. Then `upset`.

    A teacher that saw this would step around things in ways that a blind student cannot copy.
    """
    around = world.centres[:, :4, None] + (_AROUND_FOOT @ pose.rotation.mT)[:, None]
    around = around.reshape(len(around), -1, 3)
    above = np.clip(around[..., 2] - world.ground(around) - 0.04, -0.25, 0.25)
    slopes = (world.normals[:, :4] @ pose.rotation - [0, 0, 1]) * pose.contact[..., None]
    return np.column_stack([12 * above, 2 * slopes.reshape(-1, 12), 2 * upset])
