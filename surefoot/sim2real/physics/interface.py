"""What a physics engine must provide. Motors, sensors and the protocol are built on top of it."""

from typing import Protocol

from surefoot.arrays import Array

# Parts of `Physics.readings`. It begins with the true values of `RobotState.motion`, less torque:
# quaternion, gyro, accelerometer (both at the IMU), joint positions and joint speeds.
FOOT_FORCE = slice(34, 38)  # N, normal to the ground
POSITION = slice(38, 41)  # m, of the base origin in the world
VELOCITY = slice(41, 44)  # m/s, of the base origin in the base frame
TRUNK_CONTACT = 44  # above zero while the trunk or head touches the ground
READINGS = 45

SUSPENDED_HEIGHT = 1.0  # m, of the base origin


class Physics(Protocol):
    """A Go2 on a terrain. `place` it before the first step."""

    readings: Array  # (READINGS,), overwritten by each step
    torque: Array  # (12,) N m in motor order: write it, and the next steps apply it

    def step(self) -> None:
        """Advance by one LowState period."""

    def push(self, wrench: Array) -> None:
        """Until further notice, apply this world-frame force and torque (6,) to the trunk."""

    def centre_terrain(self, x: float, y: float) -> None:
        """Put the terrain's tile at this point of the world."""

    def place(self, position: Array, quaternion: Array, q: Array) -> None:
        """Put the robot in this pose, at rest. A suspended trunk stays where it is."""

    def close(self) -> None: ...
