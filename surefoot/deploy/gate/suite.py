"""A suite's YAML: what a policy must do to pass, and which margins to look for."""

import operator
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from surefoot.errors import InputError
from surefoot.files import read_yaml, validate
from surefoot.go2.rig import SceneScale, StartPose, TerrainKind
from surefoot.policy_export.description import Range
from surefoot.settings import Settings, suggestion

SHIPPED = Path(__file__).parents[2] / "configs" / "preflight"
MAX_CONDITIONS = 50

Share = Annotated[float, Field(ge=0, le=1)]
Place = Annotated[tuple[float, ...], Field(min_length=2, max_length=2)]  # x and y, m
Positive = Annotated[float, Field(gt=0)]
# A pass holds a digest of its suite's settings. A new key must stay out of that unless it is given,
# or every stored pass would find its suite changed.
_IF_GIVEN = Field(None, exclude_if=operator.not_)


class SpeedLimits(Settings):
    """The shares of a command that pass."""

    along: Range
    sideways: Range
    turning: Range  # while walking
    on_the_spot: Range


class Limits(Settings):
    """configs/preflight/default.yaml explains each."""

    period: Range
    kp: Range
    speed: SpeedLimits
    drift: Positive
    veer: Positive
    creep: Positive
    sag: Share
    lean: Positive
    tilt: Positive
    torque: Share
    saturation: Share
    joint_stops: Share
    chatter: Positive
    outliers: Share
    bypassed: Share
    progress: Share


class Condition(Settings):
    """The world of one forward walk. What is left out is as the user's config has it."""

    terrain: TerrainKind = TerrainKind.FLAT
    roughness: float | None = Field(None, gt=0, le=0.15)  # m
    slope_degrees: float | None = Field(None, gt=0, le=35)
    step_height: float | None = Field(None, gt=0, le=0.25)  # m
    scene: Path | None = _IF_GIVEN  # relative to the suite. The walk crosses it.
    scene_scale: SceneScale | None = _IF_GIVEN
    start: StartPose | None = _IF_GIVEN
    goal: Place | None = _IF_GIVEN  # on the scene; without one, straight across it
    friction: float | None = Field(None, ge=0.02, le=3)
    delay: float = Field(0.0, ge=0, le=0.1)  # s, on top of the actuators' own
    payload: float = Field(0.0, ge=0, le=20)  # kg, on top of the declared load
    push: float = Field(0.0, ge=0, le=2000)  # N, from one side and then from the other
    strength: float | None = Field(None, ge=0.1, le=1)  # share of the motors' own
    seeds: int = Field(1, ge=1, le=20)
    required: bool = True  # otherwise it is only reported

    @model_validator(mode="after")
    def _goal_is_on_a_scene(self) -> Self:
        if self.goal and not self.scene:
            raise ValueError("goal: it is a place on a scene. Add `scene`, or remove it")
        return self


class Search(Settings):
    """The levels at which one margin is looked for."""

    levels: tuple[Positive, ...] = Field(min_length=1, max_length=100)
    needed: Positive | None = None  # without it, the margin is only reported
    seeds: int = Field(1, ge=1, le=20)  # on all of which a level must hold


class Searches(Settings):
    """Each is named after the field of `Condition` that it varies."""

    delay: Search  # a robot's host is judged against it
    payload: Search | None = None
    push: Search | None = None
    friction: Search | None = None
    strength: Search | None = None

    @model_validator(mode="after")
    def _levels_are_possible(self) -> Self:
        for name, search in self:
            for level in (*search.levels, search.needed) if search else ():
                if level is not None:
                    try:
                        validate(Condition, {name: level}, "each level")
                    except InputError as error:
                        raise ValueError(str(error)) from None
        return self


class Hunting(Settings):
    """The hunt for falls, with slammed sticks on field robots."""

    minutes: float = Field(8.0, ge=0, le=600)  # through the whole stack. With 0 there is no hunt.
    tilt: float = Field(0.5, gt=0, le=1)  # rad, past which a stumble counts as a fall
    hours: float = Field(3.0, gt=0, le=300, exclude_if=partial(operator.eq, 3.0))  # in batches
    falls_per_hour: float = Field(2.0, ge=0.02, exclude_if=partial(operator.eq, 2.0))  # at most


class Suite(Settings):
    """A whole suite file."""

    format_version: Literal[1] = 1
    limits: Limits
    walk_seconds: float = Field(ge=3, le=120)  # of each condition, and each step of a search
    conditions: dict[str, Condition] = Field(default_factory=dict, max_length=MAX_CONDITIONS)
    margins: Searches
    hunt: Hunting = Field(default_factory=Hunting)

    @field_validator("conditions", mode="before")
    @classmethod
    def _may_be_empty(cls, conditions: object) -> object:
        return conditions or {}


def find_suite(name: str) -> Path:
    """A shipped suite, or a file of the user's."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.yaml"))}
    if name.lower() in shipped:
        return shipped[name.lower()]
    if Path(name).is_file():
        return Path(name)
    raise InputError(
        f"--suite: {name} is neither a file nor a shipped suite. {suggestion(name, shipped)}"
    )


def read_suite(path: Path) -> Suite:
    return validate(Suite, read_yaml(path), path)
