"""Isaac Lab's LEAPP export: a YAML that names the tensors of a model with preprocessing inside."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from surefoot.errors import InputError
from surefoot.files import MAX_TEXT_BYTES, read_bytes, read_yaml
from surefoot.policy_export.importers.draft import Draft, DraftTerm, reading
from surefoot.policy_export.inference import fixed_shape, open_session
from surefoot.policy_export.joint_names import joint_order

# By the name of the articulation's data that an input was traced from.
_TERMS: dict[str, dict[str, Any]] = {
    "root_lin_vel_b": {"term": "base_lin_vel", "params": {"at": "com"}},
    "root_com_lin_vel_b": {"term": "base_lin_vel", "params": {"at": "com"}},
    "root_link_lin_vel_b": {"term": "base_lin_vel"},
    "root_lin_vel_w": {"term": "world_lin_vel", "params": {"at": "com"}},
    "root_ang_vel_b": {"term": "base_ang_vel"},
    "root_ang_vel_w": {"term": "world_ang_vel"},
    "root_quat_w": {"term": "base_quat"},
    "projected_gravity_b": {"term": "projected_gravity"},
    "joint_pos": {"term": "joint_pos"},
    "joint_vel": {"term": "joint_vel"},
    "applied_torque": {"term": "joint_torque"},
}


def _only_model(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    data = read_yaml(path)
    if len(data["models"]) != 1:
        raise ValueError(f"chains {len(data['models'])} models. Export the policy as one")
    return next(iter(data["models"].values())), data["pipeline"]


def model_path(path: Path) -> Path:
    with reading(path, "models"):
        return path.parent / str(_only_model(path)[0]["parameters"]["model_path"])


def read_simulator_order(path: Path) -> tuple[str, ...] | None:
    with reading(path, "models.inputs"):
        for port in _only_model(path)[0]["inputs"]:
            if port.get("kind") == "state/joint/position":
                return joint_order(port["element_names"][0])
    return None


def read_leapp(path: Path, model: bytes, env: Draft) -> Draft:
    """`env` is what the run's env.yaml says, if there is one. LEAPP itself says less."""
    shared = ("period", "default_pose", "kp", "kd", "commands")
    draft = Draft([path, *env.sources], {name: env.fields.get(name) for name in shared})
    with reading(path, "models"):
        entry, pipeline = _only_model(path)
        digest = hashlib.sha256(model_path(path).read_bytes()).hexdigest()
        if entry["parameters"].get("sha256sum", digest) != digest:
            raise ValueError("sha256sum is not that of the model. Copy both from the same export")
    with reading(path, "pipeline"):
        frequency = (pipeline.get("configs") or {}).get("frequency")
        initial = _initial_values(path, pipeline.get("initial_values"))
        states = [
            {"input": _port(to), "output": _port(output), "initial": initial.get(_port(to), 0.0)}
            for output, inputs in (pipeline.get("feedback_flow") or {}).items()
            for to in inputs
        ]
        draft.fields["states"] = states
        if frequency:
            draft.fields["period"] = 1 / frequency
    with reading(path, "models.inputs"):
        fed_back = [state["input"] for state in states]
        draft.terms = [_term(port) for port in entry["inputs"] if port["name"] not in fed_back]
    with reading(path, "models.outputs"):
        outputs = {port.get("kind"): port for port in entry["outputs"]}
        targets = outputs["target/joint/position"]
        joints = targets["element_names"][0]
        draft.fields |= {"joints": joints, "action_output": targets["name"]}
        draft.fields |= {"action_scale": 1.0, "action_offset": 0.0}
        probes = _probe(model)
        for field in "kp", "kd":
            gains = probes[outputs[field]["name"]] if field in outputs else np.zeros((1, 12))
            if np.ptp(gains, axis=0).any():
                raise ValueError(f"{field} varies from tick to tick. Only fixed gains can be run")
            if gains.any():
                names = outputs[field]["element_names"][0]
                draft.fields[field] = dict(zip(names, gains[0].tolist(), strict=True))
            elif draft.fields[field] is None:  # as under any explicit actuator model
                draft.doubts[field] = "the model gives zero; params/env.yaml has the real one"
    return draft


def _port(name: str) -> str:
    return name.rpartition("/")[2]


def _initial_values(path: Path, name: str | None) -> dict[str, list[float]]:
    if not name:
        return {}
    try:
        tensors = safetensors.numpy.load(read_bytes(path.parent / name, MAX_TEXT_BYTES))
    except safetensors.SafetensorError as error:
        raise InputError(f"{path.parent / name}: is damaged ({error}). Export it again.") from None
    return {_port(key): tensor.ravel().tolist() for key, tensor in tensors.items()}


def _term(port: dict[str, Any]) -> DraftTerm:
    name, connection = port["name"], port.get("isaaclab_connection", "")
    if port.get("kind") == "command/body/velocity":
        return DraftTerm(name, {"term": "command", "input": name})
    fields = _TERMS.get(connection.removeprefix("state:robot:"), {"term": name}) | {"input": name}
    if fields["term"] != name or name in _TERMS:
        fields["select"] = [each.removeprefix("q") for each in port["element_names"][0]]
    return DraftTerm(name, fields)


def _probe(model: bytes) -> dict[str, Any]:
    """Each output over a few random inputs, one row for each."""
    session, random = open_session(model), np.random.default_rng(0)
    runs = []
    for _ in range(8):
        feed = {
            port.name: random.normal(0, 0.3, fixed_shape(port)).astype(np.float32)
            for port in session.get_inputs()
        }
        try:
            runs.append(session.run(None, feed))
        except Exception as error:
            raise ValueError(f"the model fails on float32 inputs ({error})") from None
    return {
        port.name: np.array([run[index].ravel() for run in runs], float)
        for index, port in enumerate(session.get_outputs())
    }
