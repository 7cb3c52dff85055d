"""rl_sar's `config.yaml`, with the `base.yaml` of its robot."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from surefoot.errors import InputError
from surefoot.files import read_yaml, validate
from surefoot.go2.joints import JOINT_NAMES
from surefoot.policy_export.description import Age, Damping, Numbers, Stiffness
from surefoot.policy_export.importers.draft import (
    TWELVE,
    Draft,
    DraftTerm,
    MotorMap,
    reading,
    term_name,
    validate_known,
    without,
)
from surefoot.policy_export.inference import blaming
from surefoot.policy_export.joint_names import joint_order
from surefoot.policy_export.other_kinds import other_kind, refuse_other_body
from surefoot.settings import Settings, fold

_SCALES = {
    "base_lin_vel": "lin_vel_scale",
    "base_ang_vel": "ang_vel_scale",
    "command": "commands_scale",
    "joint_pos_rel": "dof_pos_scale",
    "joint_vel": "dof_vel_scale",
}
# For standing up, for Gazebo, or counts that the model's own shape is a better check on.
_UNUSED = [
    "fixed_kp",
    "fixed_kd",
    "torque_limits",
    "joint_controller_names",
    "num_observations",
    "framework",
]


class _Robot(Settings):
    dt: float | None = Field(None, gt=0)
    decimation: int | None = Field(None, ge=1)
    joint_names: list[str] | None = None


class _Config(_Robot):
    model_name: str
    observations: list[str]
    observations_history: list[Age] = Field(default_factory=list)
    observations_history_priority: Literal["time", "term"] | None = None
    clip_obs: float | None = Field(None, gt=0)
    clip_actions_lower: Annotated[list[float], TWELVE] | None = None
    clip_actions_upper: Annotated[list[float], TWELVE] | None = None
    rl_kp: Annotated[list[Stiffness], TWELVE] | None = None
    rl_kd: Annotated[list[Damping], TWELVE] | None = None
    num_of_dofs: Literal[12] = 12
    action_scale: Annotated[list[float], TWELVE] | float | None = None
    lin_vel_scale: Numbers | None = None
    ang_vel_scale: Numbers | None = None
    dof_pos_scale: Numbers | None = None
    dof_vel_scale: Numbers | None = None
    commands_scale: Numbers | None = None
    default_dof_pos: Annotated[list[float], TWELVE] | None = None
    joint_mapping: MotorMap | None = None


def settings_in(data: Any) -> dict[str, Any]:
    """What stands under the file's one `robot/name` key, less empty values; else nothing."""
    inner = next(iter(data.values())) if isinstance(data, dict) and len(data) == 1 else None
    if not isinstance(inner, dict):
        return {}
    return {fold(key): value for key, value in inner.items() if value not in (None, [])}


def model_path(config: Path) -> Path:
    return config.parent / str(settings_in(read_yaml(config))["model_name"])


def read_rl_sar(path: Path, ignored: list[str]) -> Draft:
    settings = without(settings_in(read_yaml(path)), _UNUSED + ignored)
    with blaming(path):
        if settings.get("wheel_indices"):
            raise other_kind("wheel_indices: it drives wheels, as on a Go2-W.")
        refuse_other_body(settings.get("num_of_dofs"))
    draft = Draft([path])
    bases = [path.parent / "base.yaml", Path(os.path.normpath(path.parent / "../base.yaml"))]
    if base := next((each for each in bases if each.is_file()), None):
        # Its pose and joint map are for standing up, and say nothing about a policy.
        shared = {k: v for k, v in settings_in(read_yaml(base)).items() if k in _Robot.model_fields}
        settings = dict(validate(_Robot, shared, base)) | settings
        draft.sources.append(base)
    config = validate_known(_Config, settings, path)
    with reading(path, "joint_names"):
        motors = joint_order(config.joint_names or JOINT_NAMES)
    low, high = config.clip_actions_lower, config.clip_actions_upper
    draft.fields = {
        "period": config.dt and config.decimation and config.dt * config.decimation,
        "joints": config.joint_mapping and [motors[index] for index in config.joint_mapping],
        "default_pose": config.default_dof_pos,
        "kp": config.rl_kp,
        "kd": config.rl_kd,
        "action_scale": config.action_scale,
        "action_clip": low and high and list(zip(low, high, strict=True)),
        "commands": {"vx": 1.0, "vy": 1.0, "wz": 1.0},  # rl_sar passes the sticks on unscaled
        "history_fill": "zeros",
    }
    draft.labels = {
        "period": "dt and decimation, in base.yaml",
        "joints": "joint_mapping",
        "default_pose": "default_dof_pos",
        "kp": "rl_kp",
        "kd": "rl_kd",
        "action_clip": "clip_actions_lower and clip_actions_upper",
    }
    history: dict[str, Any] = {"ages": config.observations_history or None}
    if priority := config.observations_history_priority:
        draft.fields["history_layout"] = "frame_major" if priority == "time" else "term_major"
    elif config.observations_history:  # from a release that may have read the list backwards
        history = {"history": len(config.observations_history)}
    for name in config.observations:
        term = term_name(name)
        scale = getattr(config, _SCALES[term]) if term in _SCALES else 1.0
        if scale is None:
            raise InputError(f"{path}: {_SCALES[term]}: missing, and '{name}' needs it. Add it.")
        fields = {"term": term, "scale": scale, "clip": config.clip_obs, "scale_first": True}
        params = {"at": "com"} if term == "base_lin_vel" else {}
        draft.terms.append(DraftTerm(name, fields | history | {"params": params}))
    return draft
