"""What a trainer's files say about a policy, with the gaps left open."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from surefoot.errors import InputError
from surefoot.files import Model, UnknownKeyError, validate
from surefoot.go2.joints import JOINT_NAMES
from surefoot.policy_export.joint_names import by_name
from surefoot.settings import fold

# Names that mean the same thing in every trainer that uses them.
ALIASES = {
    "lin_vel": "base_lin_vel",
    "ang_vel": "base_ang_vel",
    "ang_vel_body": "base_ang_vel",
    "ang_vel_world": "base_ang_vel",  # rl_sar's name for the sensor's frame, not the policy's
    "gravity_vec": "projected_gravity",
    "commands": "command",
    "generated_commands": "command",
    "velocity_commands": "command",
    "keyboard_velocity_commands": "command",
    "dof_pos": "joint_pos_rel",
    "dof_vel": "joint_vel",
    "joint_vel_rel": "joint_vel",
    "joint_effort": "joint_torque",
    "actions": "last_action",
    "base_pos_z": "base_height",
    "foot_forces": "foot_force",
    "feet_force": "foot_force",
    "foot_contact": "foot_contacts",
}
UNBOUNDED = 1e9  # stands for infinity, which JSON lacks
MANAGER_HISTORY = {
    "history_layout": "term_major",
    "history_order": "oldest_first",
    "history_fill": "repeat",
}


def _each_motor_once(indices: list[int]) -> list[int]:
    if sorted(indices) != list(range(12)):
        raise ValueError(f"must hold each of the Go2's motors, 0 to 11, once (found {indices})")
    return indices


MotorMap = Annotated[list[int], AfterValidator(_each_motor_once)]
TWELVE = Field(min_length=12, max_length=12)
ONE_FOR_ALL = BeforeValidator(lambda value: value if isinstance(value, list) else [value] * 12)


@dataclass
class DraftTerm:
    name: str  # the trainer's, by which the user's YAML refers to it
    fields: dict[str, Any]  # of a `Term`; a parameter of None is open
    doubt: str = ""  # why the user must say what it is


@dataclass
class Draft:
    sources: list[Path] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)  # of a `PolicyDescription`
    terms: list[DraftTerm] = field(default_factory=list)
    # For a trainer that lists no terms: fields of those that the user lists. None is open.
    term_fields: dict[str, dict[str, Any]] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)  # why the user must give a field
    labels: dict[str, str] = field(default_factory=dict)  # the trainer's name for a field
    notes: list[str] = field(default_factory=list)


def term_name(name: str) -> str:
    return ALIASES.get(fold(name), fold(name))


def all_joints(value: Any, default: Any) -> dict[str, Any]:
    """From one value, or from patterns that may leave joints at `default`."""
    if isinstance(value, dict):
        return dict.fromkeys(JOINT_NAMES, default) | by_name(value)
    return dict.fromkeys(JOINT_NAMES, default if value is None else value)


def scaling(entry: dict[str, Any]) -> dict[str, Any]:
    """Scale, clip and history as Isaac Lab, mjlab and Unitree write them. 0 frames means one."""
    clip = entry.get("clip")
    return {
        "scale": 1.0 if entry.get("scale") is None else entry["scale"],
        "clip": clip and [max(clip[0], -UNBOUNDED), min(clip[1], UNBOUNDED)],
        "history": entry.get("history_length") or 1,
    }


def command_ranges(commands: dict[str, Any] | None) -> dict[str, Any] | None:
    """The ranges of the one velocity command among a manager's commands."""
    found = [
        # Unitree's curriculum starts from `ranges` and ends at `limit_ranges`.
        command.get("limit_ranges") or command.get("ranges") or {}
        for command in (commands or {}).values()
        if isinstance(command, dict)
    ]
    found = [ranges for ranges in found if "lin_vel_x" in ranges]
    if len(found) != 1:
        return None
    # A policy that was never told to stop may still have to be.
    pairs = {
        "vx": found[0]["lin_vel_x"],
        "vy": found[0]["lin_vel_y"],
        "wz": found[0]["ang_vel_z"],
    }
    return {
        axis: [low, high] if low > high else [min(low, 0.0), max(high, 0.0)]
        for axis, (low, high) in pairs.items()
    }


def without(data: Any, ignored: list[str]) -> Any:
    """`data` less the keys, at any depth, that the user has declared harmless."""
    if not isinstance(data, dict):
        return data
    return {k: without(v, ignored) for k, v in data.items() if fold(k) not in map(fold, ignored)}


def validate_known(model: type[Model], data: Any, source: Path | str) -> Model:
    """`validate`, with the way out for a key that a fork has added."""
    try:
        return validate(model, data, source)
    except UnknownKeyError as error:
        raise InputError(
            f"{error}\nIf it changes nothing that the policy sees or does, put `ignore: [KEY]` "
            "in a surefoot.yaml in the policy's folder."
        ) from None


@contextmanager
def reading(path: Path, section: str) -> Iterator[None]:
    """Names the file and section when a machine-written file is not of the shape it should be."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path}: {section}: has no {error}. Export the file again.") from None
    except ValueError as error:
        raise InputError(f"{path}: {section}: {str(error).rstrip('.')}.") from None
    except (TypeError, AttributeError, IndexError) as error:
        raise InputError(
            f"{path}: {section}: is not as the trainer writes it ({error}). Export the file again."
        ) from None
