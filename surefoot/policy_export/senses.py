"""Everything that a policy may be told: the robot's own state, and observations from outside it."""

from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from surefoot.arrays import Array
from surefoot.go2.body import GRAVITY
from surefoot.settings import Settings

HEIGHT_SCAN = "height_scan"
MAX_OUTSIDE_VALUES = 10_000  # in all of a policy's channels together

Outside = Mapping[str, Array]  # the newest values of each channel, by its name
Coordinates = Annotated[
    tuple[Annotated[float, Field(ge=-10, le=10)], ...], Field(min_length=1, max_length=1000)
]


class ScanGrid(Settings):
    """The points of a height scan: a level grid about the base's origin that turns with its yaw.

    The scan's value at a point is z_base - z_ground, in m: about 0.3 on level ground.
    """

    x: Coordinates  # m ahead. With `step`, only the first and the last.
    y: Coordinates  # m to the left
    step: float | None = Field(None, ge=0.001)  # m
    fastest: Literal["x", "y"]  # what changes from one value to the next

    @model_validator(mode="after")
    def _countable(self) -> Self:
        if self.step and not all(
            len(ends) == 2 and ends[0] <= ends[1] for ends in (self.x, self.y)
        ):
            raise ValueError("with `step`, give x and y as [lowest, highest]")
        if len(self._axis(self.x)) * len(self._axis(self.y)) > MAX_OUTSIDE_VALUES:
            raise ValueError(f"has more than the limit of {MAX_OUTSIDE_VALUES} points")
        return self

    def _axis(self, given: tuple[float, ...]) -> Array:
        if self.step is None:
            return np.array(given)
        return np.arange(given[0], given[1] + 1e-6, self.step).round(9)

    def points(self) -> Array:
        """(n, 2) x and y, in the order of the scan's values."""
        indexing: Literal["xy", "ij"] = "xy" if self.fastest == "x" else "ij"
        grid = np.meshgrid(self._axis(self.x), self._axis(self.y), indexing=indexing)
        return np.stack(grid, axis=-1).reshape(-1, 2)


class OutsideChannel(Settings):
    """A vector that a program of the user's supplies, such as a goal or a camera's latent."""

    size: int = Field(ge=1, le=MAX_OUTSIDE_VALUES)
    rest: float = 0.0  # what every value is where nothing supplies it: in checks and simulation


def neutral(channels: Mapping[str, OutsideChannel], height: float | Array) -> dict[str, Array]:
    """Level ground `height` under the base, and every other channel at rest."""
    column = np.asarray(height)[..., None]
    return {
        name: np.full(channel.size, channel.rest) + column * (name == HEIGHT_SCAN)
        for name, channel in channels.items()
    }


class Senses(NamedTuple):
    """One instant, in motor order and SI. For a batch, every field has a leading axis n."""

    quaternion: Array  # (4,) wxyz, base to world
    gyro: Array  # (3,) base frame
    accelerometer: Array  # (3,) specific force at the IMU
    q: Array  # (12,)
    dq: Array  # (12,)
    tau: Array  # (12,)
    velocity: Array  # (3,) estimated, of the base's origin, in the base frame
    contacts: Array  # (4,) estimated, 0 to 1
    height: float | Array  # estimated, of the base's origin above the ground
    command: Array  # (3,) vx, vy, wz
    outside: Outside | None = None  # None: level ground at `height`, and other channels at rest
    foot_force: Array | None = None  # (4,) counts, as the foot sensors report them

    def row(self, index: int) -> "Senses":
        """Of one robot in a batch."""
        fields = (None if each is None or each is self.outside else each[index] for each in self)  # type: ignore[index]
        outside = self.outside and {name: each[index] for name, each in self.outside.items()}
        return Senses._make(fields)._replace(outside=outside)


def standing_senses(pose: Array) -> Senses:
    """A level robot at rest in `pose`, told to stay there."""
    return Senses(
        quaternion=np.array([1.0, 0.0, 0.0, 0.0]),
        gyro=np.zeros(3),
        accelerometer=np.array([0.0, 0.0, GRAVITY]),
        q=pose.copy(),
        dq=np.zeros(12),
        tau=np.zeros(12),
        velocity=np.zeros(3),
        contacts=np.ones(4),
        height=0.3,
        command=np.zeros(3),
        foot_force=np.full(4, 30.0),
    )


def random_senses(
    pose: Array, random: np.random.Generator, channels: Mapping[str, OutsideChannel] | None = None
) -> Senses:
    """Values of the size seen in a walk about `pose`, all different, for comparing two runners."""
    quaternion = np.array([1.0, 0.0, 0.0, 0.0]) + random.normal(0, 0.04, 4)
    return Senses(
        quaternion=quaternion / np.linalg.norm(quaternion),
        gyro=random.normal(0, 0.4, 3),
        accelerometer=random.normal([0.0, 0.0, GRAVITY], 1.0),
        q=random.normal(pose, 0.1),
        dq=random.normal(0, 1.5, 12),
        tau=random.normal(0, 3.0, 12),
        velocity=random.normal(0, 0.3, 3),
        contacts=random.uniform(0, 1, 4),
        height=random.normal(0.3, 0.02),
        command=random.uniform(-0.5, 0.5, 3),
        outside={k: random.normal(v, 0.05) for k, v in neutral(channels, 0.3).items()}
        if channels
        else None,
        foot_force=random.uniform(0, 100, 4),
    )
