"""What a user declares about a robot, real or virtual, and about the ground to test it on."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from surefoot.settings import Settings

# m between a height map's points, then the m that white, or a value of 1, stands for.
SceneScale = Annotated[
    tuple[Annotated[float, Field(ge=0.0001, le=1000)], ...], Field(min_length=1, max_length=2)
]
# x and y in m, then the heading in degrees, to the left of x.
StartPose = Annotated[
    tuple[Annotated[float, Field(ge=-10_000, le=10_000)], ...], Field(min_length=2, max_length=3)
]
# x, y and z in the base frame, m.
BasePoint = Annotated[
    tuple[Annotated[float, Field(ge=-0.6, le=0.6)], ...], Field(min_length=3, max_length=3)
]
PAYLOAD_CENTRE = 0.0, 0.0, 0.1  # on the robot's back


class TerrainKind(StrEnum):
    FLAT = "flat"
    ROUGH = "rough"  # random heights within `roughness`, on a 0.1 m grid
    SLOPE = "slope"  # ramps of `slope_degrees` along x, up and then down
    STEPS = "steps"  # stairs of `step_height` along x, up and then down


class Rig(Settings):
    """How the robot is loaded and supported."""

    payload: float = Field(0.0, ge=0, le=30)  # kg, in a box on the trunk
    payload_at: BasePoint = PAYLOAD_CENTRE  # that box's centre
    suspended: bool = False  # the trunk is fixed in the air
