"""Policies as their trainers left them, against targets recorded by a separate runner."""

import numpy as np
import pytest

from surefoot.errors import InputError
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.plausibility import policy_warnings
from surefoot.policy_export.policy import save_policy
from tests.policy_export.samples import BREADTH_FIRST, URDF, copy_of, golden_error, targets, write

WITH_EXPECTED = [
    "rl_lab_isaac_order",
    "history_two_outputs",
    "mjlab_gait_phase",
    "rl_sar_himloco/himloco",
]
LEAPP = "leapp/Isaac-Velocity-Flat-UnitreeGo2"


@pytest.fixture
def policies(shared):
    return shared / "policies"


@pytest.fixture
def isaac(policies, tmp_path):
    return copy_of(policies / "isaaclab3_untrained", tmp_path / "my run")


@pytest.mark.parametrize("name", WITH_EXPECTED)
def test_recorded_targets_come_from_the_folder_and_from_its_export(policies, tmp_path, name):
    policy = load_policy(policies / name)
    save_policy(policy, tmp_path / "one.onnx")
    assert golden_error(policy, policies / name) < 2e-5
    assert golden_error(load_policy(tmp_path / "one.onnx"), policies / name) < 2e-5
    assert policy_warnings(policy) == []


@pytest.mark.parametrize(
    ("folder", "part"),
    [
        ("rl_lab_isaac_order", "exported"),
        ("rl_lab_isaac_order", "exported/policy.onnx"),
        ("rl_lab_isaac_order", "params"),
        ("rl_lab_isaac_order", "params/deploy.yaml"),
        ("rl_sar_himloco/himloco", ".."),
        ("rl_sar_himloco/himloco", "config.yaml"),
        ("rl_sar_himloco/himloco", "himloco.onnx"),
    ],
)
def test_any_part_of_a_folder_may_be_named(policies, folder, part):
    assert golden_error(load_policy(policies / folder / part), policies / folder) < 2e-5


def test_env_yaml_and_leapp_give_the_same_targets_and_gains(isaac):
    plain, leapp = load_policy(isaac), load_policy(isaac / f"{LEAPP}.yaml")
    assert (plain.observation_size, leapp.observation_size) == (48, 37)
    assert targets(plain, 100).std(axis=0).min() > 1e-3
    np.testing.assert_allclose(targets(leapp, 100), targets(plain, 100), atol=1e-6)
    for policy in plain, leapp:  # LEAPP's own gain outputs, and the descriptors', are all zero
        assert (set(policy.kp), set(policy.kd), policy.needs_estimate) == ({25}, {0.5}, True)
        assert policy_warnings(policy) == []


@pytest.mark.parametrize("part", ["", "leapp"])
def test_an_isaac_lab_export_needs_no_other_file(isaac, tmp_path, part):
    policy = load_policy(isaac / part)
    save_policy(policy, tmp_path / "one.onnx")
    (isaac / "exported/policy.onnx.data").unlink()
    np.testing.assert_array_equal(targets(load_policy(tmp_path / "one.onnx")), targets(policy))
    with pytest.raises(InputError, match=r"policy\.onnx\.data.*Copy that file"):
        load_policy(isaac)


def test_joint_order_comes_from_descriptors_or_leapp_or_the_user(isaac):
    (isaac / "io_descriptors/IO_descriptors.yaml").unlink()
    assert load_policy(isaac).description.joints == URDF
    (isaac / f"{LEAPP}.yaml").unlink()
    with pytest.raises(InputError, match=r"(?s)physics backend.*surefoot\.yaml.*joints: <"):
        load_policy(isaac)
    policy = load_policy(write(isaac, {"surefoot.yaml": "joints: breadth_first"}))
    assert policy.description.joints == BREADTH_FIRST
    assert policy.description.default_pose[:6] == (0.1, -0.1, 0.1, -0.1, 0.8, 0.8)


