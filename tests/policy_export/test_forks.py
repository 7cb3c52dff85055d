"""Folders, graphs and settings that differ from the stock trainers'."""

import numpy as np
import onnx
import pytest
from scipy import signal

from surefoot.errors import InputError
from surefoot.policy_export.loading import import_policy, load_policy
from surefoot.policy_export.normaliser import read_normaliser
from surefoot.policy_export.plausibility import policy_warnings
from surefoot.policy_export.policy import Policy, save_policy
from tests.policy_export.samples import (
    BLIND,
    FIELDS,
    URDF_MOTORS,
    deploy_folder,
    describe,
    linear_model,
    targets,
    ticks,
    weights,
    write,
)


def graph(nodes, inputs="float[1,45] obs", **constants):
    """`nodes` make x, in ONNX's own text."""
    header = '<ir_version: 8, opset_import: ["" : 17]>'
    body = f"{{\n{nodes}\nactions = MatMul(x, w)\n}}"
    model = onnx.parser.parse_model(f"{header} g ({inputs}) => (float[1,12] actions) {body}")
    for name, value in (constants | {"w": weights(45)}).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(value), name))
    return model.SerializeToString()


def test_a_folder_of_exports_never_stands_for_a_neighbouring_run(tmp_path):
    files = {"run_a/policy.onnx": linear_model(), "mine.yaml": FIELDS | {"model": "exported"}}
    (write(tmp_path, files) / "exported").mkdir()
    with pytest.raises(InputError, match="exported: holds no model"):
        load_policy(tmp_path / "mine.yaml")
    write(tmp_path, {"exported/policies/policy_1.onnx": linear_model()})
    assert import_policy(tmp_path / "mine.yaml").sources[0].name == "policy_1.onnx"
    with pytest.raises(InputError, match="holds 2 policies"):
        load_policy(tmp_path)


def test_one_yaml_describes_several_models_only_if_it_says_so(tmp_path):
    write(tmp_path, {"a.onnx": linear_model(), "surefoot.yaml": FIELDS})
    save_policy(load_policy(tmp_path), tmp_path / "exported.onnx")
    assert load_policy(tmp_path / "a.onnx")
    with pytest.raises(InputError, match=r"which model it describes, and a\.onnx.*model: b\.onnx"):
        load_policy(write(tmp_path, {"b.onnx": linear_model()}) / "b.onnx")
    assert load_policy(write(tmp_path, {"surefoot.yaml": FIELDS | {"model": "."}}) / "b.onnx")


@pytest.mark.parametrize(
    "nodes",
    [
        "c = Sub(obs, mean)\nx = Mul(c, inverse)",
        "c = Sub(obs, mean)\nk = Reciprocal(deviation)\nx = Mul(k, c)",
        "c = Mul(obs, inverse)\nb = Div(mean, deviation)\nn = Neg(b)\nx = Add(n, c)",
        "f = Flatten(obs)\nc = Sub(f, mean)\nd = Sqrt(variance)\nx = Div(c, d)",
        "s = Mul(obs, deviation)\nm = Mul(mean, deviation)\nc = Sub(s, m)\nx = Div(c, variance)",
        "x = BatchNormalization(obs, deviation, mean, mean, variance)",
    ],
)
def test_a_normaliser_is_found_in_any_form(nodes):
    mean, deviation = np.linspace(-1, 1, 45), np.linspace(0.5, 2, 45)
    given = {"deviation": deviation, "inverse": 1 / deviation, "variance": deviation**2}
    found = read_normaliser(Policy(graph(nodes, mean=mean, **given), describe()))
    np.testing.assert_allclose(found, (mean, deviation), atol=1e-4)


def test_a_scale_alone_is_no_normaliser():
    assert read_normaliser(Policy(graph("x = Mul(obs, k)", k=[2]), describe())) is None


def test_a_boolean_input_is_fed_as_a_flag(tmp_path):
    model = graph("x = Where(first, zero, obs)", "float[1,45] obs, bool[1] first", zero=[0])
    terms = [{"term": name, "input": "obs"} for name in BLIND]
    fields = FIELDS | {"observations": [*terms, {"term": "first_tick", "input": "first"}]}
    policy = load_policy(write(tmp_path, {"policy.onnx": model, "surefoot.yaml": fields}))
    for _ in range(2):
        moved = np.abs(targets(policy, 3) - policy.default_pose).max(axis=1)
        assert (moved > 0).tolist() == [False, True, True]


