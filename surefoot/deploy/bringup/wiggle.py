"""Moving one joint at a time. It is a policy like any other, so the whole guard applies."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from surefoot.deploy.bringup.steps import StepResult
from surefoot.go2.joints import JOINT_NAMES, STANDING_POSE
from surefoot.policy_export.description import PolicyDescription
from surefoot.policy_export.policy import Policy
from surefoot.safety.modes import Mode
from surefoot.trials.trial import Trial

AMPLITUDE = 0.25  # rad
SECONDS_EACH = 1.5
_SLOTS = 13  # the first is a pause, in which the guard blends the policy in
DURATION = _SLOTS * SECONDS_EACH
FOLLOWED, DISTURBED = 0.5, 0.25  # shares of the amplitude
SCHEDULE = (
    f"The legs move in the order front right, front left, rear right, rear left; each joint for "
    f"{SECONDS_EACH:g} s. The hip swings the foot to the robot's left, the thigh swings it "
    "backwards, and the calf straightens."
)


def wiggle_policy() -> Policy:
    """action[j] = relu(cos(phase - centre of slot j) - cos(half a slot)), scaled to peak at 1."""
    centres, edge = (np.arange(1, _SLOTS) + 0.5) * 2 * np.pi / _SLOTS, np.cos(np.pi / _SLOTS)
    constants = {"weight": np.array([np.sin(centres), np.cos(centres)]), "bias": np.full(12, -edge)}
    graph = helper.make_graph(
        [
            helper.make_node("Gemm", ["phase", "weight", "bias"], ["nearness"]),
            helper.make_node("Relu", ["nearness"], ["actions"]),
        ],
        "wiggle",
        [helper.make_tensor_value_info("phase", TensorProto.FLOAT, [1, 2])],
        [helper.make_tensor_value_info("actions", TensorProto.FLOAT, [1, 12])],
        [
            numpy_helper.from_array((value / (1 - edge)).astype(np.float32), name)
            for name, value in constants.items()
        ],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    description = {
        "period": 0.02,
        "joints": JOINT_NAMES,
        "default_pose": STANDING_POSE.tolist(),
        "kp": 25,
        "kd": 1,
        "commands": {"vx": 0, "vy": 0, "wz": 0},
        "observations": [{"term": "gait_phase", "params": {"period": DURATION}}],
        "action_scale": AMPLITUDE,
    }
    return Policy(model.SerializeToString(), PolicyDescription.model_validate(description))


def judge_wiggle(trial: Trial) -> StepResult:
    """Whether each joint, and no other, moved in its turn."""
    guard = trial.guard[trial.policy["guard_seq"].clip(max=len(trial.guard) - 1)]
    walking = guard["mode"] == Mode.WALKING
    actions = trial.policy["action"][walking]
    q = trial.lowstate["motor_state"]["q"][guard["state_seq"][walking], :12]
    lines, passed = [f"{'rad':16}{'moved':>6}{'others':>8}"], True
    for joint, name in enumerate(JOINT_NAMES):
        turn = q[actions[:, joint] > 0]
        moved = turn - turn[0] if len(turn) else np.zeros((1, 12))
        own = moved[:, joint].max()
        # The joint before it is still coming back.
        others = np.abs(np.delete(moved, [joint, joint - 1], axis=1)).max()
        good = own > FOLLOWED * AMPLITUDE and others < DISTURBED * AMPLITUDE
        lines.append(f"{name:16}{own:6.2f}{others:8.2f}  {'ok' if good else 'WRONG'}")
        passed &= bool(good)
    return StepResult(passed, "\n".join(lines))
