"""The safety limits that a deployment may change."""

from enum import StrEnum
from typing import Annotated, Self

from pydantic import Field, model_validator

from surefoot.settings import Settings

HARDWARE_SPEED_CAP = 0.5  # m/s: a slow walk, at which a person on a tether keeps up

Correction = Annotated[float, Field(ge=0, le=1)]


class IdleRemote(StrEnum):
    """What the robot reports of a remote that is on and untouched."""

    AUTO = "auto"  # as the robot's profile says, or else learn it in each run
    SENDS = "sends"  # a block like any other, so zeros mean that it is lost
    SILENT = "silent"  # zeros, so a loss cannot be seen


class SafetyConfig(Settings):
    # m/s over the ground. Unset: HARDWARE_SPEED_CAP on a real robot, and none in simulation.
    max_speed: float | None = Field(None, gt=0, le=4)
    max_yaw_rate: float | None = Field(None, gt=0, le=10)  # rad/s. Unset: as it was trained.
    # m/s^2 and rad/s^2 of the command: 0.5 s from the hardware cap, or a brisk turn, to rest.
    max_acceleration: float = Field(1.0, ge=0.2, le=100)
    max_yaw_acceleration: float = Field(2.0, ge=0.4, le=200)
    idle_remote: IdleRemote = IdleRemote.AUTO
    # How far a supervisor may move vx, vy (m/s) and wz (rad/s) from the operator's command.
    max_correction: tuple[Correction, Correction, Correction] = (0.4, 0.3, 0.5)
    # Only simulated runs may turn the envelope off, to run a method as it was published.
    envelope: bool = True
    # rad. A 15 degree slope and a stumble stay under 0.55; past 0.8 no trot recovers.
    max_tilt: float = Field(0.8, ge=0.2, le=1.0)
    # Degrees Celsius: warn, stop walking, lie down. Unitree publishes no shutdown temperature.
    motor_warm: int = Field(65, ge=30, le=90)
    motor_hot: int = Field(75, ge=30, le=90)
    motor_overheated: int = Field(85, ge=30, le=90)
    # Percent: warn, lie down.
    battery_low: int = Field(20, ge=5, le=100)
    battery_empty: int = Field(10, ge=5, le=100)

    @model_validator(mode="after")
    def _thresholds_are_ordered(self) -> Self:
        if not self.motor_warm <= self.motor_hot <= self.motor_overheated:
            raise ValueError("motor_warm, motor_hot and motor_overheated must rise in that order")
        if self.battery_empty > self.battery_low:
            raise ValueError("battery_empty must not be above battery_low")
        return self