def test_noise_that_has_no_mean_to_use_is_refused(tmp_path):
    files = {"policy.onnx": graph("x = Bernoulli(obs)"), "surefoot.yaml": FIELDS}
    with pytest.raises(InputError, match=r"policy\.onnx.*Bernoulli.*deterministic"):
        load_policy(write(tmp_path, files))


@pytest.mark.parametrize("observed", [False, True])
def test_an_action_filter_is_scipys(observed):
    b, a = signal.butter(2, 4, fs=50)
    given = {"b": b.tolist(), "a": a.tolist(), "observed": observed}
    policy = Policy.from_bytes(Policy(linear_model(), describe(action_filter=given)).to_bytes())
    outputs = [policy.step(senses) for senses in ticks(30)]
    raw = np.array([output.action for output in outputs])
    filtered = signal.lfilter(b, a, raw, axis=0)
    moved = np.array([output.targets - policy.default_pose for output in outputs])
    np.testing.assert_allclose(moved[:, URDF_MOTORS], 0.25 * filtered, atol=1e-12)
    np.testing.assert_allclose(outputs[9].observation[-12:], (filtered if observed else raw)[8])


def test_a_filter_on_absolute_angles_starts_from_the_default_pose():
    policy = Policy(linear_model(), describe(action_filter=0.01, action_offset=0, action_scale=1))
    np.testing.assert_allclose(targets(policy, 1)[0], policy.default_pose, atol=0.03)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"action_filter": 0}, "never settles"),
        ({"action_filter": {"b": [0.5, 0.2]}}, "scales a steady action by 0.7"),
        ({"commands": {"vx": [0.5, 0.5], "vy": 0, "wz": 0}}, r"Write \[0, 0.5\].*may not stop"),
        ({"observations": ["height_scan"]}, r"(?s)scan: {x: <.*offset: <"),
        ({"observations": [{"term": "outside", "params": {"channel": "goal"}}]}, "declare it"),
        ({"observations": [*BLIND, "base_euler"]}, r"(?s)make 48.*Known layouts"),
    ],
)
def test_a_bad_setting_comes_with_advice(tmp_path, changes, message):
    files = {"policy.onnx": linear_model(), "surefoot.yaml": FIELDS | changes}
    with pytest.raises(InputError, match=message):
        load_policy(write(tmp_path, files))


def test_orders_go_by_name_for_one_term_or_for_all():
    senses, one = ticks(1)[0], [{"term": "joint_vel", "select": "URDF"}]
    for changes in (
        {"observations": one},
        {"observations": ["joint_vel"], "observation_joints": "urdf"},
    ):
        policy = Policy(linear_model(12), describe(joints="sdk", **changes))
        np.testing.assert_array_equal(policy.step(senses).observation, senses.dq[URDF_MOTORS])


def test_legged_gyms_rough_task_scans_along_y_first(tmp_path):
    files = {"policy.onnx": linear_model(235), "surefoot.yaml": "preset: legged_gym_rough"}
    policy = load_policy(write(tmp_path, files))
    np.testing.assert_allclose(policy.description.scan.points()[:2], [[-0.8, -0.5], [-0.8, -0.4]])
    senses = ticks(1)[0]._replace(outside={"height_scan": np.array([0.3, 2.0] + [0.5] * 185)})
    observation = policy.step(senses).observation
    np.testing.assert_allclose(observation[48:51], [-1, 5, 0])
    np.testing.assert_allclose(observation[3:6], senses.gyro / 4)


@pytest.mark.parametrize("broken", ["actions: {torque: {}}\nobservations: {}", "{[", "a: 1\na: 2"])
def test_a_complete_yaml_wins_over_an_unreadable_deploy_yaml_and_says_so(tmp_path, broken):
    write(deploy_folder(tmp_path), {"params/deploy.yaml": broken})
    for partial in "kp: 30", "preset: genesis":
        with pytest.raises(InputError, match=r"deploy\.yaml"):
            load_policy(write(tmp_path, {"surefoot.yaml": partial}))
    [warning] = policy_warnings(load_policy(write(tmp_path, {"surefoot.yaml": FIELDS})))
    assert "Only your YAML is used" in warning and "deploy.yaml" in warning


def test_questions_come_with_the_width_its_layouts_and_the_files_not_read(tmp_path):
    write(tmp_path, {"policy.onnx": linear_model(270), "config.yaml": "rl_kp: 20", "a.json": ""})
    hints = r"(?s)takes 270 values.*6 frames of 45: gyro.*not read.*a\.json.*config\.yaml"
    with pytest.raises(InputError, match=hints):
        load_policy(tmp_path)
