"""Isaac Lab's `env.yaml`, `agent.yaml` and IO descriptors."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from surefoot.errors import InputError
from surefoot.files import read_yaml
from surefoot.go2.joints import JOINT_NAMES
from surefoot.policy_export.importers.draft import (
    MANAGER_HISTORY,
    UNBOUNDED,
    Draft,
    DraftTerm,
    all_joints,
    command_ranges,
    reading,
    scaling,
    term_name,
)
from surefoot.policy_export.importers.scans import read_isaac_scanner
from surefoot.policy_export.inference import blaming
from surefoot.policy_export.joint_names import joint_order, matching
from surefoot.policy_export.other_kinds import refuse_other_actions
from surefoot.policy_export.senses import HEIGHT_SCAN
from surefoot.policy_export.terms import is_user_term

# A function of the same name from any other package may compute something else.
_KNOWN_PACKAGES = ("isaaclab", "isaaclab_tasks", "omni", "unitree_rl_lab")
_RENAMED = {
    "root_quat_w": "base_quat",
    "joint_pos_limit_normalized": "joint_pos_normalized",
    "root_lin_vel_w": "world_lin_vel",
    "root_ang_vel_w": "world_ang_vel",
}
_SCAN_OFFSET = 0.5  # m, the default of its `offset`
_NO_JOINT_ORDER = "env.yaml never holds it, and it depends on the physics backend"
_NO_TERMS = (
    "a direct environment has no term list; copy it from _get_observations in the environment's "
    "code, and the action's scale from _pre_physics_step"
)


def read_env(path: Path, agent: Path | None, simulator_order: Sequence[str] | None) -> Draft:
    """`simulator_order` is that of the articulation's joints, if anything else tells it."""
    env, draft = read_yaml(path), Draft([path], dict(MANAGER_HISTORY))
    draft.labels = {"kp": "actuators.stiffness", "kd": "actuators.damping"}
    with reading(path, "actions"), blaming(path):
        for action in filter(None, (env.get("actions") or {}).values()):
            refuse_other_actions(action["class_type"].split(":")[-1])
    with reading(path, "sim.dt and decimation"):
        draft.fields["period"] = env["sim"]["dt"] * env["decimation"]
    with reading(path, "scene.robot"):
        robot = env["scene"].get("robot") or env["robot"]
        draft.fields["default_pose"] = pose = all_joints(robot["init_state"]["joint_pos"], 0.0)
        for field, key in ("kp", "stiffness"), ("kd", "damping"):
            draft.fields[field] = actuator_gains(robot["actuators"].values(), key)
        if simulator_order is None and isinstance(robot.get("joint_ordering"), list):
            simulator_order = joint_order(robot["joint_ordering"])
    with reading(path, "commands"):
        draft.fields["commands"] = command_ranges(env.get("commands"))
    if not isinstance(env.get("observations"), dict):
        draft.fields = {k: v for k, v in draft.fields.items() if k not in MANAGER_HISTORY}
        draft.fields["joints"] = simulator_order
        draft.doubts["observations"] = _NO_TERMS
    else:
        groups = ["policy"]
        if agent is not None:
            with reading(agent, "obs_groups"):
                settings = read_yaml(agent)
                sets = settings.get("obs_groups") or {}
                groups = sets.get("actor") or sets.get("student") or sets.get("policy") or groups
        with reading(path, "actions"):
            draft.fields |= _actions(env["actions"], pose, simulator_order)
        for name in groups:
            with reading(path, f"observations.{name}"):
                _read_group(draft, env["observations"][name], env["scene"], robot, simulator_order)
        if len(groups) > 1 and draft.fields["history_layout"] == "frame_major":
            draft.doubts["observations"] = "frame-major history over several groups is not read"
    if draft.fields["joints"] is None:
        draft.doubts["joints"] = _NO_JOINT_ORDER
    return draft


def actuator_gains(actuators: Collection[dict[str, Any]], key: str) -> dict[str, float] | None:
    """Of Isaac Lab's or mjlab's. None if any is left to the robot's file or to a network."""
    gains = dict.fromkeys(JOINT_NAMES)
    for actuator in actuators:
        values = all_joints(actuator.get(key), None)
        patterns = actuator.get("target_names_expr") or actuator["joint_names_expr"]
        gains |= {name: values[name] for name in _selected(patterns)}
    return None if None in gains.values() else gains  # type: ignore[return-value]


def _selected(patterns: str | list[str], order: Sequence[str] = JOINT_NAMES) -> list[str]:
    listed = [patterns] if isinstance(patterns, str) else patterns
    return [name for pattern in listed for name in matching(pattern, order)]


def _resolve(config: dict[str, Any], order: Sequence[str] | None) -> list[str] | None:
    """The joints that a term selects, in order; None if that hangs on the simulator's order."""
    patterns, ids = config.get("joint_names"), config.get("joint_ids")
    if not patterns:
        listed = isinstance(ids, list) and all(isinstance(index, int) for index in ids)
        return order and [order[index] for index in (ids if ids and listed else range(12))]  # type: ignore[return-value]
    names = _selected(patterns, order or JOINT_NAMES)
    if config.get("preserve_order"):
        return names if order or len(names) == len(patterns) else None
    return [name for name in order if name in names] if order else None


