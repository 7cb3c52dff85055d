"""The `sim:` section of a config: the virtual Go2 and its world."""

from enum import StrEnum
from pathlib import Path

from pydantic import Field

from surefoot.settings import Settings


class Backend(StrEnum):
    MUJOCO = "mujoco"
    ISAACLAB = "isaaclab"


class TerrainKind(StrEnum):
    FLAT = "flat"
    ROUGH = "rough"
    SLOPE = "slope"
    STEPS = "steps"


class ActuatorConfig(Settings):
    """The same for all twelve joints. `surefoot fit` finds these from a log."""

    delay: float = Field(0.004, ge=0, le=0.2)  # s from a command's arrival to its effect
    damping: float = Field(0.1, ge=0, le=5)  # N m s/rad
    friction: float = Field(0.2, ge=0, le=5)  # N m, dry
    armature: float = Field(0.01, ge=0.001, le=0.2)  # kg m^2, the rotor as the joint feels it
