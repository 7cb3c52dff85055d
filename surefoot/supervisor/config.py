"""The `supervisor:` config section, and the choice of controller."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from surefoot.errors import InputError
from surefoot.settings import Settings

SUPERVISOR_PERIOD = 0.04  # s between updates
# The paper's Eq. 18 is an Euler step, which rings for a time constant under one period.
SHORTEST_TIME_CONSTANT, LONGEST_TIME_CONSTANT = SUPERVISOR_PERIOD, 2.0  # s

TimeConstant = Annotated[float, Field(ge=SHORTEST_TIME_CONSTANT, le=LONGEST_TIME_CONSTANT)]


class Controller(StrEnum):
    """What stands between the operator's command and the policy."""

    POLICY = "policy"  # nothing
    MPC = "mpc"  # the paper's MPC on its nominal model
    GP_MPC = "gp-mpc"  # the paper's method
    INTEGRAL = "integral"  # the MPC with integral action, as a baseline
    ADAPTIVE = "adaptive"

    @property
    def only_corrects(self) -> bool:
        """Whether the operator's command passes straight through. The others ramp towards it."""
        return self == Controller.ADAPTIVE


class TerrainInput(StrEnum):
    """Where the terrain descriptor that `gp-mpc` feeds its GP comes from."""

    NONE = "none"  # it is zero, as in the paper's main method
    FOOTHOLDS = "footholds"
    HEIGHT_MAP = "height-map"  # the simulator's, so only in lockstep


class Part(StrEnum):
    """A part of the adaptive supervisor that an ablation can leave out."""

    GAIT = "gait"  # the GP's forecast
    STEADY = "steady"  # the policy's gain and dead band, and what is learnt of them
    DRIFT = "drift"  # the cost on distance gained or lost


class TimeConstants(Settings):
    """How fast each velocity follows its command, s. The defaults are the paper's Eq. 17."""

    vx: TimeConstant = 0.24
    vy: TimeConstant = 0.30
    vz: TimeConstant = 0.18
    wx: TimeConstant = 0.20
    wy: TimeConstant = 0.20
    wz: TimeConstant = 0.22


class SupervisorConfig(Settings):
    """The supervisors' settings. Any mix loads, so that stored configs and logs still open."""

    time_constants: TimeConstants = Field(default_factory=TimeConstants)
    # The paper's Eq. 41, which forbids walking backwards, in place of the policy's trained ranges.
    paper_bounds: bool = False
    without: tuple[Part, ...] = ()
    terrain_input: TerrainInput = TerrainInput.NONE

    def require_used_by(self, controller: Controller, source: str = "") -> None:
        """Refuse a setting that `controller` would silently ignore."""
        for key, is_set, reader in (
            ("terrain_input", self.terrain_input != TerrainInput.NONE, Controller.GP_MPC),
            ("without", bool(self.without), Controller.ADAPTIVE),
        ):
            if is_set and controller != reader:
                raise InputError(
                    f"{source}supervisor.{key}: the controller '{controller}' would ignore it. "
                    f"Choose '{reader}', or remove it."
                )
