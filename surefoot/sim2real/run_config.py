"""A whole config file: the stack's settings, the virtual robot's, and faults to inject."""

from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from surefoot.deploy.config import DEFAULT_CATCHER, NO_CATCH, ControlConfig, TimedFault
from surefoot.deploy.mission import Mission
from surefoot.deploy.operator.automatic import FIRST_STAND_DELAY
from surefoot.files import read_yaml, validate
from surefoot.safety.machine import SETTLE_TIME, STAND_UP_TIME
from surefoot.settings import suggestion
from surefoot.sim2real.injection import STACK_FAULTS
from surefoot.sim2real.robot.faults import ROBOT_FAULTS, with_tick_wrap
from surefoot.sim2real.robot.variation import drawn
from surefoot.sim2real.sim_config import SimConfig
from surefoot.trials.header import Header

FAULTS = {
    **ROBOT_FAULTS,
    "tick-wrap": "the robot's clock wraps around, which is not a fault",
    **{name: fault.description for name, fault in STACK_FAULTS.items()},
}
WALK_BEGINS = FIRST_STAND_DELAY + STAND_UP_TIME + SETTLE_TIME  # s into an unattended run

# A test chooses its faults and its ground. A real robot's foot sensors are not the virtual one's.
_NOT_IN_A_TEST: dict[str, Any] = {
    "faults": True,
    "sim": dict.fromkeys(("terrain", "scene", "scene_scale", "start", "pushes", "suspended"), True)
    | {"isaac": {"window"}},
    "estimator": {"foot_calibration"},
    "outside": {"from_program"},
}


class RunConfig(ControlConfig):
    """A whole config file."""

    sim: SimConfig = Field(default_factory=SimConfig)

    @field_validator("faults")
    @classmethod
    def _faults_exist(cls, faults: tuple[TimedFault, ...]) -> tuple[TimedFault, ...]:
        for fault in faults:
            if fault.name not in FAULTS:
                raise ValueError(
                    f"no fault is named '{fault.name}'. {suggestion(fault.name, FAULTS)}"
                )
        return faults

    def virtual_robot(self) -> SimConfig:
        """`sim` as drawn, with the faults that have to be built in."""
        wraps = [fault.at for fault in self.faults if fault.name == "tick-wrap"]
        return drawn(with_tick_wrap(self.sim, WALK_BEGINS + wraps[0]) if wraps else self.sim)

    def as_drawn(self) -> "RunConfig":
        """With every trait of its robot written out, so that changing one redraws no other."""
        return self.model_copy(update={"sim": self.virtual_robot()})

    def suspended(self) -> "RunConfig":
        """For a hanging robot, whose speed no supervisor could correct."""
        return self.overridden({"controller": "policy", "sim": {"suspended": True}}, "--suspended")

    def on_a_quiet_floor(self, max_speed: float) -> "RunConfig":
        """For a test of the policy itself: flat ground, no faults, no catch, and this speed cap."""
        settings = self.model_dump(exclude_unset=True, exclude=_NOT_IN_A_TEST)
        capped = {
            "catch": NO_CATCH,
            "controller": self.controller,
            "safety": {"max_speed": max_speed},
            "sim": {"model_scenery": False} if self.sim.model else {},
        }
        return RunConfig.model_validate(settings).overridden(capped, "--config")

    def overridden(self, changes: dict[str, Any], source: str) -> "RunConfig":
        """A checked copy with nested `changes` applied. None leaves a value as it is."""
        return validate(RunConfig, _merged(self.model_dump(exclude_unset=True), changes), source)


def read_config(path: Path | None) -> RunConfig:
    if path is None:
        return RunConfig()
    config = validate(RunConfig, read_yaml(path), path)
    beside = path.parent / (config.catch or "")
    is_path = config.catch not in (None, NO_CATCH, DEFAULT_CATCHER) and beside.exists()
    written = {"sim": config.sim.written(path.parent), "catch": str(beside) if is_path else None}
    return config.overridden(written, str(path))


def simulated_header(config: RunConfig, mission: Mission) -> Header:
    """The header of a lockstep run. It records the virtual robot as drawn."""
    header = mission.header(config.sim.backend.value, sim=drawn(config.sim).model_dump(mode="json"))
    return header.model_copy(update={"lockstep": True})


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, dict):
            merged[key] = _merged(base.get(key) or {}, value)
        elif value is not None:
            merged[key] = value
    return merged
