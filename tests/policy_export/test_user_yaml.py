"""The hand-written YAML, and finding the model that a path means."""

import numpy as np
import pytest
import yaml

from surefoot.errors import InputError
from surefoot.go2.rotations import projected_gravity
from surefoot.policy_export import locating
from surefoot.policy_export.inference import MAX_MODEL_BYTES
from surefoot.policy_export.loading import import_policy, load_policy
from surefoot.policy_export.policy import Policy
from tests.policy_export.samples import (
    BLIND,
    FIELDS,
    URDF_MOTORS,
    deploy_folder,
    describe,
    linear_model,
    targets,
    ticks,
    write,
)

CLEAN = """period: 0.02
joints: [FL_hip, FL_thigh, FL_calf, FR_hip, FR_thigh, FR_calf,
         RL_hip, RL_thigh, RL_calf, RR_hip, RR_thigh, RR_calf]
default_pose: {hip: 0, thigh: 0.8, calf: -1.5}
kp: 25
kd: 0.5
action_scale: 0.25
observations:
  - {term: joint_vel, scale: 0.05}
  - {term: gait_phase, params: {period: 0.5}}
  - command
"""
SAVED = {
    "bom": lambda text: "\ufeff" + text,
    "crlf and blank rows": lambda text: text.replace("\n", "\r\n\r\n"),
    "exponents": lambda text: text.replace("0.02", "2e-2").replace("0.25", "25E-2"),
    "upper case": lambda text: text.upper(),
    "quoted numbers": lambda text: text.replace("0.02", "'0.02'"),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", ["surefoot.yaml", "params/deploy.yaml"])
def test_a_yaml_as_people_save_it_gives_the_same_policy(tmp_path, name, saved):
    folder = tmp_path / "my policy [2] é"
    if name == "surefoot.yaml":
        write(folder, {"policy.onnx": linear_model(17), name: CLEAN})
    else:
        deploy_folder(folder)
    expected = load_policy(folder).description
    write(folder, {name: SAVED[saved]((folder / name).read_text())})
    assert load_policy(folder).description == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("kp: 25", "kp: 25;", r"kp\[0\]: should be a valid number \(found '25;'\)"),
        ("kp: 25", "kp: [25; 25; 40]", "kp: has 1 values"),
        ("kd: 0.5", "kd: 0,5", "Write decimals with a point"),
        ("kd: 0.5", "kd: yes", "kd.*number"),
        ("kp: 25", "kp: {hip: 25}", "kp: add a value for FL_thigh_joint"),
        ("kp: 25", "kp: {'.*': 25, calf: 40}", "matched twice"),
        ("kp: 25", "kpp: 25", "kpp: unknown key. Did you mean 'kp'"),
        ("0.8, calf: -1.5", "46, calf: -86", "in radians"),
        ("period: 0.02", "period: 50", "period: should be less than or equal to 0.1"),
        ("RR_calf", "RR_hip", "check RR_hip_joint, RR_calf_joint"),
        ("RR_calf", "RR_knee", "no joint 'RR_knee'"),
        ("  - command", "  - comand", "Did you mean 'command'"),
        (", params: {period: 0.5}", "", r"gait_phase: {params: {period: <value>}}"),
        ("kp: 25", "kp: 25\ncommands: {vx: [1, -1], vy: 1, wz: 1}", "vx.*runs backwards"),
        ("period: 0.5", "period: 500", "period in seconds"),
        ("kp: 25", "kp: 25\nterms: {comand: {scale: 2}}", "no such term"),
        ("kp: 25", "kp: 25\nmodel: gone.onnx", r"model: .*gone\.onnx does not exist"),
    ],
)
def test_a_slip_is_refused_with_its_cause(tmp_path, old, new, message):
    write(tmp_path, {"policy.onnx": linear_model(17), "surefoot.yaml": CLEAN.replace(old, new)})
    with pytest.raises(InputError, match=rf"(?s)surefoot\.yaml.*{message}"):
        load_policy(tmp_path)


def test_the_legged_gym_preset_is_the_stock_48_values(tmp_path):
    write(tmp_path, {"policy.onnx": linear_model(48), "policy.yaml": "preset: legged_gym"})
    policy, s = load_policy(tmp_path), ticks(1)[0]._replace(gyro=np.array([800.0, 0, 0]))
    pose = np.array([0.1, 0.8, -1.5, -0.1, 0.8, -1.5, 0.1, 1.0, -1.5, -0.1, 1.0, -1.5])
    rest = [[100, 0, 0], projected_gravity(s.quaternion), s.command * [2, 2, 0.25]]
    rest += [s.q[URDF_MOTORS] - pose, 0.05 * s.dq[URDF_MOTORS], np.zeros(12)]
    observation = policy.step(s).observation
    np.testing.assert_allclose(observation[3:], np.concatenate(rest))
    assert (observation[0], set(policy.kp), set(policy.kd)) == (2 * s.velocity[0], {20}, {0.5})


def test_terms_listed_under_the_preset_keep_its_scales(tmp_path):
    listed = {"preset": "legged_gym", "kp": 30, "observations": BLIND}
    policy = load_policy(write(tmp_path, {"policy.onnx": linear_model(), "surefoot.yaml": listed}))
    assert [term.scale[0] for term in policy.description.observations] == [0.25, 1, 2, 1, 0.05, 1]
    assert set(policy.kp) == {30}