def _actions(
    actions: dict[str, Any], pose: dict[str, float], order: Sequence[str] | None
) -> dict[str, Any]:
    resolved, scale, offset, clip = [], {}, {}, {}
    for name, action in actions.items():
        if action is None:
            continue
        if (kind := action["class_type"].split(":")[-1]) != "JointPositionAction":
            raise ValueError(f"{name} is a {kind}. Only JointPositionAction can be run")
        resolved.append(_resolve(action, order))
        scales = all_joints(action["scale"], 1.0)
        offsets = pose if action["use_default_offset"] else all_joints(action["offset"], 0.0)
        clips = all_joints(action.get("clip"), UNBOUNDED)
        for joint in _selected(action["joint_names"]):
            scale[joint], offset[joint], clip[joint] = scales[joint], offsets[joint], clips[joint]
    return {
        "joints": None if None in resolved else [j for each in resolved for j in each or ()],
        "action_scale": scale,
        "action_offset": offset,
        "target_clip": None if all(each == UNBOUNDED for each in clip.values()) else clip,
    }


def _read_group(
    draft: Draft,
    group: dict[str, Any],
    scene: dict[str, Any],
    robot: dict[str, Any],
    order: Sequence[str] | None,
) -> None:
    shared = {}
    if group.get("history_length") is not None:  # overrides the terms' own
        shared = {key: group[key] for key in ("history_length", "flatten_history_dim")}
    if group.get("history_length") and group.get("history_order") == "time":
        draft.fields["history_layout"] = "frame_major"
    for name, entry in group.items():
        if not isinstance(entry, dict):
            continue
        entry = entry | shared
        if entry.get("history_length") and not entry.get("flatten_history_dim", True):
            draft.fields["history_layout"] = "frame_major"
        params = dict(entry.get("params") or {})
        asset = params.pop("asset_cfg", None) or {}
        term = _term(name, entry["func"], params, entry, robot)
        if term.fields["term"].startswith("joint_"):
            term.fields["select"] = _resolve(asset, order)
            if term.fields["select"] is None:
                draft.doubts["joints"] = _NO_JOINT_ORDER
        if term.fields["term"] == HEIGHT_SCAN and not is_user_term(HEIGHT_SCAN):
            read_isaac_scanner(draft, scene.get((params.get("sensor_cfg") or {}).get("name", "")))
        if entry.get("modifiers"):
            term.doubt = "passes through modifiers, which are Python code"
        draft.terms.append(term)


def _term(
    name: str, function: str, params: dict[str, Any], entry: dict[str, Any], robot: dict[str, Any]
) -> DraftTerm:
    short = function.replace(":", ".").rpartition(".")[2]
    term = DraftTerm(name, scaling(entry) | {"term": _RENAMED.get(short, term_name(short))})
    params = {k: v for k, v in params.items() if k != "command_name" and v is not None}
    match term.fields["term"]:
        case known if is_user_term(known):
            pass
        case _ if function.split(".")[0] not in _KNOWN_PACKAGES:
            term.doubt = f"is computed by {function}, which is not Isaac Lab's own"
        case "base_lin_vel" | "world_lin_vel":
            params = {"at": "com"}
        case "height_scan":
            term.fields["offset"], params = params.get("offset", _SCAN_OFFSET), {}
        case "joint_pos_normalized":
            params = {"soft_limit": robot.get("soft_joint_pos_limit_factor")}
        case "base_quat":
            # Isaac Lab went from wxyz to xyzw; the start's rotation, near identity, shows which.
            params = {"positive_w": bool(params.get("make_quat_unique"))}
            rotation = robot.get("init_state", {}).get("rot", [0.0])
            if max(rotation[0], rotation[-1]) < 0.99:
                term.doubt = "may be wxyz or xyzw; give base_quat with `select: [w, x, y, z]`"
            term.fields["select"] = list("wxyz" if rotation[0] > rotation[-1] else "xyzw")
        case "last_action" if params:
            term.doubt = f"is only a part of the action ({params})"
        case known if known.startswith("imu_"):
            term.doubt = "comes from an IMU whose mounting is the task's own"
    term.fields["params"] = params
    return term


def read_simulator_order(descriptors: Path) -> tuple[str, ...]:
    with reading(descriptors, "articulations.robot.joint_names"):
        return joint_order(read_yaml(descriptors)["articulations"]["robot"]["joint_names"])


def read_descriptors(path: Path) -> Draft:
    """For IO descriptors without an env.yaml. They never hold command ranges."""
    data, order = read_yaml(path), read_simulator_order(path)
    draft = Draft([path], dict(MANAGER_HISTORY))
    with reading(path, "articulations.robot"):
        robot = data["articulations"]["robot"]
        draft.fields["period"] = data["scene"]["dt"]
        for field, key in ("default_pose", "pos"), ("kp", "stiffness"), ("kd", "damping"):
            values = robot[f"default_joint_{key}"]
            if any(values):
                draft.fields[field] = dict(zip(order, values, strict=True))
            else:  # the simulator's gains, which are zero under an explicit actuator model
                draft.doubts[field] = f"default_joint_{key} is all zero; env.yaml has the real one"
    with reading(path, "actions"):
        kinds = [action["full_path"].rpartition(".")[2] for action in data["actions"]]
        with blaming(path):
            refuse_other_actions(", ".join(kinds))
        if kinds != ["JointPositionAction"]:
            raise InputError(f"{path}: actions: has {kinds}. Only JointPositionAction can be run.")
        action = data["actions"][0]
        draft.fields |= {
            "joints": action["joint_names"],
            "action_scale": action["scale"],
            "action_offset": action["offset"],
            "target_clip": action["clip"],
        }
    with reading(path, "observations.policy"):
        for entry in data["observations"]["policy"]:
            term = _term(entry["name"], entry["full_path"], {}, entry["overloads"], {})
            term.fields.setdefault("select", entry.get("joint_names"))
            if (
                entry["overloads"]["history_length"]
                and not entry["overloads"]["flatten_history_dim"]
            ):
                draft.fields["history_layout"] = "frame_major"
            if entry.get("extras", {}).get("modifiers"):
                term.doubt = "passes through modifiers, which are Python code"
            draft.terms.append(term)
    return draft
