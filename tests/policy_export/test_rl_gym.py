"""unitree_rl_gym's deploy configs."""

import numpy as np
import pytest

from surefoot.errors import InputError
from surefoot.policy_export.loading import load_policy
from tests.policy_export.samples import BLIND, URDF_MOTORS, linear_model, ticks, weights, write

POSE = [0.1, 0.8, -1.5, -0.1, 0.8, -1.5, 0.1, 1.0, -1.5, -0.1, 1.0, -1.5]
SHARED = {
    "policy_path": "{LEGGED_GYM_ROOT_DIR}/deploy/pre_train/go2/motion.onnx",
    "kps": [20, 21, 22] * 2 + [30, 31, 32] * 2,
    "kds": [0.7] * 12,
    "default_angles": POSE,
    "action_scale": 0.3,
    "num_actions": 12,
    "num_obs": 45,
}
SCALES = {"ang_vel_scale": 0.2, "dof_pos_scale": 1.5, "dof_vel_scale": 0.04, "cmd_scale": [3, 2, 1]}
REAL = {"control_dt": 0.025, "msg_type": "go", "leg_joint2motor_idx": URDF_MOTORS}
MUJOCO = {"simulation_dt": 0.005, "control_decimation": 5, "xml_path": "robots/go2/scene.xml"}
FORK = {"control_dt": 0.025, "joint2motor_idx": URDF_MOTORS, "command_scale": [6, 4, 2]}
FORK |= {"obs_scales_ang_vel": 0.2, "obs_scales_dof_pos": 1.5, "obs_scales_dof_vel": 0.04}
CONFIG = "deploy/deploy_real/configs/go2.yaml"


def load(folder, config, **user):
    files = {CONFIG: SHARED | config, "deploy/pre_train/go2/motion.onnx": linear_model()}
    files |= {"deploy/pre_train/go2/surefoot.yaml": user} if user else {}
    return load_policy(write(folder, files) / CONFIG)


@pytest.mark.parametrize(
    ("config", "user"),
    [
        (REAL | SCALES, {}),
        (REAL | SCALES, {"preset": "genesis"}),
        (MUJOCO | SCALES, {"joints": "urdf"}),
        (FORK, {"terms": {"command": {"scale": [3, 2, 1]}}}),
    ],
)
def test_a_config_and_the_terms_names_give_what_unitrees_loop_does(tmp_path, config, user):
    policy = load(tmp_path, config | {"max_cmd": [0.8, 0.5, 1.5]}, observations=BLIND, **user)
    senses = ticks(1)[0]
    output = policy.step(senses)
    joints = [*1.5 * (senses.q[URDF_MOTORS] - POSE), *0.04 * senses.dq[URDF_MOTORS]]
    expected = [*0.2 * senses.gyro, *senses.command * [3, 2, 1], *joints]
    np.testing.assert_allclose(np.delete(output.observation[:33], [3, 4, 5]), expected)
    targets = POSE + 0.3 * output.observation @ weights(45)
    np.testing.assert_allclose(output.targets[URDF_MOTORS], targets, atol=1e-5)
    assert output.kp[URDF_MOTORS].tolist() == SHARED["kps"]
    assert (policy.description.period, policy.description.commands.vy) == (0.025, (-0.5, 0.5))


def test_it_asks_only_for_the_terms(tmp_path):
    with pytest.raises(InputError, match=r"robot\.\n  observations: not stated\nWrite this in"):
        load(tmp_path, REAL | SCALES)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (MUJOCO | SCALES, "joints .*: not stated"),
        (FORK, "'command': its scale in training is not stated"),
        (REAL | SCALES | {"history": 5}, r"(?s)history: unknown key.*ignore"),
        (REAL | {"policy_path": "gone.pt"}, r"policy_path: .*gone\.pt does not exist"),
        (REAL | {"msg_type": "hg"}, "for a humanoid"),
        (REAL | {"num_actions": 16}, "Go2-W"),
        (MUJOCO | {"xml_path": "robots/g1_description/scene.xml"}, "trained on the G1"),
    ],
)
def test_what_a_config_leaves_open_or_rules_out_is_named(tmp_path, config, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, config, observations=BLIND)
