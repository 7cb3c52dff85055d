"""Everything that decides how the stack drives a robot, real or virtual."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator

from surefoot.deploy.outside.layout import OutsideConfig
from surefoot.deploy.target import Target
from surefoot.errors import InputError
from surefoot.estimation.config import EstimatorConfig
from surefoot.go2.rig import Rig
from surefoot.safety.config import SafetyConfig
from surefoot.settings import Settings, fold
from surefoot.supervisor.config import Controller, SupervisorConfig, TerrainInput

NO_CATCH, DEFAULT_CATCHER = "none", "default"
_SWITCH = dict.fromkeys(("none", "off", "no", "false"), NO_CATCH)
_SWITCH |= dict.fromkeys(("default", "on", "yes", "true"), DEFAULT_CATCHER)


class TimedFault(Settings):
    """A fault for a simulator to inject."""

    name: str
    at: float = Field(ge=0)  # s into the walk


class ControlConfig(Settings):
    """The part of a config file that the loops read. `RunConfig` adds the virtual robot."""

    format_version: Literal[1] = 1
    controller: Controller = Controller.ADAPTIVE
    supervisor: SupervisorConfig = Field(default_factory=SupervisorConfig)
    estimator: EstimatorConfig = Field(default_factory=EstimatorConfig)
    safety: SafetyConfig = Field(default_factory=SafetyConfig)
    # The policy that takes over in a stumble: a bundled one, a path, or "none". Unset, it is
    # `default` in simulation, and on a real robot once `surefoot bringup catch` has passed there.
    catch: str | None = Field(None, min_length=1)
    outside: OutsideConfig = Field(default_factory=OutsideConfig)
    sim: Rig = Field(default_factory=Rig)
    faults: tuple[TimedFault, ...] = Field((), max_length=100)
    # Lockstep only: the simulator's velocity replaces the estimate, as in the paper.
    true_velocity: bool = False

    @field_validator("catch", mode="before")
    @classmethod
    def _on_or_off(cls, value: Any) -> Any:
        return _SWITCH.get(fold(value), value) if value is not None else None

    @property
    def catcher(self) -> str:
        """A hanging robot cannot fall."""
        return NO_CATCH if self.sim.suspended else self.catch or DEFAULT_CATCHER

    def without_catch(self) -> Self:
        return self.model_copy(update={"catch": NO_CATCH})

    def without_simulator(self) -> "ControlConfig":
        """A copy that a process can unpickle without loading any of the simulator."""
        rig = Rig(**{name: getattr(self.sim, name) for name in Rig.model_fields})
        settings: dict[str, Any] = dict(self, sim=rig)
        return ControlConfig(**{name: settings[name] for name in ControlConfig.model_fields})

    def require_possible(self, target: Target, lockstep: bool = False) -> None:
        """Refuse settings that would be ignored, or need more of a simulator than this run has."""
        if not self.sim.suspended:  # a hanging robot has no supervisor, whatever the file says
            self.supervisor.require_used_by(self.controller)
        if self.faults and target != Target.SPAWNED:
            raise InputError("faults: only a run with --sim can inject them. Remove them.")
        if not self.safety.envelope and target == Target.REAL:
            raise InputError("safety.envelope: only a simulated run may turn it off. Remove it.")
        remedy = "Add --lockstep, or remove it." if target == Target.SPAWNED else "Remove it."
        if self.true_velocity and not lockstep:
            raise InputError(f"true_velocity: only a lockstep run has it. {remedy}")
        if self.supervisor.terrain_input == TerrainInput.HEIGHT_MAP and not lockstep:
            raise InputError(
                f"supervisor.terrain_input: only a lockstep run has a height map. {remedy}"
            )
