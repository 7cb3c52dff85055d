"""mjlab's ONNX metadata, completed from the run's `env.yaml` where there is one."""

from pathlib import Path
from typing import Any

import numpy as np

from surefoot.files import read_yaml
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
from surefoot.policy_export.importers.isaac_lab import actuator_gains
from surefoot.policy_export.importers.scans import read_mjlab_scanner
from surefoot.policy_export.joint_names import joint_order
from surefoot.policy_export.senses import HEIGHT_SCAN
from surefoot.policy_export.terms import is_user_term

# The metadata holds each term's key, not its function. These are the keys of mjlab's own tasks.
_TERMS: dict[str, dict[str, Any]] = {
    "base_lin_vel": {"term": "base_lin_vel", "params": {"at": "imu"}},
    "joint_pos": {"term": "joint_pos_rel"},
    "phase": {"term": "gait_phase", "params": {"period": None, "stand_below": 0.1}},
}
_KEYS = {
    "default_pose": "default_joint_pos",
    "kp": "joint_stiffness",
    "kd": "joint_damping",
    "action_scale": "action_scale",
}


def is_mjlab(metadata: dict[str, str]) -> bool:
    return "joint_names" in metadata and "observation_names" in metadata


def _numbers(text: str, separator: str) -> float | list[float]:
    values = [float(each) for each in text.split(separator)]
    return values[0] if len(values) == 1 else values


def read_metadata(model: Path, metadata: dict[str, str], env: Path | None) -> Draft:
    draft = Draft([model], dict(MANAGER_HISTORY), labels=dict(_KEYS))
    with reading(model, "joint_names"):
        draft.fields["joints"] = joint_order(metadata["joint_names"].split(","))
    for field, key in _KEYS.items():
        with reading(model, key):
            draft.fields[field] = _numbers(metadata[key], ",") if key in metadata else None
    if np.any(np.equal(draft.fields["kp"], 1)) and np.any(np.equal(draft.fields["kd"], 0)):
        _read_explicit_gains(draft, env)
    names = metadata["observation_names"].split(",")
    entries: list[dict[str, Any]] = [{} for _ in names]
    for option in "scale", "clip", "history_length":
        if text := metadata.get(f"observation_terms_{option}"):
            with reading(model, f"observation_terms_{option}"):
                for entry, part in zip(entries, text.split(","), strict=True):
                    entry[option] = _numbers(part, ";")
    if env is not None:
        entries = _read_env(draft, env, names)
    elif "observation_terms_scale" not in metadata:
        draft.notes.append("The metadata has no observation scales. They are taken as 1.")
    for name, entry in zip(names, entries, strict=True):
        with reading(env or model, f"observation {name}"):
            fields = scaling(entry) | _TERMS.get(name, {"term": term_name(name)})
            if name == "phase":
                fields["params"] = fields["params"] | {
                    "period": entry.get("params", {}).get("period")
                }
            elif name == HEIGHT_SCAN and env and not is_user_term(name):
                fields |= _scan_fields(entry["params"], entry["sensor"])
        draft.terms.append(DraftTerm(name, fields))
    return draft


def _read_explicit_gains(draft: Draft, env: Path | None) -> None:
    """Under an explicit PD actuator, the metadata has the simulator's motor: kp 1 and kd 0."""
    for field, key in ("kp", "stiffness"), ("kd", "damping"):
        draft.fields[field] = None
        if env is not None:
            with reading(env, "scene.entities.robot.articulation.actuators"):
                listed = read_yaml(env)["scene"]["entities"]["robot"]["articulation"]["actuators"]
                actuators = [each.get("base_cfg", each) for each in listed]  # a delay wraps one
                draft.fields[field] = actuator_gains(actuators, key)
        if draft.fields[field] is None:
            draft.doubts[field] = f"the metadata has a bare motor's. Give the actuators' {key}"


def _read_env(draft: Draft, path: Path, names: list[str]) -> list[dict[str, Any]]:
    env = read_yaml(path)
    draft.sources.append(path)
    with reading(path, "sim.mujoco.timestep and decimation"):
        draft.fields["period"] = env["sim"]["mujoco"]["timestep"] * env["decimation"]
    with reading(path, "commands"):
        draft.fields["commands"] = command_ranges(env.get("commands"))
    with reading(path, "actions"):
        for action in filter(None, (env.get("actions") or {}).values()):
            if action.get("clip"):
                draft.fields["target_clip"] = all_joints(action["clip"], UNBOUNDED)
            if not action.get("use_default_offset", True):
                draft.fields["action_offset"] = all_joints(action.get("offset", 0.0), 0.0)
    with reading(path, "observations"):
        group = env["observations"].get("actor") or env["observations"]["policy"]
        length = group.get("history_length")
        shared = {} if length is None else {"history_length": length}
        entries = [group.get("terms", group)[name] | shared for name in names]
        flat: Any = group if shared else next((e for e in entries if e.get("history_length")), {})
        if not flat.get("flatten_history_dim", True):
            draft.fields["history_layout"] = "frame_major"
    if HEIGHT_SCAN in names and not is_user_term(HEIGHT_SCAN):
        with reading(path, "scene.sensors"):
            scan = entries[names.index(HEIGHT_SCAN)]
            sensors = {each["name"]: each for each in env["scene"]["sensors"]}
            scan["sensor"] = sensors[scan["params"]["sensor_name"]]
            read_mjlab_scanner(draft, scan["sensor"])
    return entries


def _scan_fields(params: dict[str, Any], sensor: dict[str, Any]) -> dict[str, Any]:
    """mjlab takes `offset` from a ray that hits, and not from the value of one that misses."""
    offset, reach = params.get("offset", 0.0), sensor.get("max_distance", 10.0)
    miss = reach if params.get("miss_value") is None else params["miss_value"]
    return {"offset": offset, "params": {"max_distance": reach, "miss": miss + offset}}