def test_a_bare_model_is_answered_with_yaml_that_works_once_filled_in(tmp_path):
    write(tmp_path, {"policy.onnx": linear_model()})
    with pytest.raises(InputError) as refusal:
        load_policy(tmp_path)
    lines = [line for line in str(refusal.value).splitlines() if line.startswith("    ")]
    asked = {line.split(":")[0].strip() for line in lines if line[4] != " "}
    write(tmp_path, {"surefoot.yaml": yaml.safe_dump({name: FIELDS[name] for name in asked})})
    expected = targets(Policy(linear_model(), describe()))
    np.testing.assert_array_equal(targets(load_policy(tmp_path)), expected)


def test_a_yaml_changes_an_export_only_when_it_is_named(tmp_path):
    files = {"walk.onnx": Policy(linear_model(), describe()).to_bytes(), "walk.yaml": "kp: 35"}
    write(tmp_path, files)
    assert [load_policy(tmp_path / name).kp[0] for name in files] == [25, 35]
    assert load_policy(write(tmp_path, {"surefoot.yaml": "kp: 35"})).kp[0] == 25
    assert load_policy(write(tmp_path, {"surefoot.yaml": "kp: 35\nmodel: walk.onnx"})).kp[0] == 35


def test_a_yaml_about_one_model_is_not_applied_to_its_neighbour(tmp_path):
    models = {"a.onnx": linear_model(), "b.onnx": linear_model()}
    with pytest.raises(InputError, match="holds 2 policies"):
        load_policy(write(tmp_path, models))
    write(tmp_path, {"surefoot.yaml": FIELDS | {"model": "a.onnx"}})
    assert import_policy(tmp_path).sources[0].name == "a.onnx"
    with pytest.raises(InputError, match="left open"):
        load_policy(tmp_path / "b.onnx")


def test_relative_paths_and_bundled_names(tmp_path, monkeypatch):
    monkeypatch.chdir(deploy_folder(tmp_path / "run") / "exported")
    for path in ".", "..", "policy.onnx", "../params/deploy.yaml":
        assert load_policy(locating.Path(path)).observation_size == 45
    bundled = write(
        tmp_path / "bundled", {"paper.onnx": Policy(linear_model(), describe()).to_bytes()}
    )
    monkeypatch.setattr(locating, "BUNDLED", bundled)
    assert load_policy(locating.Path("paper")).kp[0] == 25
    with pytest.raises(InputError, match=r"papr: no such file.*bundled policy: paper"):
        load_policy(locating.Path("papr"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "holds no model"),
        (b"", "not an ONNX model"),
        (linear_model()[:1000], "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (linear_model(outputs={"actions": 29}), "29 outputs: another robot's"),
        (linear_model().replace(b"MatMul", b"NoSuch"), "not a usable ONNX model"),
        (MAX_MODEL_BYTES + 1, "limit of 256 MiB"),
    ],
    ids=["missing", "empty", "cut", "lfs", "humanoid", "operator", "huge"],
)
def test_a_missing_or_corrupt_model_is_refused(tmp_path, content, message):
    model = deploy_folder(tmp_path) / "exported/policy.onnx"
    model.unlink()
    if isinstance(content, int):
        with model.open("wb") as file:
            file.truncate(content)
    elif content is not None:
        model.write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_policy(tmp_path)


@pytest.mark.parametrize(
    ("sizes", "inputs", "ages"),
    [
        ({"now": 6, "past": 12}, {"now": "frame", "past": "history"}, [0, 1, 0]),
        ({"now": 6, "past": 12}, {"now": "frame", "past": "earlier"}, [0, 2, 1]),
        (18, ["history", "frame"], [1, 0, 0]),
    ],
)
def test_a_frame_beside_its_history_takes_one_line(tmp_path, sizes, inputs, ages):
    fields = FIELDS | {"observations": ["base_ang_vel", "command"], "history_length": 2}
    fields |= {"history_layout": "frame_major", "history_order": "oldest_first"}
    fields |= {"history_fill": "zeros"}
    write(tmp_path, {"policy.onnx": linear_model(sizes), "surefoot.yaml": fields})
    asked = "inputs: {now: frame, past: history}" if isinstance(sizes, dict) else "takes 18"
    with pytest.raises(InputError, match=asked):
        load_policy(tmp_path)
    policy = load_policy(write(tmp_path, {"surefoot.yaml": fields | {"inputs": inputs}}))
    seen = ticks(3)
    observation = [policy.step(senses) for senses in seen][-1].observation
    frames = [[*seen[2 - age].gyro, *seen[2 - age].command] for age in ages]
    np.testing.assert_allclose(observation, np.ravel(frames))


@pytest.mark.parametrize("select", [[2], 2])
def test_numbered_elements_are_selected_by_number(tmp_path, select):
    fields = FIELDS | {"observations": ["command", {"term": "last_action", "select": select}]}
    policy = load_policy(write(tmp_path, {"policy.onnx": linear_model(4), "surefoot.yaml": fields}))
    first, second = map(policy.step, ticks(2))
    assert second.observation[3] == first.action[2]


def test_playgrounds_preset_feeds_the_last_action_or_if_asked_the_one_before(tmp_path):
    fields = {"preset": "playground", "joints": "sdk", "default_pose": FIELDS["default_pose"]}
    as_trained = {"terms": {"last_action": {"ages": [1]}}, "history_fill": "zeros"}
    for changes, fed in ({}, 1), (as_trained, 0):
        write(tmp_path, {"policy.onnx": linear_model(48), "surefoot.yaml": fields | changes})
        outputs = list(map(load_policy(tmp_path).step, ticks(3)))
        np.testing.assert_array_equal(outputs[2].observation[33:45], outputs[fed].action)
