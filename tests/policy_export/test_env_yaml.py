"""What Isaac Lab's and mjlab's env.yaml can say beyond the stock task."""

import numpy as np
import pytest

from surefoot.errors import InputError
from surefoot.go2.joints import JOINT_NAMES
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.policy import Policy
from tests.policy_export.samples import (
    BREADTH_FIRST,
    BREADTH_FIRST_MOTORS,
    URDF,
    deploy_yaml,
    linear_model,
    ticks,
    write,
)

ACTION = {
    "class_type": "isaaclab.envs.mdp.actions.joint_actions:JointPositionAction",
    "joint_names": [".*"],
    "scale": 0.25,
    "offset": 0.0,
    "use_default_offset": True,
}
NAMED = {"joint_names": JOINT_NAMES, "preserve_order": True}
RANGES = {"lin_vel_x": [0.3, 1.5], "lin_vel_y": [0, 0], "ang_vel_z": [-1, 1]}


def term(function, **options):
    return {"func": f"isaaclab.envs.mdp.observations:{function}", "params": {}} | options


def run(folder, size, terms, actions=None, joints="breadth_first", robot=None, scene=(), **files):
    actuators = {
        "legs": {"joint_names_expr": [".*_hip_joint", ".*_thigh_joint"], "damping": 0.5}
        | {"stiffness": {".*_hip_joint": 20, ".*_thigh_joint": 30}},
        "knees": {"joint_names_expr": [".*_calf_joint"], "stiffness": 40, "damping": 1},
    }
    start = {"joint_pos": {".*_thigh_joint": 0.8, ".*_calf_joint": -1.5}, "rot": [1, 0, 0, 0]}
    env = {
        "sim": {"dt": 0.005},
        "decimation": 2,
        "scene": {"robot": {"init_state": start, "actuators": actuators} | (robot or {})}
        | dict(scene),
        "observations": {"policy": terms, "extra": {"gyro": term("base_ang_vel")}},
        "actions": actions or {"joint_pos": ACTION},
        "commands": {"base_velocity": {"ranges": RANGES}},
    }
    user = {"joints": joints} if joints else {}
    files = {f"params/{name}.yaml": content for name, content in files.items()}
    files |= {"params/env.yaml": env, "exported/policy.onnx": linear_model(size)}
    return load_policy(write(folder, files | {"surefoot.yaml": user}))


def test_terms_go_by_function_and_gains_and_scales_by_pattern(tmp_path):
    action = ACTION | {"scale": {".*_hip_joint": 0.125}, "clip": {".*_calf_joint": [-1.5, -1.5]}}
    terms = {"joint_pos": term("joint_vel_rel", clip=[-1, 1], scale=0.05), "unused": None}
    policy, senses = run(tmp_path, 12, terms, {"legs": action}), ticks(1)[0]
    output = policy.step(senses)
    np.testing.assert_allclose(
        output.observation, 0.05 * senses.dq[BREADTH_FIRST_MOTORS].clip(-1, 1)
    )
    assert output.targets[2::3].tolist() == [-1.5] * 4
    assert policy.description.action_scale == (0.125,) * 4 + (1,) * 8
    assert (policy.kp.tolist(), policy.description.period) == ([20, 30, 40] * 4, 0.01)
    assert policy.description.command_low.tolist() == [0, 0, -1]


def test_joints_listed_with_preserve_order_need_no_simulator_order(tmp_path):
    named = {"v": term("joint_vel", params={"asset_cfg": NAMED | {"joint_ids": [None] * 3}})}
    actions, senses = {"a": ACTION | NAMED}, ticks(1)[0]
    policy = run(tmp_path, 12, named, actions, joints=None)
    np.testing.assert_array_equal(policy.step(senses).observation, senses.dq)
    with pytest.raises(InputError, match="physics backend"):
        run(tmp_path, 12, {"v": term("joint_vel")}, actions, joints=None)
    policy = run(tmp_path, 12, {"v": term("joint_vel")}, actions)
    np.testing.assert_array_equal(policy.step(senses).observation, senses.dq[BREADTH_FIRST_MOTORS])
    assert policy.description.joints == JOINT_NAMES


