import numpy as np
import pytest

from surefoot.errors import InputError
from surefoot.policy_export.loading import load_policy
from tests.policy_export.samples import (
    BLIND,
    BREADTH_FIRST,
    BREADTH_FIRST_MOTORS,
    URDF,
    URDF_MOTORS,
    deploy_folder,
    deploy_yaml,
    linear_model,
    targets,
    ticks,
    write,
)

TERMS = deploy_yaml()["observations"]
ACTION = deploy_yaml()["actions"]["JointPositionAction"]


def test_gains_are_in_motor_order_and_the_pose_in_the_policys(tmp_path):
    policy = load_policy(deploy_folder(tmp_path))
    assert policy.kp.tolist() == [20, 25, 40] * 4
    assert policy.default_pose[:9].tolist() == [-0.1, 0.8, -1.5, 0.1, 0.8, -1.5, -0.1, 1.0, -1.5]
    assert policy.description.command_high.tolist() == [2, 0.4, 1]


def test_flags_among_the_terms(tmp_path):
    terms = {name: {"scale": 0.5, "clip": [-0.1, 0.1], "history_length": 2} for name in TERMS}
    flags = {"scale_first": True, "use_gym_history": True}
    policy = load_policy(deploy_folder(tmp_path, linear_model(90), observations=flags | terms))
    first, second = ticks(2)
    policy.step(first)
    frames = policy.step(second).observation.reshape(2, 45)
    np.testing.assert_allclose(
        frames[:, :3], (0.5 * np.array([first.gyro, second.gyro])).clip(-0.1, 0.1)
    )


def test_groups_feed_the_inputs_that_they_are_named_after(tmp_path):
    groups = {"Past": {"base_ang_vel": {"params": {}, "history_length": 4}}, "obs": TERMS}
    model = linear_model({"obs": 45, "Past": 12})
    policy, senses = load_policy(deploy_folder(tmp_path, model, observations=groups)), ticks(1)[0]
    policy.step(senses)
    np.testing.assert_allclose(policy.inference.inputs["Past"][0], np.tile(senses.gyro, 4), 1e-6)


def test_joint_ids_reorder_actions_and_terms_separately(tmp_path):
    ids = [BREADTH_FIRST_MOTORS.index(motor) for motor in range(12)]
    action = ACTION | {"joint_ids": ids, "offset": [ACTION["offset"][index] for index in ids]}
    terms = TERMS | {"joint_pos_rel": {"params": {"asset_cfg": {"joint_ids": ids}}}}
    deploy_folder(tmp_path, actions={"JointPositionAction": action}, observations=terms)
    policy, senses = load_policy(tmp_path), ticks(1)[0]
    output = policy.step(senses)
    np.testing.assert_allclose(output.observation[9:21], senses.q - policy.default_pose)
    np.testing.assert_allclose(output.observation[21:33], senses.dq[BREADTH_FIRST_MOTORS])
    np.testing.assert_allclose(output.targets, policy.default_pose + 0.25 * output.action)


def test_joint_names_may_stand_for_the_map_if_the_gains_leave_no_doubt(tmp_path):
    deploy_folder(tmp_path, joint_ids_map=None, joint_names=BREADTH_FIRST, damping=0.5)
    with pytest.raises(InputError, match="order of the gains is unknown"):
        load_policy(tmp_path)
    write(tmp_path, {"surefoot.yaml": "kp: {hip: 20, thigh: 25, calf: 40}"})
    assert load_policy(tmp_path).description.kp == (20,) * 4 + (25,) * 4 + (40,) * 4


def test_a_corrected_order_and_pose_reach_observations_and_actions_alike(tmp_path):
    write(
        deploy_folder(tmp_path),
        {"surefoot.yaml": {"joints": "urdf", "default_pose": [0, 1, -2] * 4}},
    )
    senses = ticks(1)[0]
    output = load_policy(tmp_path).step(senses)
    np.testing.assert_allclose(output.observation[21:33], senses.dq[URDF_MOTORS])
    np.testing.assert_allclose(output.targets[URDF_MOTORS], [0, 1, -2] * 4 + 0.25 * output.action)


def test_which_of_unitrees_two_clocks_is_meant_is_not_guessed(tmp_path):
    terms = TERMS | {"gait_phase": {"params": {"period": 0.6}}}
    deploy_folder(tmp_path, linear_model(47), observations=terms)
    with pytest.raises(InputError, match=r"gait_phase: {params: {stand_below: <value>}}"):
        load_policy(tmp_path)
    write(tmp_path, {"params/env.yaml": "func: isaaclab.envs.mdp.observations:base_ang_vel"})
    still = ticks(1)[0]._replace(command=np.zeros(3))
    assert load_policy(tmp_path).step(still).observation[-1] > 0.9


