"""The bodies and motors of the robots in a batch."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.model import JOINT_ARMATURE, JOINT_DAMPING, JOINT_FRICTION
from surefoot.go2.rig import PAYLOAD_CENTRE
from surefoot.go2.state import PERIOD
from surefoot.sim2real.robot.sensors import SensorErrors
from surefoot.sim2real.sim_config import SimConfig


class Robots(NamedTuple):
    """A row for each robot. A single number stands for all."""

    friction: Array  # with the ground
    softness: Array  # s, the time constant of contact
    rolling: Array  # m, the feet's resistance to rolling; 0 for none
    payload: Array  # kg
    latency: Array  # s from a state to the torque that answers it
    armature: Array  # (n, 12) kg m^2
    strength: Array  # (n, 12) share of its torque that each joint delivers
    dry_friction: Array  # (n, 12) N m
    joint_zero: Array  # (n, 12) rad that each encoder adds
    damping: Array | float = JOINT_DAMPING  # (n, 12) N m s/rad
    payload_at: Array | tuple[float, ...] = PAYLOAD_CENTRE  # (n, 3) m
    mass: Array | float = 1.0  # (n, bodies) times each one's own
    mass_centre: Array | float = 0.0  # (n, 3) m by which the trunk's is off
    kp: Array | float = 1.0  # (n, 12) times the gain that is asked for
    kd: Array | float = 1.0

    @classmethod
    def of(cls, configs: Sequence[SimConfig], errors: Sequence[SensorErrors]) -> Self:
        """The very robots that the virtual Go2 makes of these configs, which have been drawn."""
        rows = [
            (
                sim.friction,
                sim.foot_softness,
                sim.rolling_friction or 0.0,
                sim.payload,
                # The guard sends a policy's targets with its next command.
                sim.sensors.delay + sim.sensors.joint_position_age / 2 + PERIOD + motors.delay,
                np.broadcast_to(motors.armature or JOINT_ARMATURE, 12),
                motors.strength or np.ones(12),
                motors.friction or JOINT_FRICTION,
                error.joint_zeros,
                np.broadcast_to(JOINT_DAMPING if motors.damping is None else motors.damping, 12),
                sim.payload_at,
            )
            for sim, error in zip(configs, errors, strict=True)
            for motors in [sim.actuator]
        ]
        return cls(*map(np.array, zip(*rows, strict=True)))
