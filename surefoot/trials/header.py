"""What a log says about its run, apart from the signals."""

import platform
import time
from importlib import metadata
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

# Rises only when the meaning of stored data changes. Adding a field or a channel does not.
FORMAT_VERSION = 1

Source = Literal["robot", "attach", "mujoco", "isaaclab"]

# What can change a number in the log.
_PACKAGES = (
    "surefoot",
    "numpy",
    "scipy",
    "numba",
    "onnxruntime",
    "comma-deps-acados",
    "cyclonedds",
    "mujoco",
    "isaaclab",
)


def installed_versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "platform": platform.platform()}
    for name in _PACKAGES:
        for package in metadata.distributions(name=name):
            versions.setdefault(name, package.version)
    return versions


class Header(BaseModel):
    """Unknown keys are ignored, so that a later release may add some."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    format_version: int = FORMAT_VERSION
    started: float = Field(default_factory=time.time)  # Unix time at zero on the run's clock, s
    config: dict[str, Any] = {}  # resolved: every setting, defaults included
    source: Source
    lockstep: bool = False
    policy_name: str
    observation_size: int = Field(gt=0, le=100_000)
    action_size: int = Field(gt=0, le=100_000)
    versions: dict[str, str] = Field(default_factory=installed_versions)
    notes: str = ""
    overrides: list[str] = []  # safety defaults that the user changed

    def stamp(self, time: float) -> int:
        """Unix nanoseconds at `time` on the run's clock."""
        return round(self.started * 1e9) + round(time * 1e9)
