"""How a policy in training meets the robot: through the very code that will deploy it."""

from typing import Any

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.joints import JOINT_NAMES, STANDING_POSE
from surefoot.go2.kinematics import foot_positions
from surefoot.policy_export.description import PolicyDescription
from surefoot.training import mirror
from surefoot.training.config import TrainingConfig

PERIOD = 0.02  # s
FRAME = 47  # observations at each step
_STAND_BELOW = 0.05  # the gait clock stops under this norm of the command

# Scaled so that each varies by about one. The gait clock follows them.
_TERMS = (
    ("base_ang_vel", 0.8, mirror.ROTATION),
    ("projected_gravity", (4.0, 4.0, 1.0), mirror.VECTOR),
    ("command", 2.0, mirror.COMMAND),
    ("joint_pos_rel", 3.0, mirror.JOINTS),
    ("joint_vel", 0.15, mirror.JOINTS),
    ("last_action", 0.6, mirror.JOINTS),
)


def describe(config: TrainingConfig) -> PolicyDescription:
    policy = config.policy
    clock = {"period": policy.gait_period, "stand_below": _STAND_BELOW}
    terms: list[dict[str, Any]] = [{"term": name, "scale": scale} for name, scale, _ in _TERMS]
    terms.append({"term": "gait_phase", "params": clock})
    return PolicyDescription.model_validate(
        {
            "period": PERIOD,
            "joints": JOINT_NAMES,
            "default_pose": STANDING_POSE.tolist(),
            "kp": policy.kp,
            "kd": policy.kd,
            "commands": config.commands.model_dump(),
            "observations": [term | {"history": policy.history} for term in terms],
            "history_layout": "frame_major",
            "history_order": "oldest_first",
            "history_fill": "repeat",
            "action_type": {"joints": "joint_offset", "feet": "foot_position"}[policy.actions],
            "action_scale": policy.action_scale,
            "action_clip": (-6.0, 6.0),
        }
    )


def mirrors(description: PolicyDescription) -> tuple[mirror.Mirror, mirror.Mirror]:
    """Of the whole observation, and of the action."""
    action = mirror.FEET if description.action_type == "foot_position" else mirror.JOINTS
    frame = [*(each for _, _, each in _TERMS[:-1]), action, mirror.signs(-1, -1)]
    return mirror.joined(*frame * description.observations[0].history), action


def action_for(description: PolicyDescription, targets: Array) -> Array:
    """The actions that give these joint targets. (n, 12) to (n, 12)."""
    offset: Array = targets - STANDING_POSE
    if description.action_type == "foot_position":
        offset = (foot_positions(targets) - foot_positions(STANDING_POSE)).reshape(-1, 12)
    return offset / np.array(description.action_scale, np.float64)