def test_a_forks_own_keys_and_terms_can_be_explained(tmp_path):
    expected = targets(load_policy(deploy_folder(tmp_path)))
    terms = {name.replace("velocity_commands", "stick"): term for name, term in TERMS.items()}
    deploy_folder(tmp_path, observations=terms, logging=True)
    with pytest.raises(InputError, match=r"(?s)logging: unknown key.*ignore: \[KEY\]"):
        load_policy(tmp_path)
    with pytest.raises(InputError, match="terms:\n      stick: <"):
        load_policy(write(tmp_path, {"surefoot.yaml": "ignore: [logging]"}))
    write(tmp_path, {"surefoot.yaml": "ignore: [logging]\nterms: {stick: command}"})
    np.testing.assert_array_equal(targets(load_policy(tmp_path)), expected)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"joint_ids_map": [0] * 12}, "joint_ids_map: must hold each"),
        ({"joint_ids_map": None}, r"joints \(joint_ids_map\): not stated"),
        ({"joint_ids_map": np.argsort(BREADTH_FIRST_MOTORS).tolist()}, "default_joint_pos.*order"),
        ({"stiffness": [20] * 11}, "stiffness: .*at least 12"),
        ({"stiffness": [2000] * 12}, r"stiffness\[0\]: should be less than or equal to 200"),
        ({"damping": None}, r"kd \(damping\): not stated"),
        ({"step_dt": 20}, "step_dt: should be less"),
        ({"stifness": 3}, "Did you mean 'stiffness'"),
        ({"actions": {"JointVelocityAction": ACTION}}, "gives joint velocities"),
        ({"actions": {"FootAction": ACTION}}, "Only a single JointPositionAction"),
        ({"actions": {"joint_pos": ACTION | {"joint_ids": URDF_MOTORS}}}, "joint_ids: reorders"),
        ({"commands": {"base_velocity": {"ranges": {"lin_vel_x": [0, 1]}}}}, "commands.*lin_vel_y"),
        ({"observations": TERMS | {"last_action": {"histroy_length": 2}}}, "'history_length'"),
        ({"observations": TERMS | {"last_action": {"history_length": 2}}}, "make 57 .* takes 45"),
        ({"observations": TERMS | {"last_action": {"scale": [1, 1]}}}, "scale: has 2 values"),
    ],
)
def test_a_bad_deploy_yaml_is_refused_by_file_field_and_fix(tmp_path, changes, message):
    with pytest.raises(InputError, match=rf"(?s)deploy\.yaml.*{message}"):
        load_policy(deploy_folder(tmp_path, **changes))


def rl_sar_folder(folder, size=45, **changes):
    config = {
        "model_name": "walk.onnx",
        "observations": ["ang_vel", "gravity_vec", "commands", "dof_pos", "dof_vel", "actions"],
        "observations_history": [],
        "rl_kp": [20, 20, 40] * 2 + [30, 30, 50] * 2,
        "rl_kd": [1] * 12,
        "fixed_kp": [80] * 12,
        "action_scale": 0.25,
        "ang_vel_scale": 0.25,
        "dof_pos_scale": 1,
        "dof_vel_scale": 0.05,
        "commands_scale": [2, 2, 0.25],
        "default_dof_pos": [0, 0.8, -1.5] * 4,
        "joint_mapping": [9, 10, 11, 6, 7, 8, 3, 4, 5, 0, 1, 2],
    }
    files = {
        "base.yaml": {"go2": {"dt": 0.005, "decimation": 2, "joint_mapping": list(range(12))}},
        "walk/config.yaml": {"go2/walk": config | changes},
        "walk/walk.onnx": linear_model(size),
    }
    return write(folder, files) / "walk"


def test_rl_sar_gains_are_in_the_policys_order_and_the_period_in_base_yaml(tmp_path):
    policy = load_policy(rl_sar_folder(tmp_path))
    assert policy.kp.tolist() == [30, 30, 50] * 2 + [20, 20, 40] * 2
    assert policy.description.period == 0.01
    assert [term.term for term in policy.description.observations] == BLIND


def test_rl_sar_history_by_term_follows_the_listed_ages(tmp_path):
    history = {"observations_history": [2, 0], "observations_history_priority": "term"}
    policy = load_policy(rl_sar_folder(tmp_path, 90, joint_mapping=URDF_MOTORS, **history))
    seen = [policy.step(senses).observation[:6] for senses in ticks(3)]
    gyros = [0.25 * senses.gyro for senses in ticks(3)]
    np.testing.assert_allclose(seen[1:], [[0, 0, 0, *gyros[1]], [*gyros[0], *gyros[2]]])
    assert policy.description.joints == URDF


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"joint_mapping": None}, "joint_mapping.*not stated"),
        ({"observations_history": [1, 0]}, "history_order: <"),
        ({"dof_vel_scale": None}, "dof_vel_scale: missing"),
        ({"hip_scale_reduction": 0.5}, "hip_scale_reduction: unknown key"),
        ({"wheel_indices": [3]}, "wheel_indices"),
        ({"model_name": "gone.pt"}, r"model_name: .*gone\.pt does not exist"),
    ],
)
def test_a_bad_rl_sar_config_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=rf"(?s)config\.yaml.*{message}"):
        load_policy(rl_sar_folder(tmp_path, **changes))
