"""How the robots of a batch differ from one another."""

from typing import Annotated

from pydantic import AfterValidator, Field

from surefoot.go2.model import JOINT_FRICTION
from surefoot.go2.state import PERIOD
from surefoot.settings import Settings, ordered
from surefoot.sim2real.robot import variation

_Factor = Annotated[float, Field(gt=0, le=3)]
_Factors = Annotated[tuple[_Factor, _Factor], AfterValidator(ordered)]
_Delay = Annotated[float, Field(ge=0, le=0.1)]
_Softness = Annotated[float, Field(ge=0.004, le=0.1)]
_Lever = Annotated[float, Field(gt=0, le=0.05)]


class Randomisation(Settings):
    """The spread of the robots. Each episode draws a new one."""

    mass: _Factors = (0.8, 1.2)  # times each link's
    payload: float = Field(6.0, ge=0, le=15)  # kg at most, in half of the episodes
    mass_centre: float = Field(0.02, ge=0, le=0.1)  # m either way, of the trunk
    friction: _Factors = (0.4, 1.2)
    foot_softness: Annotated[tuple[_Softness, _Softness], AfterValidator(ordered)] = (0.008, 0.02)
    rolling_share: float = Field(0.0, ge=0, le=1)  # of robots whose feet resist rolling
    # m. Unitree's model gives its feet 0.01, and twice that against spinning.
    rolling: Annotated[tuple[_Lever, _Lever], AfterValidator(ordered)] = (0.004, 0.015)
    gains: _Factors = (0.7, 1.3)
    joint_friction: _Factors = (0.1, 1.5)  # times the simulator's
    armature: _Factors = (0.55, 1.35)  # times the simulator's
    latency: Annotated[tuple[_Delay, _Delay], AfterValidator(ordered)] = (0.0, 0.04)  # s
    push: float = Field(0.6, ge=0, le=3)  # m/s, the most that a push adds on each level axis
    usual_latency: _Delay = 0.0  # s, the likeliest within `latency`
    strength: _Factors = (1.0, 1.0)  # share of its torque that a joint delivers, at most 1
    joint_zero: float = Field(0.008, ge=0, le=0.1)  # rad, deviation of each encoder's offset
    ice: float = Field(0.0, ge=0, le=1)  # share of flat ground with friction under 0.3


def field_population() -> Randomisation:
    """The ranges of `robot.variation`, in a batch's terms."""
    (weakest, strongest), spread = variation.STRENGTH, variation.STRENGTH_SPREAD
    least, most = variation.DELAY_STEPS
    smoothest, roughest = (each / JOINT_FRICTION for each in variation.JOINT_FRICTION)
    return Randomisation(
        mass=(1, 1),
        payload=0,
        mass_centre=0,
        gains=(1, 1),
        armature=(1, 1),
        friction=variation.FRICTION,
        rolling_share=0.5,
        rolling=(variation.ROLLING_FRICTION,) * 2,
        strength=(weakest - spread, strongest + spread),
        joint_friction=(smoothest.min(), roughest.max()),
        joint_zero=variation.JOINT_ZERO / 3**0.5,  # the deviation of a uniform draw
        latency=(PERIOD * (least - 1), PERIOD * (most + 1)),  # with a step of jitter
        usual_latency=PERIOD * (least + most) / 2,
    )
