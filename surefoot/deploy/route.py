"""Waypoints to walk through, from YAML or CSV."""

import math
from pathlib import Path
from typing import Self

from pydantic import Field, field_validator, model_validator

from surefoot.files import read_rows, validate
from surefoot.settings import Settings

MAX_WAYPOINTS = 20_000
MAX_COORDINATE = 1000.0  # m. Further off, the numbers are millimetres or a map's coordinates.
SMALLEST_LOOP = 0.5  # m


class Waypoint(Settings):
    """A place on the ground, from where the walk starts: x ahead and y to the left."""

    x: float = Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)  # m
    y: float = Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)
    yaw: float | None = None  # rad; without one, it faces along the path
    speed: float | None = Field(None, ge=0.1, le=4)  # m/s on the way here

    @field_validator("yaw")
    @classmethod
    def _is_in_radians(cls, yaw: float | None) -> float | None:
        if yaw is not None and abs(yaw) > math.tau + 0.02:
            raise ValueError(f"{yaw:g} is more than a whole turn. Give radians, not degrees")
        return yaw


class Route(Settings):
    """A path that begins where the walk does, and runs straight from each waypoint to the next."""

    waypoints: tuple[Waypoint, ...] = Field(min_length=1, max_length=MAX_WAYPOINTS)
    loop: bool = False  # after the last waypoint it goes on to the first, without end

    @model_validator(mode="after")
    def _a_loop_leads_somewhere(self) -> Self:
        first = self.waypoints[0]
        extent = max(math.hypot(each.x - first.x, each.y - first.y) for each in self.waypoints)
        if self.loop and extent < SMALLEST_LOOP:
            raise ValueError(f"a loop needs two waypoints at least {SMALLEST_LOOP:g} m apart")
        return self


def read_route(path: Path, loop: bool = False) -> Route:
    """`loop` makes it one, whatever the file says."""
    route = read_rows(path, Route, "waypoints", Waypoint, MAX_WAYPOINTS)
    return validate(Route, {"waypoints": route.waypoints, "loop": True}, path) if loop else route
