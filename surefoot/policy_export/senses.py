"""Everything that a policy may be told about the robot."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.body import GRAVITY
from surefoot.policy_export.outside import Outside, OutsideChannel, neutral


class Senses(NamedTuple):
    """One instant, in motor order and SI. For a batch, every field has a leading axis n."""

    quaternion: Array  # (4,) wxyz, base to world
    gyro: Array  # (3,) base frame
    accelerometer: Array  # (3,) specific force at the IMU
    q: Array  # (12,)
    dq: Array  # (12,)
    tau: Array  # (12,)
    velocity: Array  # (3,) estimated, of the base's origin, in the base frame
    contacts: Array  # (4,) estimated, 0 to 1
    height: float | Array  # estimated, of the base's origin above the ground
    command: Array  # (3,) vx, vy, wz
    outside: Outside | None = None  # None: level ground at `height`, and other channels at rest
    foot_force: Array | None = None  # (4,) counts, as the foot sensors report them


def standing_senses(pose: Array) -> Senses:
    """A level robot at rest in `pose`, told to stay there."""
    return Senses(
        quaternion=np.array([1.0, 0.0, 0.0, 0.0]),
        gyro=np.zeros(3),
        accelerometer=np.array([0.0, 0.0, GRAVITY]),
        q=pose.copy(),
        dq=np.zeros(12),
        tau=np.zeros(12),
        velocity=np.zeros(3),
        contacts=np.ones(4),
        height=0.3,
        command=np.zeros(3),
        foot_force=np.full(4, 30.0),
    )


def random_senses(
    pose: Array, random: np.random.Generator, channels: Mapping[str, OutsideChannel] | None = None
) -> Senses:
    """Values of the size seen in a walk about `pose`, all different, for comparing two runners."""
    quaternion = np.array([1.0, 0.0, 0.0, 0.0]) + random.normal(0, 0.04, 4)
    return Senses(
        quaternion=quaternion / np.linalg.norm(quaternion),
        gyro=random.normal(0, 0.4, 3),
        accelerometer=random.normal([0.0, 0.0, GRAVITY], 1.0),
        q=random.normal(pose, 0.1),
        dq=random.normal(0, 1.5, 12),
        tau=random.normal(0, 3.0, 12),
        velocity=random.normal(0, 0.3, 3),
        contacts=random.uniform(0, 1, 4),
        height=random.normal(0.3, 0.02),
        command=random.uniform(-0.5, 0.5, 3),
        outside={k: random.normal(v, 0.05) for k, v in neutral(channels, 0.3).items()}
        if channels
        else None,
        foot_force=random.uniform(0, 100, 4),
    )
