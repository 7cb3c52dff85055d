"""A policy that can never run is told so, and not asked for its details."""

import onnx
import pytest
from onnx import TensorProto, helper

from surefoot.errors import InputError
from surefoot.policy_export.loading import load_policy
from tests.policy_export.samples import FIELDS, linear_model, write


def with_input(name, shape):
    model = onnx.load_from_string(linear_model())
    model.graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
    return model.SerializeToString()


EFFORTS = {"actions": {"legs": {"class_type": "isaaclab.envs.mdp:JointEffortAction"}}}


@pytest.mark.parametrize(
    ("files", "kind"),
    [
        ({"surefoot.yaml": "action_type: Torque"}, "joint torques"),
        ({"params/env.yaml": EFFORTS}, "JointEffortAction.*torques"),
        ({"policy.onnx": linear_model(57, {"actions": 16})}, "16 outputs: a Go2-W"),
        ({"policy.onnx": linear_model(63, {"y": 18}), "surefoot.yaml": FIELDS}, "with an arm"),
        ({"policy.onnx": with_input("eye", [1, 1, 58, 87])}, "'eye'.*camera"),
        ({"policy.onnx": with_input("depth", [1, 5046])}, "'depth'.*camera"),
    ],
)
def test_the_kind_comes_first(tmp_path, files, kind):
    with pytest.raises(InputError, match=kind) as refusal:
        load_policy(write(tmp_path, {"policy.onnx": linear_model()} | files))
    assert "\n" not in str(refusal.value)


def test_a_user_who_feeds_the_camera_is_asked_as_anyone_else(tmp_path):
    user = {"outside": {"depth": {"size": 32}}}
    write(tmp_path, {"policy.onnx": with_input("depth", [1, 32]), "surefoot.yaml": user})
    with pytest.raises(InputError, match="period: not stated"):
        load_policy(tmp_path)
