"""The `deploy.yaml` of unitree_rl_lab, unitree_rl_mjlab and their forks."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from surefoot.errors import InputError
from surefoot.files import read_yaml, validate
from surefoot.go2.joints import JOINT_NAMES
from surefoot.policy_export.description import MAX_HISTORY, Damping, Numbers, Period, Stiffness
from surefoot.policy_export.importers.draft import (
    MANAGER_HISTORY,
    ONE_FOR_ALL,
    TWELVE,
    Draft,
    DraftTerm,
    MotorMap,
    command_ranges,
    reading,
    scaling,
    term_name,
    validate_known,
    without,
)
from surefoot.policy_export.inference import blaming
from surefoot.policy_export.joint_names import joint_order
from surefoot.policy_export.other_kinds import refuse_other_actions
from surefoot.settings import Settings, fold

Trainer = Literal["isaaclab", "mjlab"] | None
PerJoint = Annotated[list[float], TWELVE, ONE_FOR_ALL]
Bound = Annotated[float, Field(allow_inf_nan=True)]
_FLAGS = ("scale_first", "use_gym_history")


class _Term(Settings):
    params: dict[str, Any] | None = None
    scale: Numbers | None = None
    clip: tuple[Bound, Bound] | None = None
    history_length: int | None = Field(None, ge=0, le=MAX_HISTORY)
    flatten_history_dim: Literal[True] = True


class _Action(Settings):
    scale: PerJoint | None = None
    offset: PerJoint | None = None
    clip: list[Any] | None = None
    joint_ids: MotorMap | None = None
    joint_names: list[str] | None = None
    preserve_order: bool = False


class _Deploy(Settings):
    joint_ids_map: MotorMap | None = None
    joint_names: list[str] | None = None
    step_dt: Period | None = None
    stiffness: Annotated[list[Stiffness], TWELVE, ONE_FOR_ALL] | None = None
    damping: Annotated[list[Damping], TWELVE, ONE_FOR_ALL] | None = None
    default_joint_pos: PerJoint | None = None
    commands: dict[str, Any] | None = None
    actions: dict[str, _Action]
    observations: dict[str, Any]


class _Flags(Settings):
    scale_first: bool = False
    use_gym_history: bool = False


def read_deploy(path: Path, trainer: Trainer, ignored: list[str]) -> Draft:
    """`trainer` is the one that made the model, if other files tell: two terms depend on it."""
    data = without(read_yaml(path), ignored)
    with reading(path, "actions"), blaming(path):
        for name in (data or {}).get("actions") or ():
            refuse_other_actions(name)
    deploy = validate_known(_Deploy, data, path)
    draft = Draft([path])
    draft.labels = {
        "default_pose": "default_joint_pos",
        "target_clip": "actions.clip",
        "joints": "joint_ids_map",
        "period": "step_dt",
        "kp": "stiffness",
        "kd": "damping",
    }
    joints: tuple[str, ...] | None = None
    if deploy.joint_ids_map:
        joints = tuple(JOINT_NAMES[motor] for motor in deploy.joint_ids_map)
    elif deploy.joint_names:
        with reading(path, "joint_names"):
            joints = joint_order(deploy.joint_names)
    with reading(path, "commands"):
        commands = command_ranges(_folded(deploy.commands))
    draft.fields = {"period": deploy.step_dt, "commands": commands, **MANAGER_HISTORY}
    for field, gains in ("kp", deploy.stiffness), ("kd", deploy.damping):
        if gains is None:
            continue
        by_motor = dict(zip(JOINT_NAMES, gains, strict=True))  # unlike every other list here
        if deploy.joint_ids_map or [by_motor[name] for name in joints or JOINT_NAMES] == gains:
            draft.fields[field] = by_motor
        else:
            draft.doubts[field] = "without joint_ids_map, the order of the gains is unknown"
    _read_action(draft, deploy, joints, path)
    with reading(path, "observations"):
        _read_observations(draft, _folded(deploy.observations, 1), joints, trainer, path)
    return draft


def _folded(data: Any, skip: int = 0) -> Any:
    """With keys in lower case, but for the first `skip` levels, which may name a model's inputs."""
    if not isinstance(data, dict):
        return data
    return {k if skip > 0 else fold(k): _folded(v, skip - 1) for k, v in data.items()}


