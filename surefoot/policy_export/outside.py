"""Outside observations: what a policy sees that the robot's own state does not hold."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from surefoot.arrays import Array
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
