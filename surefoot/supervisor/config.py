"""The `supervisor:` config section, and the choice of controller."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from surefoot.settings import Settings

PERIOD = SUPERVISOR_PERIOD = 0.04  # s between updates
# The paper's Eq. 18 is an Euler step, which rings for a time constant under one period.
SHORTEST_TIME_CONSTANT, LONGEST_TIME_CONSTANT = PERIOD, 2.0  # s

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
    STEADY = "steady"  # the learned offset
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
    time_constants: TimeConstants = Field(default_factory=TimeConstants)
    # The paper's Eq. 41, which forbids walking backwards, in place of the policy's trained ranges.
    paper_bounds: bool = False
    without: tuple[Part, ...] = ()
    terrain_input: TerrainInput = TerrainInput.NONE