@pytest.mark.parametrize(("part", "extra"), [("", ""), ("leapp", "default_pose: {}")])
def test_zero_gains_are_asked_for_when_env_yaml_is_gone(isaac, part, extra):
    expected = targets(load_policy(isaac))
    (isaac / "params/env.yaml").unlink()
    with pytest.raises(InputError, match=r"(?s)kp: [^\n]*zero.*kp: <"):
        load_policy(isaac / part)
    pose = extra.format("{hip: 0, thigh: 0.8, calf: -1.5}")
    write(isaac, {"surefoot.yaml": f"kp: 25\nkd: 0.5\n{pose}"})
    np.testing.assert_allclose(targets(load_policy(isaac / part)), expected, atol=1e-6)


def test_a_leapp_model_from_another_export_is_refused(isaac):
    config = isaac / f"{LEAPP}.yaml"
    config.write_text(config.read_text().replace("sha256sum: 6", "sha256sum: a"))
    with pytest.raises(InputError, match="sha256sum"):
        load_policy(config)


def test_a_direct_environment_is_refused_and_the_step_it_names_works(policies, tmp_path):
    folder = policies / "direct_env_no_terms"
    with pytest.raises(InputError, match=r"(?s)_get_observations.*surefoot\.yaml.*observations:"):
        load_policy(folder)
    terms = "base_lin_vel base_ang_vel projected_gravity command joint_pos_rel joint_vel actions"
    clocks = {"term": "clocks", "params": {"period": 0.7, "offsets": [0, 0.5, 0.5, 0]}}
    answer = {
        "model": str(folder),
        "joints": "breadth_first",
        "action_scale": 0.5,
        "observations": [*terms.split(), clocks],
        "history_length": 5,
    }
    with pytest.raises(InputError, match=r"(?s)history_layout: <.*history_order: <.*_fill: <"):
        load_policy(write(tmp_path, {"mine.yaml": answer}) / "mine.yaml")
    answer |= {"history_layout": "frame_major", "history_order": "oldest_first"}
    write(tmp_path, {"mine.yaml": answer | {"history_fill": "zeros"}})
    policy = load_policy(tmp_path / "mine.yaml")
    assert (policy.observation_size, set(policy.kd), policy.description.period) == (260, {2}, 0.02)


def test_mjlab_metadata_lacks_only_the_period_and_the_clock(policies, tmp_path):
    folder = copy_of(policies / "mjlab_gait_phase", tmp_path)
    (folder / "params/deploy.yaml").unlink()
    with pytest.raises(InputError, match=r"(?s)period: <.*phase: {params: {period: <value>}}"):
        load_policy(folder)
    write(folder, {"surefoot.yaml": "period: 0.02\nterms:\n  phase: {params: {period: 0.6}}"})
    assert golden_error(load_policy(folder), folder) < 2e-5


def test_a_playground_policy_with_two_joint_orders_takes_six_lines(policies, tmp_path):
    lines = """preset: playground
joints: sdk
observation_joints: urdf
default_pose: {.*L_hip_joint: 0.1, .*R_hip_joint: -0.1, thigh: 0.9, calf: -1.8}
action_offset: {.*L_hip_joint: -0.1, .*R_hip_joint: 0.1, thigh: 0.9, calf: -1.8}
kd: 1"""
    folder = write(copy_of(policies / "playground_two_orders", tmp_path), {"surefoot.yaml": lines})
    short, long = load_policy(folder), load_policy(policies / "playground_two_orders")
    np.testing.assert_array_equal(targets(short), targets(long))
    assert (short.kp[0], short.kd[0], short.description.commands) == (
        35,
        1,
        long.description.commands,
    )


def test_isaac_labs_stock_rough_task_imports_from_its_folder(policies):
    policy = load_policy(policies / "isaaclab_rough_scan")
    points = policy.description.scan.points()
    np.testing.assert_allclose(
        points[[0, 1, 17, -1]], [[-0.8, -0.5], [-0.7, -0.5], [-0.8, -0.4], [0.8, 0.5]]
    )
    assert (policy.observation_size, policy_warnings(policy)) == (235, [])
