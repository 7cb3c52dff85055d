"""A whole config file: the stack's settings, the virtual robot's, and faults to inject."""

from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from surefoot.deploy.config import ControlConfig
from surefoot.deploy.injection import STACK_FAULTS, TimedFault
from surefoot.deploy.mission import Mission
from surefoot.deploy.operator.pilot import FIRST_STAND_DELAY
from surefoot.files import read_yaml, suggestion, validate
from surefoot.safety.config import SafetyConfig
from surefoot.safety.machine import SETTLE_TIME, STAND_UP_TIME
from surefoot.sim2real.robot.faults import ROBOT_FAULTS, with_tick_wrap
from surefoot.sim2real.robot.variation import drawn
from surefoot.sim2real.sim_config import SimConfig
from surefoot.trials.header import Header, Source

FAULTS = {
    **ROBOT_FAULTS,
    "tick-wrap": "the robot's clock wraps around, which is not a fault",
    **STACK_FAULTS,
}
WALK_BEGINS = FIRST_STAND_DELAY + STAND_UP_TIME + SETTLE_TIME  # s into an unattended run


class RunConfig(ControlConfig):
    sim: SimConfig = Field(default_factory=SimConfig)
    faults: tuple[TimedFault, ...] = Field((), max_length=100)
    # Lockstep only: the simulator's velocity replaces the estimate, as in the paper.
    true_velocity: bool = False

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

    def suspended(self) -> "RunConfig":
        """For a hanging robot, whose speed no supervisor could correct."""
        return self.overridden({"controller": "policy", "sim": {"suspended": True}}, "--suspended")

    def overridden(self, changes: dict[str, Any], source: str) -> "RunConfig":
        """A checked copy with nested `changes` applied. None leaves a value as it is."""
        return validate(RunConfig, _merged(self.model_dump(exclude_unset=True), changes), source)


def read_config(path: Path | None) -> RunConfig:
    if path is None:
        return RunConfig()
    config = validate(RunConfig, read_yaml(path), path)
    return config.overridden({"sim": config.sim.written(path.parent)}, str(path))


def describe_run(
    config: RunConfig,
    mission: Mission,
    source: Source,
    lockstep: bool,
    policy_name: str,
    notes: str = "",
) -> Header:
    """The log's header. It holds all that replay needs besides the policy and the signals."""
    simulated = source not in ("robot", "attach")
    resolved = config.model_dump(mode="json")
    resolved["sim"] = drawn(config.sim).model_dump(mode="json")
    if not simulated:  # of another robot we know only what the user declared
        resolved["sim"] = {key: resolved["sim"][key] for key in ("payload", "suspended")}
    resolved["script"] = mission.script and mission.script.model_dump(mode="json")
    resolved["duration"] = mission.duration
    usual = dict(SafetyConfig())
    return Header(
        config=resolved,
        source=source,
        lockstep=lockstep,
        policy_name=policy_name,
        observation_size=mission.policy.observation_size,
        action_size=mission.policy.action_size,
        notes=notes,
        overrides=[
            f"safety.{key} = {value}" for key, value in config.safety if value != usual[key]
        ],
    )


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, dict):
            merged[key] = _merged(base.get(key) or {}, value)
        elif value is not None:
            merged[key] = value
    return merged
