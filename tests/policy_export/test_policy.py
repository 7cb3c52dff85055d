import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from typer.testing import CliRunner

from surefoot.cli.policy import app
from surefoot.errors import InputError
from surefoot.go2.joints import LOWER, STANDING_POSE, UPPER
from surefoot.go2.kinematics import foot_positions
from surefoot.policy_export.action import ActionMap
from surefoot.policy_export.inference import VERSION_KEY
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.normaliser import read_normaliser
from surefoot.policy_export.plausibility import policy_warnings
from surefoot.policy_export.policy import SAMPLES_KEY, Policy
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
    with_metadata,
    write,
)

FEET = {"action_type": "foot_position", "action_scale": [0.05, 0.03, 0.04]}


def test_the_output_is_clipped_before_it_is_remembered_and_the_target_after_scaling():
    policy = Policy(linear_model(), describe(action_clip=0.2, target_clip={".*": [-1.52, 0.82]}))
    last = np.zeros(12)
    for senses in ticks(10):
        output = policy.step(senses)
        np.testing.assert_array_equal(output.observation[-12:], last)
        last = output.action
        np.testing.assert_allclose(last, (output.observation @ weights(45)).clip(-0.2, 0.2), 1e-4)
        expected = (STANDING_POSE + 0.25 * last).clip(-1.52, 0.82)
        np.testing.assert_allclose(output.targets[URDF_MOTORS], expected)


def test_a_foot_space_policy_puts_the_feet_where_its_formula_says_for_100_ticks():
    policy = Policy.from_bytes(Policy(linear_model(), describe(**FEET)).to_bytes())
    for senses in ticks(100):
        output = policy.step(senses)
        reach = (output.observation @ weights(45)).reshape(4, 3) * FEET["action_scale"]
        expected = foot_positions(STANDING_POSE) + reach[[1, 0, 3, 2]]
        np.testing.assert_allclose(foot_positions(output.targets), expected, atol=1e-6)


def test_feet_out_of_reach_give_joint_angles_within_limits():
    actions = np.random.default_rng(0).normal(0, 20, (200, 12))
    angles = ActionMap(describe(**FEET)).targets(actions)
    assert np.all((angles >= LOWER) & (angles <= UPPER))
    down = ActionMap(describe(**FEET)).targets(np.tile([0.0, 0.0, -50.0], 4))
    np.testing.assert_allclose(down[2::3], UPPER[2::3])


def test_a_nan_reaches_the_targets_for_the_guard_to_see():
    policy = Policy(linear_model(), describe(action_clip=1, target_clip=3))
    assert np.isnan(policy.step(ticks(1)[0]._replace(gyro=np.full(3, np.nan))).targets).all()


def test_outputs_are_the_callers_to_keep_and_storing_a_policy_does_not_disturb_it():
    policy = Policy(linear_model(), describe())
    expected, seen = targets(policy, 3), []
    policy.reset()
    for senses in ticks(3):
        output = policy.step(senses)
        seen.append(output.targets)
        output.kp[:] = output.action[:] = output.observation[:] = 0
        policy.to_bytes()
    np.testing.assert_array_equal(seen, expected)
    assert set(policy.kp) == {25}


def test_several_inputs_and_outputs_and_a_state_named_by_hand():
    model = linear_model({"imu": 3, "told": 3, "memory": 5}, {"next": 5, "a": 12, "b": 12})
    terms = [{"term": "command", "input": "told"}, {"term": "base_ang_vel", "input": "imu"}]
    with pytest.raises(InputError, match=r"feeds each of the model's inputs \['memory'\]"):
        Policy(model, describe(observations=terms))
    description = describe(
        observations=terms, states=[{"input": "memory", "output": "next", "initial": 1.0}]
    )
    with pytest.raises(InputError, match="action_output"):
        Policy(model, description)
    policy, state = Policy(model, description.changed(action_output="b")), np.ones(5)
    for senses in ticks(5):
        x = np.concatenate([senses.gyro, senses.command, state])
        np.testing.assert_allclose(policy.step(senses).action, x @ weights(11), atol=1e-6)
        state = x @ weights(11, 5)


def test_the_first_format_still_opens():
    policy = load_policy(Path(__file__).parent / "fixtures/format_1.onnx")
    assert (policy.observation_size, policy.description.history_fill) == (18, "zeros")


def test_a_policy_stored_before_a_sense_existed_still_opens():
    data = Policy(linear_model(), describe()).to_bytes()
    metadata = {entry.key: entry.value for entry in onnx.load_from_string(data).metadata_props}
    samples = json.loads(metadata[SAMPLES_KEY])
    for sample in samples:
        del sample["senses"]["height"]
    assert Policy.from_bytes(with_metadata(data, **{SAMPLES_KEY: json.dumps(samples)}))


