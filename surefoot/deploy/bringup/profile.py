"""What bring-up has learnt of one robot. Its runs use it, and it never touches their passes."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
import yaml
from pydantic import Field

from surefoot.deploy.bringup.steps import StepResult
from surefoot.deploy.config import ControlConfig
from surefoot.deploy.link.network import Network
from surefoot.errors import InputError
from surefoot.estimation.config import FootCalibration
from surefoot.files import read_yaml, validate
from surefoot.safety.config import IdleRemote
from surefoot.settings import Settings

Config = TypeVar("Config", bound=ControlConfig)


class Step(StrEnum):
    """The steps of bring-up, in their order."""

    SHADOW = "shadow"
    REMOTE = "remote"
    WIGGLE = "wiggle"
    SILENCE = "silence"
    STOPS = "stops"
    FEET = "feet"
    TAPE = "tape"
    CATCH = "catch"

    @property
    def hangs(self) -> bool:
        return self in (Step.WIGGLE, Step.SILENCE, Step.STOPS)


class Attempt(Settings):
    """The last time that a step was taken."""

    passed: bool
    when: datetime
    found: str


class Profile(Settings):
    """A robot's file."""

    format_version: Literal[1] = 1
    idle_remote: IdleRemote = IdleRemote.AUTO
    foot_calibration: FootCalibration | None = None
    steps: dict[Step, Attempt] = Field(default_factory=dict)

    @property
    def remaining(self) -> list[Step]:
        return [step for step in Step if not (step in self.steps and self.steps[step].passed)]

    def after(self, step: Step, result: StepResult) -> "Profile":
        now = datetime.now(UTC).replace(microsecond=0)
        attempt = Attempt(passed=result.passed, when=now, found=result.text)
        return Profile(**{**dict(self), **result.facts, "steps": self.steps | {step: attempt}})

    def applied_to(self, config: Config) -> Config:
        """`config`, with these facts where it has none of its own."""
        safety, estimator = config.safety, config.estimator
        if safety.idle_remote == IdleRemote.AUTO:
            safety = safety.model_copy(update={"idle_remote": self.idle_remote})
        if estimator.foot_calibration is None:
            estimator = estimator.model_copy(update={"foot_calibration": self.foot_calibration})
        return config.model_copy(update={"safety": safety, "estimator": estimator})


def serial_of(sn: np.ndarray) -> str:
    """LowState's `sn`, as text."""
    return sn.tobytes().hex()


def robot_name(network: Network, serial: str) -> str:
    """What tells one robot's files from another's."""
    return f"{network.interface or 'virtual'}-{serial}"


def profile_path(network: Network, serial: str) -> Path:
    return network.records / "robots" / f"{robot_name(network, serial)}.yaml"


def profiles_of(network: Network) -> Iterator[Path]:
    """Those of every robot that was brought up on its interface."""
    pattern = profile_path(network, "*")
    return pattern.parent.glob(pattern.name)


def read_profile(path: Path | None) -> Profile:
    """An empty one if there is no such file."""
    if path is None or not path.exists():
        return Profile()
    try:
        return validate(Profile, read_yaml(path), path)
    except InputError as error:
        raise InputError(
            f"{error}\nThat is this robot's profile. Mend it, or delete it and repeat bring-up."
        ) from None


def write_profile(path: Path, profile: Profile) -> None:
    """A power cut leaves the old file or the new one."""
    data = profile.model_dump(mode="json")
    draft = path.with_suffix(".draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("w", encoding="utf-8") as file:
            yaml.safe_dump(data, file, sort_keys=False, width=100)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror}). Set XDG_STATE_HOME, and repeat."
        ) from None
