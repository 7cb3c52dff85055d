"""What a network's inputs and outputs mean. Every importer translates into this."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from surefoot.arrays import Array
from surefoot.go2.joints import JOINT_NAMES, LOWER, UPPER
from surefoot.policy_export.joint_names import joint_order, motor_indices, named_order, per_joint
from surefoot.policy_export.senses import HEIGHT_SCAN, MAX_OUTSIDE_VALUES, OutsideChannel, ScanGrid
from surefoot.settings import Settings, ordered

MAX_HISTORY = 500  # frames
MAX_TERMS = 100


def _symmetric(value: Any) -> Any:
    return (-value, value) if isinstance(value, int | float) else value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Range = Annotated[tuple[float, float], BeforeValidator(_symmetric), AfterValidator(ordered)]
Numbers = Annotated[tuple[float, ...], BeforeValidator(_listed), Field(min_length=1)]
# The bounds only refuse nonsense; `plausibility` warns of the merely unusual.
Period = Annotated[float, Field(ge=0.002, le=0.1)]  # s; the robot reports every 2 ms
Stiffness = Annotated[float, Field(ge=5, le=200)]  # N m/rad; under 5 a Go2 cannot stand
Damping = Annotated[float, Field(gt=0, le=10)]  # N m s/rad; without any, the legs oscillate
JointOrder = Annotated[tuple[str, ...], BeforeValidator(joint_order)]
Age = Annotated[int, Field(ge=0, lt=MAX_HISTORY)]
ChannelName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")]  # also a ROS 2 topic


class Commands(Settings):
    """The commands that the policy was trained on: m/s, m/s and rad/s."""

    vx: Range
    vy: Range
    wz: Range

    @field_validator("vx", "vy", "wz")
    @classmethod
    def _can_stop(cls, pair: tuple[float, float]) -> tuple[float, float]:
        if pair[0] < -10 or pair[1] > 10:
            raise ValueError(f"{list(pair)} must lie within -10 to 10")
        if pair[0] > 0 or pair[1] < 0:
            raise ValueError(
                f"{list(pair)} must include 0, since every walk starts and ends there. Write "
                f"{[min(pair[0], 0), max(pair[1], 0)]}. A policy that was never trained to stand "
                "may not stop: `surefoot preflight` shows whether it does. If not, train it again"
            )
        return pair


CAUTIOUS_COMMANDS = Commands(vx=(-0.5, 0.5), vy=(-0.3, 0.3), wz=(-0.5, 0.5))


class Term(Settings):
    """One part of the observation: `scale * clip(value - offset)`, over the last frames."""

    term: str
    params: dict[str, Any] = Field(default_factory=dict)
    select: tuple[str, ...] | None = Field(None, min_length=1)  # elements by name, in order
    offset: Numbers = (0.0,)
    scale: Numbers = (1.0,)
    clip: Range | None = None
    scale_first: bool = False  # clip after scaling instead of before
    history: int = Field(1, ge=1, le=MAX_HISTORY)
    ages: tuple[Age, ...] | None = Field(None, min_length=1, max_length=MAX_HISTORY)  # 0 is now
    input: str | None = None  # None is the model's only input besides its recurrent state

    @model_validator(mode="before")
    @classmethod
    def _bare_name(cls, value: Any) -> Any:
        return {"term": value} if isinstance(value, str) else value

    @field_validator("select", mode="before")
    @classmethod
    def _order_by_name(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, str | int):
            return named_order(str(value), "foot" in info.data.get("term", ""))
        return value

    @field_validator("params")
    @classmethod
    def _plausible_clock(cls, params: dict[str, Any]) -> dict[str, Any]:
        period = params.get("period")
        if isinstance(period, int | float) and not 0.05 <= period <= 60:
            raise ValueError(f"period is {period:g}; give a clock's period in seconds, 0.05 to 60")
        return params

    @model_validator(mode="after")
    def _one_history(self) -> Self:
        if self.ages and self.history > 1:
            raise ValueError("give `history` or `ages`, not both")
        return self


class RecurrentState(Settings):
    """An output that is fed back to an input on the next tick."""

    input: str
    output: str
    initial: Numbers = (0.0,)


class ActionFilter(Settings):
    """The coefficients of sum(a[k] y[t - k]) = sum(b[k] x[t - k]), as scipy.signal gives them.

    One number alpha stands for y[t] = alpha x[t] + (1 - alpha) y[t - 1].
    """

    b: tuple[float, ...] = Field(min_length=1, max_length=16)
    a: tuple[float, ...] = Field((1.0,), min_length=1, max_length=16)
    observed: bool = False  # `last_action` is y, and not x

    @model_validator(mode="before")
    @classmethod
    def _exponential(cls, value: Any) -> Any:
        return {"b": [value], "a": [1, value - 1]} if type(value) in (int, float) else value

    @model_validator(mode="after")
    def _settles_on_its_input(self) -> Self:
        if not self.a[0] or np.abs(np.roots(self.a)).max(initial=0) >= 1:
            raise ValueError("never settles. As one number, give the new action's share, 0 to 1")
        if abs((gain := sum(self.b) / sum(self.a)) - 1) > 0.01:
            raise ValueError(f"scales a steady action by {gain:.3g}. Make b and a sum to the same")
        return self


class PolicyDescription(Settings):
    """Per-joint values are in the policy's order, `joints`."""

    period: Period
    joints: JointOrder
    observation_joints: JointOrder | None = None  # if the terms list them in another order
    default_pose: tuple[float, ...]
    kp: tuple[Stiffness, ...]
    kd: tuple[Damping, ...]
    commands: Commands | None = None  # None: unknown, so cautious ranges apply

    observations: tuple[Term, ...] = Field(min_length=1, max_length=MAX_TERMS)
    history_layout: Literal["term_major", "frame_major"] | None = None
    history_order: Literal["oldest_first", "newest_first"] | None = None
    history_fill: Literal["repeat", "zeros"] | None = None
    states: tuple[RecurrentState, ...] = ()
    scan: ScanGrid | None = None
    outside: dict[ChannelName, OutsideChannel] = Field(default_factory=dict, max_length=16)

    # target = target_clip(action_offset + action_scale * action_clip(output)). Foot targets are
    # x, y, z in the base frame, leg by leg in the order in which `joints` first names the legs.
    action_type: Literal["joint_offset", "foot_position"] = "joint_offset"
    action_scale: tuple[float, ...]
    action_offset: tuple[float, ...] | None = None  # None is the default pose, or its feet
    action_clip: tuple[Range, ...] | None = None  # `last_action` sees the clipped value
    action_filter: ActionFilter | None = None  # between the clip and the scale
    target_clip: tuple[Range, ...] | None = None
    action_output: str | None = None  # None is the only output that fits, or `actions`

    notes: tuple[str, ...] = ()  # doubts that arose on import, repeated among the warnings

    @field_validator("default_pose", "kp", "kd", "action_scale", "action_offset", mode="before")
    @classmethod
    def _each_joint(cls, value: Any, info: ValidationInfo) -> Any:
        if value is None:
            return None
        if info.data.get("action_type") == "foot_position":
            if isinstance(value, dict):
                raise ValueError("for feet, give one value, three (x, y, z) or twelve")
            if isinstance(value, list | tuple) and len(value) == 3:
                return [*value] * 4
        return per_joint(value, info.data.get("joints", JOINT_NAMES))

    @field_validator("action_clip", "target_clip", mode="before")
    @classmethod
    def _each_joint_range(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, list | tuple) and len(value) == 2:
            return [value] * 12
        return None if value is None else per_joint(value, info.data.get("joints", JOINT_NAMES))

    @field_validator("default_pose")
    @classmethod
    def _reachable(cls, pose: tuple[float, ...], info: ValidationInfo) -> tuple[float, ...]:
        for name, angle in zip(info.data.get("joints", ()), pose, strict=False):
            low, high = LOWER[JOINT_NAMES.index(name)], UPPER[JOINT_NAMES.index(name)]
            if not low <= angle <= high:
                raise ValueError(
                    f"{angle:g} rad is outside {name}'s range, {low:g} to {high:g}. Check the "
                    "joint order, and that angles are in radians"
                )
        return pose

    @model_validator(mode="after")
    def _history_is_explicit(self) -> Self:
        if missing := open_history_choices(self.observations, dict(self)):
            raise ValueError(f"a policy with history needs {', '.join(missing)}")
        return self

    @model_validator(mode="after")
    def _outside_fits(self) -> Self:
        if HEIGHT_SCAN in self.outside:
            raise ValueError(f"outside: {HEIGHT_SCAN} is described by `scan`. Move it there")
        if sum(each.size for each in self.channels.values()) > MAX_OUTSIDE_VALUES:
            raise ValueError(f"outside: past the limit of {MAX_OUTSIDE_VALUES} values in all")
        return self

    @property
    def channels(self) -> dict[str, OutsideChannel]:
        """All that the policy needs from outside, the height scan first."""
        scan = {HEIGHT_SCAN: OutsideChannel(size=len(self.scan.points()))} if self.scan else {}
        return scan | self.outside

    @property
    def command_low(self) -> Array:
        return np.array([low for _, (low, _) in self.commands or CAUTIOUS_COMMANDS])

    @property
    def command_high(self) -> Array:
        return np.array([high for _, (_, high) in self.commands or CAUTIOUS_COMMANDS])

    def in_motor_order(self, values: tuple[float, ...]) -> Array:
        return np.array(values)[np.argsort(motor_indices(self.joints))]

    def ages(self, term: Term) -> tuple[int, ...]:
        """How many ticks old each of a term's frames is, in the order that the network sees."""
        ages = tuple(range(term.history))
        return term.ages or (ages[::-1] if self.history_order == "oldest_first" else ages)

    def changed(self, **fields: Any) -> "PolicyDescription":
        """A validated copy with other values for some fields."""
        return PolicyDescription.model_validate(dict(self) | fields)


def open_history_choices(terms: tuple[Term, ...], given: dict[str, Any]) -> list[str]:
    """The history fields that these terms need and `given` lacks. None has a safe default."""
    needed = {
        "history_layout": any(term.history > 1 or len(term.ages or ()) > 1 for term in terms),
        "history_order": any(term.history > 1 for term in terms),
        "history_fill": any(term.history > 1 or any(term.ages or ()) for term in terms),
    }
    return [name for name in needed if needed[name] and given.get(name) is None]