def _read_action(draft: Draft, deploy: _Deploy, joints: tuple[str, ...] | None, path: Path) -> None:
    names = [fold(name).replace("_", "") for name in deploy.actions]
    if names not in (["jointpositionaction"], ["jointpos"]):
        raise InputError(
            f"{path}: actions: has {list(deploy.actions)}. Only a single JointPositionAction "
            "can be run."
        )
    action = next(iter(deploy.actions.values()))
    order, pose = action.joint_ids or list(range(12)), deploy.default_joint_pos
    reordered = pose and [pose[index] for index in order]
    # Unitree's exporter means joint_ids as the actions' order, but its runner ignores them.
    if order != sorted(order) and not (
        joints and reordered and np.allclose(action.offset or 0.0, reordered, atol=0.01)
    ):
        raise InputError(
            f"{path}: actions.joint_ids: reorders the actions, but `offset` is not the default "
            "pose in that order. If the actions follow joint_ids_map, set joint_ids to null."
        )
    draft.fields |= {
        "joints": joints and [joints[index] for index in order],
        "default_pose": reordered,
        "action_scale": action.scale,
        "action_offset": action.offset,
        "target_clip": action.clip[0] if action.clip and len(action.clip) == 1 else action.clip,
    }
    if action.offset is None:
        draft.doubts["action_offset"] = "the action has no `offset`"


def _read_observations(
    draft: Draft, data: dict[str, Any], joints: tuple[str, ...] | None, trainer: Trainer, path: Path
) -> None:
    shared = {fold(key): value for key, value in data.items() if fold(key) in _FLAGS}
    groups = {key: value for key, value in data.items() if fold(key) not in _FLAGS}
    if any(not value or set(value) & set(_Term.model_fields) for value in groups.values()):
        groups = {"": groups}  # terms, not groups of them
    for group, entries in groups.items():
        where = f"{path}: observations{group and '.'}{group}"
        flags = validate(_Flags, shared | {k: entries[k] for k in _FLAGS if k in entries}, where)
        terms = {
            k: validate_known(_Term, v, f"{where}.{k}")
            for k, v in entries.items()
            if k not in _FLAGS
        }
        if flags.use_gym_history:  # for every group, as in Unitree's runner
            draft.fields["history_layout"] = "frame_major"
            if len({term.history_length or 1 for term in terms.values()}) > 1:
                raise InputError(
                    f"{where}: use_gym_history needs one history_length for all terms."
                )
        for name, term in terms.items():
            fields = scaling(dict(term)) | _meaning(name, term.params or {}, joints, trainer)
            fields |= {
                "scale_first": flags.scale_first,
                "input": group if len(groups) > 1 else None,
            }
            draft.terms.append(DraftTerm(name, fields))


def _meaning(
    name: str, params: dict[str, Any], joints: tuple[str, ...] | None, trainer: Trainer
) -> dict[str, Any]:
    term = term_name(name)
    ids = (params.get("asset_cfg") or {}).get("joint_ids")
    params = {k: v for k, v in params.items() if k not in ("asset_cfg", "command_name")}
    select = None
    if joints and term.startswith("joint_"):
        listed = isinstance(ids, list) and all(isinstance(index, int) for index in ids)
        select = [joints[index] for index in ids] if ids and listed else joints
    if term == "gait_phase":
        # Unitree's two runners share the name, but only mjlab's stops the clock at a standstill.
        params = {"stand_below": {"mjlab": 0.1, "isaaclab": 0.0, None: None}[trainer]} | params
    elif term == "base_lin_vel":
        params = {"at": "imu" if trainer == "mjlab" else "com"}
    return {"term": term, "params": params, "select": select}
