"""Small models and trainers' files, made here, and the ticks to feed them."""

import json
import shutil

import numpy as np
import onnx
import yaml
from onnx import TensorProto, helper, numpy_helper

from surefoot.go2.joints import STANDING_POSE
from surefoot.policy_export.description import PolicyDescription
from surefoot.policy_export.joint_names import JOINT_ORDERS
from surefoot.policy_export.senses import random_senses, standing_senses

URDF, BREADTH_FIRST = JOINT_ORDERS["urdf"], JOINT_ORDERS["breadth_first"]
# Written out, so that the tests do not lean on the code that maps by name.
URDF_MOTORS = [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8]
BREADTH_FIRST_MOTORS = [3, 0, 9, 6, 4, 1, 10, 7, 5, 2, 11, 8]
BLIND = [
    "base_ang_vel",
    "projected_gravity",
    "command",
    "joint_pos_rel",
    "joint_vel",
    "last_action",
]
FIELDS = {
    "period": 0.02,
    "joints": "urdf",
    "default_pose": {"hip": 0.0, "thigh": 0.8, "calf": -1.5},
    "kp": 25,
    "kd": 0.5,
    "commands": {"vx": [-1, 1], "vy": [-0.5, 0.5], "wz": [-1, 1]},
    "action_scale": 0.25,
    "observations": BLIND,
}


def describe(**changes):
    return PolicyDescription(**FIELDS | changes)


def weights(size, outputs=12):
    return np.random.default_rng(size).normal(0, 0.3 / np.sqrt(size), (size, outputs)).astype("f4")


def linear_model(inputs=45, outputs=None, metadata=None, normaliser=None):
    """Each output is `concatenated inputs @ weights(...)`. Sizes are given by name."""
    inputs = {"obs": inputs} if isinstance(inputs, int) else inputs
    outputs, size = outputs or {"actions": 12}, sum(inputs.values())
    constants = {f"{name}_weights": weights(size, count) for name, count in outputs.items()}
    if normaliser:
        constants |= {"mean": normaliser[0].astype("f4"), "deviation": normaliser[1].astype("f4")}
        nodes = [
            helper.make_node("Sub", ["obs", "mean"], ["centred"]),
            helper.make_node("Div", ["centred", "deviation"], ["x"]),
        ]
    else:
        nodes = [helper.make_node("Concat", list(inputs), ["x"], axis=1)]
    nodes += [helper.make_node("MatMul", ["x", f"{name}_weights"], [name]) for name in outputs]
    ports = [
        [helper.make_tensor_value_info(k, TensorProto.FLOAT, ["n", v]) for k, v in sizes.items()]
        for sizes in (inputs, outputs)
    ]
    tensors = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "linear", *ports, tensors)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, metadata or {})
    return model.SerializeToString()


def write(folder, files):
    """Bytes and text as they are; anything else as YAML."""
    for name, content in files.items():
        if not isinstance(content, bytes | str):
            content = yaml.safe_dump(json.loads(json.dumps(content)), sort_keys=False)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def deploy_yaml(**changes):
    pose = [0.1, -0.1, 0.1, -0.1, 0.8, 0.8, 1.0, 1.0, -1.5, -1.5, -1.5, -1.5]
    names = [*BLIND[:2], "velocity_commands", "joint_pos_rel", "joint_vel_rel", "last_action"]
    ranges = {"lin_vel_x": [-1, 2], "lin_vel_y": [-0.4, 0.4], "ang_vel_z": [-1, 1], "heading": None}
    return {
        "joint_ids_map": BREADTH_FIRST_MOTORS,
        "step_dt": 0.02,
        "stiffness": [20, 25, 40] * 4,
        "damping": [1, 1, 2] * 4,
        "default_joint_pos": pose,
        "commands": {"base_velocity": {"ranges": ranges}},
        "actions": {"JointPositionAction": {"scale": [0.25] * 12, "offset": pose, "clip": None}},
        "observations": {name: {"params": {}, "scale": None, "clip": None} for name in names},
    } | changes


def deploy_folder(folder, model=None, **changes):
    model = model or linear_model()
    return write(
        folder, {"exported/policy.onnx": model, "params/deploy.yaml": deploy_yaml(**changes)}
    )


def copy_of(source, target):
    """A writable copy of an outside policy, in a test's own folder."""
    files = (each for each in source.rglob("*") if each.is_file())
    for each in files:
        (target / each.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(each, target / each.relative_to(source))
    return target


def with_metadata(data, **entries):
    model = onnx.load_from_string(data)
    helper.set_model_props(model, {p.key: p.value for p in model.metadata_props} | entries)
    return model.SerializeToString()


def ticks(count, seed=1):
    random = np.random.default_rng(seed)
    return [random_senses(STANDING_POSE, random) for _ in range(count)]


def targets(policy, count=20):
    policy.reset()
    return np.array([policy.step(senses).targets for senses in ticks(count)])


def golden_error(policy, folder):
    """The largest miss, rad, against the targets that another runner recorded."""
    policy.reset()
    errors = []
    for line in (folder / "expected.jsonl").read_text().splitlines():
        row = {key: np.array(value) for key, value in json.loads(line).items()}
        given = {key: row[key] for key in ("gyro", "dq", "command")}
        senses = standing_senses(row["q"])._replace(quaternion=row["quaternion_wxyz"], **given)
        errors.append(np.abs(policy.step(senses).targets - row["targets"]).max())
    return max(errors)
