"""What a log says about its run, apart from the signals."""

import platform
import time
from importlib import metadata
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from surefoot import __version__
from surefoot.go2.body import MASS

# Rises only when the meaning of stored data changes. Adding a field or a channel does not.
FORMAT_VERSION = 2
# By format: what stands before each channel's name in the file. `ros2 bag play` publishes a log's
# channels under those names, and a Go2 obeys `/lowcmd`.
NAMESPACES = {1: "", 2: "/surefoot_log"}

Source = Literal["robot", "rehearsal", "attach", "mujoco", "isaaclab", "bag"]
BAG: Source = "bag"  # another program's recording: only the robot's messages are known
AS_A_REAL_ROBOT = "robot", "rehearsal"  # the sources that run under a real robot's rules

# What can change a number in the log.
_PACKAGES = (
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
    versions["surefoot"] = __version__  # an editable install's metadata may be older
    for name in _PACKAGES:
        for package in metadata.distributions(name=name):
            versions.setdefault(name, package.version)
    return versions


class Header(BaseModel):
    """The first record of a log. Unknown keys are ignored, so that a later release may add some."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    format_version: int = Field(FORMAT_VERSION, ge=1)
    started: float = Field(default_factory=time.time)  # Unix time at zero on the run's clock, s
    config: dict[str, Any] = {}  # resolved: every setting, defaults included
    source: Source
    lockstep: bool = False
    policy_name: str
    other_policies: list[str] = []  # their names; a tick's `driver` counts them from 1
    observation_size: int = Field(gt=0, le=100_000)
    action_size: int = Field(gt=0, le=100_000)
    outside_size: int = Field(1, gt=0, le=100_000)
    versions: dict[str, str] = Field(default_factory=installed_versions)
    notes: str = ""
    overrides: list[str] = []  # safety defaults that the user changed
    command_maps: list[dict[str, Any]] = []  # that the supervisor began with, one for each policy

    @property
    def mass(self) -> float:
        """Of the robot and its declared payload, kg."""
        return MASS + float(self.config.get("sim", {}).get("payload", 0.0))

    def stamp(self, time: float) -> int:
        """Unix nanoseconds at `time` on the run's clock."""
        return round(self.started * 1e9) + round(time * 1e9)
