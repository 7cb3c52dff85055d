"""The configs of unitree_rl_gym's `deploy_real` and `deploy_mujoco`, and of its Go2 forks.

They hold the scales, but the order of the terms is in the Python beside them.
"""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from surefoot.files import read_yaml
from surefoot.go2.joints import JOINT_NAMES
from surefoot.policy_export.description import Damping, Numbers, Stiffness
from surefoot.policy_export.importers.draft import (
    ONE_FOR_ALL,
    TWELVE,
    Draft,
    MotorMap,
    validate_known,
    without,
)
from surefoot.policy_export.inference import blaming
from surefoot.policy_export.other_kinds import other_kind, refuse_other_body
from surefoot.settings import Settings, fold

MARKS = {"kps", "default_angles"}
_ROOT = "{LEGGED_GYM_ROOT_DIR}/"
_SCALES = {
    "base_lin_vel": "lin_vel_scale",
    "base_ang_vel": "ang_vel_scale",
    "command": "cmd_scale",
    "joint_pos_rel": "dof_pos_scale",
    "joint_vel": "dof_vel_scale",
}
_FORKS_NAMES = {"joint2motor_idx": "leg_joint2motor_idx"} | {
    f"obs_scales_{key.removesuffix('_scale')}": key for key in _SCALES.values()
}
_UNUSED = [
    *("policy_path", "xml_path", "simulation_duration", "cmd_init", "num_obs", "num_actions"),
    *("msg_type", "imu_type", "lowcmd_topic", "lowstate_topic", "weak_motor"),
    *(f"arm_waist_{part}" for part in ("joint2motor_idx", "kps", "kds", "target")),
    "command_scale",  # a fork's, for the sticks: it may have the top speed folded in
]


class _Config(Settings):
    control_dt: float | None = None
    simulation_dt: float | None = None
    control_decimation: int | None = None
    leg_joint2motor_idx: MotorMap | None = None
    model_joint_names: list[str] | None = None
    mujoco_joint_names: list[str] | None = None
    kps: Annotated[list[Stiffness], TWELVE, ONE_FOR_ALL]
    kds: Annotated[list[Damping], TWELVE, ONE_FOR_ALL] | None = None
    default_angles: Annotated[list[float], TWELVE]
    action_scale: Annotated[list[float], TWELVE, ONE_FOR_ALL] | None = None
    lin_vel_scale: Numbers | None = None
    ang_vel_scale: Numbers | None = None
    cmd_scale: Numbers | None = None
    dof_pos_scale: Numbers | None = None
    dof_vel_scale: Numbers | None = None
    max_cmd: Annotated[list[float], Field(min_length=3, max_length=3)] | None = None


def _settings(path: Path) -> dict[str, Any]:
    return {_FORKS_NAMES.get(fold(k), fold(k)): value for k, value in read_yaml(path).items()}


def model_path(config: Path) -> Path | None:
    """`policy_path` starts from the top of the repository, which is some folder above `config`."""
    if not (named := str(_settings(config).get("policy_path") or "").removeprefix(_ROOT)):
        return None
    places = (folder / named for folder in (config.parent, *config.resolve().parents))
    return next(filter(Path.exists, places), config.parent / named)


def read_rl_gym(path: Path, ignored: list[str]) -> Draft:
    settings = _settings(path)
    with blaming(path):
        if settings.get("arm_waist_joint2motor_idx") or settings.get("msg_type") == "hg":
            raise other_kind("it is for a humanoid, with arms and a waist.")
        refuse_other_body(settings.get("num_actions"))
    config = validate_known(_Config, without(settings, _UNUSED + ignored), path)
    motors, substeps = config.leg_joint2motor_idx, config.control_decimation
    draft = Draft([path])
    draft.fields = {
        "period": config.control_dt
        or (substeps and substeps * (config.simulation_dt or 0))
        or None,
        "joints": [JOINT_NAMES[motor] for motor in motors] if motors else config.model_joint_names,
        "default_pose": config.default_angles,
        "kp": config.kps,
        "kd": config.kds,
        "action_scale": config.action_scale,
        "commands": config.max_cmd and dict(zip(("vx", "vy", "wz"), config.max_cmd, strict=True)),
    }
    draft.labels = {
        "period": "control_dt",
        "joints": "leg_joint2motor_idx",
        "default_pose": "default_angles",
        "kp": "kps",
        "kd": "kds",
        "commands": "max_cmd",
    }
    if config.mujoco_joint_names != config.model_joint_names:
        unknown = "its list may follow mujoco_joint_names or model_joint_names, which differ"
        draft.doubts |= dict.fromkeys(("default_pose", "kp", "kd"), unknown)
    draft.term_fields = {term: {"scale": getattr(config, key)} for term, key in _SCALES.items()}
    draft.term_fields["base_lin_vel"]["params"] = {"at": "com"}
    return draft