def test_action_terms_follow_one_another_in_the_order_that_the_robot_states(tmp_path):
    actions = {
        "hips": ACTION | {"joint_names": [".*_hip_joint"]},
        "legs": ACTION | {"joint_names": [".*_calf_joint", ".*_thigh_joint"]},
    }
    robot = {"joint_ordering": URDF}
    policy = run(tmp_path, 3, {"g": term("base_ang_vel")}, actions, None, robot)
    assert policy.description.joints[:6] == (*BREADTH_FIRST[:4], *URDF[1:3])


@pytest.mark.parametrize(
    ("options", "layout"),
    [
        ({}, "term_major"),
        ({"history_order": "time"}, "frame_major"),
        ({"flatten_history_dim": False}, "frame_major"),
    ],
)
def test_a_groups_history_overrides_its_terms(tmp_path, options, layout):
    group = {"history_length": 3, "flatten_history_dim": True} | options
    terms = {"a": term("base_ang_vel", history_length=7), "b": term("projected_gravity")}
    assert run(tmp_path, 18, group | terms).description.history_layout == layout


def test_the_agent_chooses_the_groups_and_clips_the_action(tmp_path):
    agent = {"obs_groups": {"policy": ["extra", "policy"]}, "clip_actions": 0.01}
    policy, senses = run(tmp_path, 15, {"v": term("joint_vel")}, agent=agent), ticks(1)[0]
    output = policy.step(senses)
    np.testing.assert_array_equal(output.observation[:3], senses.gyro)
    assert np.abs(output.action).max() == 0.01


def test_rl_games_keeps_its_clips_elsewhere(tmp_path):
    agent = {"params": {"env": {"clip_actions": 1.0, "clip_observations": 5.0}}}
    description = run(tmp_path, 12, {"v": term("joint_vel")}, agent=agent).description
    assert description.action_clip[0] == (-1, 1) and "clip_observations" in description.notes[0]


@pytest.mark.parametrize(("identity", "order"), [([1, 0, 0, 0], 0), ([0, 0, 0, 1], -1)])
def test_a_quaternion_follows_the_convention_of_its_release(tmp_path, identity, order):
    start = {"joint_pos": {".*_calf_joint": -1.5}, "rot": identity}
    policy = run(tmp_path, 4, {"q": term("root_quat_w")}, robot={"init_state": start})
    senses = ticks(1)[0]
    np.testing.assert_array_equal(
        policy.step(senses).observation, np.roll(senses.quaternion, order)
    )


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (term("image"), "cannot sense x"),
        ({"func": "my_task.mdp:base_ang_vel"}, "not Isaac Lab's own"),
        (term("base_ang_vel", modifiers=[{"func": "a:b"}]), "modifiers"),
        (term("current_time_s"), "no term that Surefoot has"),
        ({"params": {}}, r"observations\.policy: has no 'func'"),
    ],
)
def test_a_term_in_doubt_is_refused(tmp_path, entry, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, 3, {"x": entry})


def test_gains_left_to_an_actuator_network_and_torque_actions_are_refused(tmp_path):
    terms = {"g": term("base_ang_vel")}
    network = {"actuators": {"net": {"joint_names_expr": [".*"], "stiffness": None}}}
    with pytest.raises(InputError, match="kp: <"):
        run(tmp_path, 3, terms, robot=network)
    with pytest.raises(InputError, match="JointEffortAction"):
        run(tmp_path, 3, terms, {"a": ACTION | {"class_type": "x:JointEffortAction"}})


