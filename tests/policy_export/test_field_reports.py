"""Ways in which people have broken, or failed to walk, a Go2 through a misread policy."""

import numpy as np
import pytest
from typer.testing import CliRunner

from surefoot.cli.policy import app
from surefoot.errors import InputError
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.plausibility import policy_warnings
from surefoot.policy_export.policy import DESCRIPTION_KEY, Policy
from tests.policy_export.samples import (
    BLIND,
    FIELDS,
    URDF,
    URDF_MOTORS,
    copy_of,
    deploy_folder,
    deploy_yaml,
    describe,
    golden_error,
    linear_model,
    ticks,
    with_metadata,
    write,
)


def shown(path):
    result = CliRunner().invoke(app, ["show", str(path)], catch_exceptions=False)
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def mjlab_run(folder, **changes):
    metadata = {
        "joint_names": ",".join(URDF),
        "joint_stiffness": ",".join(["20", "20", "40"] * 4),
        "joint_damping": ",".join(["1", "1", "2"] * 4),
        "default_joint_pos": ",".join(["0", "0.9", "-1.8"] * 4),
        "observation_names": "base_ang_vel,projected_gravity,joint_pos,joint_vel,actions,command",
        "action_scale": "0.25",
    }
    model = linear_model(metadata=metadata | changes)
    return write(folder, {"policy.onnx": model, "surefoot.yaml": "period: 0.02"})


def test_legs_listed_differently_are_mapped_by_name_and_the_map_is_printed(tmp_path):
    folder = deploy_folder(tmp_path)
    assert "2 RL_hip_joint 9 0.1 20 1 0.25 default" in shown(folder)
    senses = ticks(1)[0]
    assert load_policy(folder).step(senses).observation[21 + 2] == senses.dq[9]


def test_gains_exported_in_actuator_order_are_flagged_as_asymmetric(tmp_path):
    mjlab_run(tmp_path, joint_stiffness=",".join(["20"] * 8 + ["40"] * 4))
    assert any(line.startswith("Warning: kp is not symmetric") for line in shown(tmp_path))


def test_an_action_scale_applied_to_sensors_is_shown_and_flagged(tmp_path):
    terms = [{"term": name, "scale": 0.25} for name in BLIND]
    fields = FIELDS | {"observations": terms}
    lines = shown(write(tmp_path, {"policy.onnx": linear_model(), "surefoot.yaml": fields}))
    assert "9-20 joint_pos_rel measured 0.25 0" in lines
    assert "Warning: joint_pos_rel is scaled by 0.25; 1 to 5 is usual." in lines


def test_history_layout_is_never_assumed(tmp_path):
    fields = FIELDS | {"history_length": 3}
    write(tmp_path, {"policy.onnx": linear_model(135), "surefoot.yaml": fields})
    with pytest.raises(InputError, match="history_layout: <term_major or frame_major>"):
        load_policy(tmp_path)


def test_time_running_backwards_has_the_right_width_but_fails_the_stored_samples(shared):
    folder = shared / "policies/history_two_outputs"
    policy = load_policy(folder)
    backwards = policy.description.changed(history_order="newest_first")
    assert golden_error(policy.described_as(backwards), folder) > 0.01
    edited = with_metadata(policy.to_bytes(), **{DESCRIPTION_KEY: backwards.model_dump_json()})
    with pytest.raises(InputError, match="targets are off"):
        Policy.from_bytes(edited)


def test_placeholder_gains_in_metadata_are_refused_until_the_real_ones_are_given(tmp_path):
    mjlab_run(tmp_path, joint_stiffness=",".join(["1.0"] * 12), joint_damping=",".join(["0"] * 12))
    with pytest.raises(InputError, match=r"(?s)joint_stiffness.*joint_damping.*surefoot\.yaml"):
        load_policy(tmp_path)
    write(tmp_path, {"surefoot.yaml": "period: 0.02\nkp: 30\nkd: 1"})
    assert set(load_policy(tmp_path).kp) == {30}


def test_a_neighbours_config_is_caught_by_the_models_metadata(shared, tmp_path):
    folder = copy_of(shared / "policies/mjlab_gait_phase", tmp_path)
    config = folder / "params/deploy.yaml"
    config.write_text(config.read_text().replace("0.25", "0.5"))
    with pytest.raises(InputError, match=r"action_scale: disagrees .* which has 0\.25"):
        load_policy(folder)
    write(folder, {"surefoot.yaml": "action_scale: 0.25"})
    assert golden_error(load_policy(folder), folder) < 2e-5


def test_a_neighbours_term_order_is_caught_by_the_models_metadata(tmp_path):
    pose = [0, 0.9, -1.8] * 4
    action = {"JointPositionAction": {"scale": 0.25, "offset": pose}}
    config = deploy_yaml(joint_ids_map=URDF_MOTORS, default_joint_pos=pose, actions=action)
    with pytest.raises(InputError, match=r"observations: .* has the order .*last_action, command"):
        load_policy(write(mjlab_run(tmp_path), {"deploy.yaml": config}))


def test_a_neighbours_term_order_is_caught_by_the_models_normaliser(shared):
    policy = load_policy(shared / "policies/mjlab_gait_phase")
    gyro, gravity, *rest = policy.description.observations
    swapped = policy.described_as(policy.description.changed(observations=[gravity, gyro, *rest]))
    assert "deviations from its mean in training" in policy_warnings(swapped)[0]


def test_base_velocity_comes_from_the_estimator_and_is_marked_so(tmp_path):
    terms = {"base_lin_vel": {"params": {}}} | deploy_yaml()["observations"]
    policy = load_policy(deploy_folder(tmp_path, linear_model(48), observations=terms))
    senses = ticks(1)[0]
    centre_of_mass = senses.velocity + np.cross(senses.gyro, [0.021112, 0, -0.005366])
    np.testing.assert_allclose(policy.step(senses).observation[:3], centre_of_mass, atol=1e-4)
    assert policy.needs_estimate
    assert not Policy(linear_model(), describe()).needs_estimate
    assert "0-2 base_lin_vel estimated 1 0 at com" in shown(tmp_path)


def test_a_term_that_the_robot_lacks_is_refused_with_every_terms_origin(tmp_path):
    terms = {"base_lin_vel": {}} | deploy_yaml()["observations"] | {"depth_image": {}}
    deploy_folder(tmp_path, linear_model(48 + 187), observations=terms)
    origins = r"(?s)estimated: base_lin_vel\n.*measured: base_ang_vel.*unavailable: depth_image\n"
    with pytest.raises(InputError, match=origins):
        load_policy(tmp_path)
