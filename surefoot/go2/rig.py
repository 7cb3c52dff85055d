"""What a user declares about a robot, real or virtual."""

from pydantic import Field

from surefoot.settings import Settings


class Rig(Settings):
    """How the robot is loaded and supported."""

    payload: float = Field(0.0, ge=0, le=30)  # kg, a box on the robot's back
    suspended: bool = False  # the trunk is fixed in the air