def test_mjlab_takes_options_from_its_metadata_or_from_env_yaml(tmp_path):
    metadata = {
        "joint_names": ",".join(URDF),
        "joint_stiffness": "25.000",
        "joint_damping": "1.000",
        "default_joint_pos": ",".join(["0", "0.9", "-1.8"] * 4),
        "action_scale": ",".join(["0.1", "0.2", "0.3"] * 4),
        "observation_names": "base_ang_vel,command",
        "observation_terms_scale": "0.250,2.000;2.000;0.500",
        "observation_terms_clip": "-inf;inf,-0.100;inf",
        "observation_terms_history_length": "2.000,0.000",
    }
    write(
        tmp_path, {"run.onnx": linear_model(9, metadata=metadata), "surefoot.yaml": "period: .02"}
    )
    senses = ticks(1)[0]._replace(command=np.array([-1.0, 1.0, 1.0]))
    expected = [*senses.gyro / 4, *senses.gyro / 4, -0.2, 2, 0.5]
    np.testing.assert_allclose(load_policy(tmp_path).step(senses).observation, expected)

    terms = {"base_ang_vel": {"history_length": 2, "scale": 0.25}, "command": {"scale": None}}
    env = {
        "sim": {"mujoco": {"timestep": 0.005}},
        "decimation": 5,
        "commands": {"twist": {"ranges": RANGES}},
        "observations": {"actor": {"terms": terms, "history_length": None}},
    }
    policy = load_policy(write(tmp_path, {"params/env.yaml": env, "surefoot.yaml": ""}))
    assert (policy.description.period, policy.description.command_high[0]) == (0.025, 1.5)
    np.testing.assert_allclose(policy.step(senses).observation[:6], expected[:6])


SCANNER = {
    "prim_path": "{ENV_REGEX_NS}/Robot/base",
    "ray_alignment": "yaw",
    "offset": {"pos": [0.2, 0, 20], "rot": [0, 0, 0, 1]},
    "pattern_cfg": {"func": "a:grid_pattern", "size": [0.2, 0.15], "resolution": 0.1},
}
SCAN = {"h": term("height_scan", params={"sensor_cfg": {"name": "eye"}}, clip=[-1, 1])}


def seen(policy, scan):
    return policy.step(ticks(1)[0]._replace(outside={"height_scan": np.array(scan)})).observation


def test_a_height_scan_has_its_ray_casters_grid_order_offset_and_clip(tmp_path):
    policy = Policy.from_bytes(run(tmp_path, 6, SCAN, scene={"eye": SCANNER}).to_bytes())
    expected = [[x, y] for y in (-0.075, 0.025) for x in (0.1, 0.2, 0.3)]
    np.testing.assert_allclose(policy.description.scan.points(), expected)
    np.testing.assert_allclose(seen(policy, [0.3, 9, 0, 0, 0, 0])[:2], [-0.2, 1])
    turned = SCANNER | {"pattern_cfg": SCANNER["pattern_cfg"] | {"ordering": "yx"}}
    points = run(tmp_path, 6, SCAN, scene={"eye": turned}).description.scan.points()
    np.testing.assert_allclose(points, sorted(expected))
    assert "stock" in run(tmp_path, 187, SCAN).description.notes[0]


@pytest.mark.parametrize(
    "change",
    [
        {"ray_alignment": "base"},
        {"attach_yaw_only": False},
        {"prim_path": "Robot/FL_foot"},
        {"offset": {"pos": [0, 0, 0], "rot": [0.7, 0, 0, 0.7]}},
        {"pattern_cfg": {"func": "a:lidar_pattern"}},
    ],
)
def test_a_ray_caster_that_is_no_level_grid_about_the_base_is_asked_about(tmp_path, change):
    with pytest.raises(InputError, match=r"scan: \{x: <"):
        run(tmp_path, 6, SCAN, scene={"eye": SCANNER | change})


def test_a_deploy_yaml_takes_its_scan_and_clips_from_the_files_beside_it(tmp_path):
    clipped = {"a": ACTION | {"clip": {".*": [-2, 2]}}}
    files = {"deploy": deploy_yaml(observations={"height_scan": {"params": {}}})}
    files["agent"] = {"clip_actions": 3}
    policy = run(tmp_path, 6, SCAN, clipped, None, scene={"eye": SCANNER}, **files)
    description = policy.description
    assert (description.action_clip[0], description.target_clip[0]) == ((-3, 3), (-2, 2))
    assert seen(policy, [0.3] * 6) == pytest.approx(-0.2)