def test_a_stored_policy_that_has_changed_is_refused():
    data = Policy(linear_model(), describe()).to_bytes()
    stored = weights(45).tobytes()
    for damaged, message in (
        (data.replace(stored, (1.1 * weights(45)).tobytes()), "targets are off"),
        (with_metadata(data, **{VERSION_KEY: "2"}), "Upgrade Surefoot"),
        (with_metadata(data, **{SAMPLES_KEY: "[]"}), "damaged"),
        (with_metadata(data, **{SAMPLES_KEY: '[{"senses": 1}]'}), "damaged"),
        (data[: len(data) // 2], "not a usable ONNX model"),
        (linear_model(), "no description"),
    ):
        with pytest.raises(InputError, match=message):
            Policy.from_bytes(damaged)


def test_a_diverged_network_is_refused():
    model = linear_model().replace(weights(45).tobytes(), (np.nan * weights(45)).tobytes())
    with pytest.raises(InputError, match="NaN"):
        Policy(model, describe())


def test_the_normaliser_is_read_from_the_graph():
    mean, deviation = np.linspace(-1, 1, 45), np.linspace(0.5, 2, 45)
    found = read_normaliser(Policy(linear_model(normaliser=(mean, deviation)), describe()))
    np.testing.assert_allclose(found, (mean, deviation), atol=1e-6)
    assert read_normaliser(Policy(linear_model(), describe())) is None


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"default_pose": {"hip": 0.1, "thigh": 0.8, "calf": -1.5}}, "pose is not symmetric"),
        ({"default_pose": {"hip": 0, "thigh": 0.0, "calf": -1.5}}, "feet under the hips"),
        ({"kp": 150}, "kp is 150"),
        ({"action_scale": 4}, "action_scale is 4"),
        (FEET | {"action_scale": 0.5}, "action_scale is 0.5"),
        ({"action_offset": 0.5}, "action_offset differs"),
        ({"period": 0.1}, "period is 0.1"),
        ({"commands": None}, "capped at vx 0.5"),
        ({"observations": [name.removesuffix("_rel") for name in BLIND]}, "absolute angle"),
        ({"observations": [name.replace("command", "base_euler") for name in BLIND]}, "steer"),
    ],
)
def test_a_likely_slip_gives_exactly_its_warning(changes, warning):
    [found] = policy_warnings(Policy(linear_model(), describe(**changes)))
    assert warning in found


def test_export_writes_one_file_and_overwrites_nothing_unasked(tmp_path):
    folder, output = deploy_folder(tmp_path / "run"), tmp_path / "new folder/walk.onnx"

    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout

    run("export", folder, "--output", output)
    write(output.parent, {"surefoot.yaml": "[not about it", "deploy.yaml": "nor this"})
    np.testing.assert_array_equal(targets(load_policy(output)), targets(load_policy(folder)))
    assert json.loads(run("show", output, "--json"))["observations"][0]["origin"] == "measured"
    with pytest.raises(InputError, match="already exists"):
        run("export", folder, "--output", output)
    run("export", folder, "--output", output, "--force")
    with pytest.raises(InputError, match="the model being read"):
        run("export", folder, "--output", folder / "exported/policy.onnx", "--force")
    with pytest.raises(InputError, match="cannot be written"):
        run("export", folder, "--output", output / "under a file.onnx")


def test_a_users_term_works_from_their_own_file_and_loading_stays_light(tmp_path):
    terms = """
from surefoot.go2.joints import JOINT_NAMES
from surefoot.policy_export.terms import register_term

@register_term("joint_power", "measured", JOINT_NAMES)
def joint_power(senses, memory, gain):
    return gain * senses.tau * senses.dq
"""
    check = """
import sys
from pathlib import Path
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.senses import standing_senses

policy = load_policy(Path("."))
Path("out.onnx").write_bytes(policy.to_bytes())
senses = standing_senses(policy.default_pose)
senses.tau[3], senses.dq[3] = 2, 3
print(load_policy(Path("out.onnx")).step(senses).observation[0])
print({"torch", "numba"} & set(sys.modules))
"""
    fields = FIELDS | {"observations": [{"term": "joint_power", "params": {"gain": 0.5}}]}
    write(tmp_path, {"policy.onnx": linear_model(12), "surefoot.yaml": fields, "mine.py": terms})
    environment = os.environ | {"SUREFOOT_TERMS": "mine.py"}
    printed = subprocess.check_output([sys.executable, "-c", check], cwd=tmp_path, env=environment)
    assert printed.split() == [b"3.0", b"set()"]
    for name in "policy.onnx", "out.onnx":  # neither file can bring the code in by itself
        with pytest.raises(InputError, match="SUREFOOT_TERMS"):
            load_policy(tmp_path / name)