def test_mjlabs_scan_and_both_of_its_clips(tmp_path):
    metadata = {
        "joint_names": ",".join(URDF),
        "joint_stiffness": "25",
        "joint_damping": "1",
        "default_joint_pos": ",".join(["0", "0.9", "-1.8"] * 4),
        "action_scale": "0.25",
        "observation_names": "height_scan",
    }
    sensor = {"name": "eye", "frame": {"type": "body", "name": "base_link"}, "ray_alignment": "yaw"}
    entry = {"params": {"sensor_name": "eye"}, "scale": 0.2}
    env = {
        "sim": {"mujoco": {"timestep": 0.005}},
        "decimation": 4,
        "scene": {"sensors": [sensor | {"pattern": {"size": [0.18, 0.1], "resolution": 0.1}}]},
        "observations": {"actor": {"terms": {"height_scan": entry}}},
        "actions": {"joint_pos": {"clip": {".*_hip_joint": [-0.3, 0.3]}}},
    }
    files = {"params/env.yaml": env, "params/agent.yaml": {"clip_actions": 4}}
    policy = load_policy(write(tmp_path, files | {"run.onnx": linear_model(6, metadata=metadata)}))
    description = policy.description
    np.testing.assert_allclose(description.scan.points()[2:4], [[0.11, -0.05], [-0.09, 0.05]])
    assert (description.action_clip[0], description.target_clip[0]) == ((-4, 4), (-0.3, 0.3))
    # Its rays start level with the base, and by default reach 10 m.
    heights, read = [0.3, 0.0, -0.25, 9.9, 10.1, 30.0], [0.06, 0.0, 0.0, 1.98, 2.0, 2.0]
    assert seen(policy, heights) == pytest.approx(read)


@pytest.mark.parametrize(
    ("asset", "robot"),
    [("/go2_work/Unitree/A1/a1.usd", "a1"), ("go1/robot.usd", "go1"), ("/a1/b1/x/Go2.usd", None)],
)
def test_another_robots_policy_is_refused_until_it_is_asked_for(tmp_path, asset, robot):
    arguments = tmp_path, 3, {"g": term("base_ang_vel")}
    if robot is None:
        assert run(*arguments, robot={"spawn": {"usd_path": asset}}).description.notes == ()
        return
    with pytest.raises(InputError, match=rf"trained on the {robot.upper()}.*trained_on: {robot}"):
        run(*arguments, robot={"spawn": {"usd_path": asset}})
    write(tmp_path, {"surefoot.yaml": {"joints": "sdk", "trained_on": robot}})
    assert robot.upper() in load_policy(tmp_path).description.notes[0]


def test_mjlabs_explicit_pd_gains_come_from_its_actuators(tmp_path):
    metadata = {
        "joint_names": ",".join(URDF),
        "joint_stiffness": ",".join(["1.000"] * 12),
        "joint_damping": ",".join(["-0.000"] * 12),
        "default_joint_pos": ",".join(["0", "0.9", "-1.8"] * 4),
        "action_scale": "0.25",
        "observation_names": "command",
    }
    write(tmp_path, {"run.onnx": linear_model(3, metadata=metadata)})
    with pytest.raises(InputError, match=r"(?s)bare motor's.*kp: <.*kd: <"):
        load_policy(tmp_path)
    actuators = [
        {"target_names_expr": [".*_hip_joint", ".*_thigh_joint"], "stiffness": 20, "damping": 1},
        {"base_cfg": {"joint_names_expr": [".*_calf_joint"], "stiffness": 40, "damping": 2}},
    ]
    env = {
        "sim": {"mujoco": {"timestep": 0.005}},
        "decimation": 4,
        "scene": {"entities": {"robot": {"articulation": {"actuators": actuators}}}},
        "observations": {"actor": {"terms": {"command": {}}}},
    }
    description = load_policy(write(tmp_path, {"params/env.yaml": env})).description
    assert (description.kp, description.kd) == ((20, 20, 40) * 4, (1, 1, 2) * 4)
