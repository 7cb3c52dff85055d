"""Warnings about values that are possible, but more often a mistake."""

from collections.abc import Iterator

import numpy as np

from surefoot.go2.body import CALF_LENGTH, THIGH_LENGTH
from surefoot.go2.joints import JOINT_NAMES
from surefoot.policy_export.description import CAUTIOUS_COMMANDS, PolicyDescription
from surefoot.policy_export.joint_names import joint_name
from surefoot.policy_export.normaliser import read_normaliser
from surefoot.policy_export.policy import Policy
from surefoot.policy_export.senses import standing_senses

# Wide of the published Go2 policies: kp 20-40, kd 0.5-2, action scale 0.125-0.5, 50 Hz.
USUAL = {"kp": (10.0, 100.0), "kd": (0.2, 5.0), "action_scale": (0.05, 1.0)}
USUAL_FOOT_SCALE = (0.005, 0.3)  # m
USUAL_PERIOD = (0.005, 0.04)  # s
USUAL_FOOT_DEPTH = (0.18, 0.39)  # m under the hip, in the default pose
USUAL_FOOT_REACH = 0.15  # m ahead of the hip or behind it
USUAL_HIP_ANGLE = 0.4  # rad
FAR_FROM_TRAINING = 6.0  # deviations
# Trainers leave a term alone or bring its spread towards 1; a scale the other way is a mistake.
USUAL_SCALES = {
    "projected_gravity": (1.0, 5.0),
    "joint_pos_rel": (1.0, 5.0),
    "joint_vel": (0.02, 1.0),
    "base_ang_vel": (0.1, 1.0),
    "last_action": (0.1, 1.0),
}
_OTHER_SIDE = [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8]


def policy_warnings(policy: Policy) -> list[str]:
    description = policy.description
    return [
        *description.notes,
        *probable_mistakes(policy),
        *_unusual_values(description),
        *_unusual_offset(description),
        *_unusual_terms(description),
    ]


def probable_mistakes(policy: Policy) -> list[str]:
    """The warnings that a sound Go2 policy is not known to earn. Each fails a pre-flight."""
    description = policy.description
    return [*_asymmetries(description), *_unusual_pose(description), *_far_from_training(policy)]


def _asymmetries(description: PolicyDescription) -> Iterator[str]:
    fields = ["default_pose", "kp", "kd"]
    if description.action_type == "joint_offset":
        fields.append("action_scale")
    for field in fields:
        values = description.in_motor_order(getattr(description, field))
        mirrored = values[_OTHER_SIDE]
        if field == "default_pose":
            mirrored[::3] *= -1
        if (unequal := np.flatnonzero(~np.isclose(values, mirrored, atol=1e-3))).size:
            one, other = unequal[0], _OTHER_SIDE[unequal[0]]
            yield (
                f"{field} is not symmetric: {JOINT_NAMES[one]} has {values[one]:g} and "
                f"{JOINT_NAMES[other]} {values[other]:g}. The list may be in another joint order."
            )


def _unusual_values(description: PolicyDescription) -> Iterator[str]:
    feet = description.action_type == "foot_position"
    usual = USUAL | {"period": USUAL_PERIOD} | ({"action_scale": USUAL_FOOT_SCALE} if feet else {})
    for field, (low, high) in usual.items():
        for value in np.atleast_1d(getattr(description, field)):
            if not low <= value <= high:
                yield f"{field} is {value:g}; {low:g} to {high:g} is usual for a Go2."
                break
    if description.commands is None:
        ranges = ", ".join(f"{axis} {high:g}" for axis, (_, high) in CAUTIOUS_COMMANDS)
        yield (
            f"The files give no command ranges, so commands are capped at {ranges}. State those "
            "of training with `commands: {vx: [LOW, HIGH], vy: [...], wz: [...]}`."
        )


def _unusual_pose(description: PolicyDescription) -> Iterator[str]:
    hip, thigh, calf = description.in_motor_order(description.default_pose).reshape(4, 3).T
    depth = THIGH_LENGTH * np.cos(thigh) + CALF_LENGTH * np.cos(thigh + calf)
    reach = THIGH_LENGTH * np.sin(thigh) + CALF_LENGTH * np.sin(thigh + calf)
    if (
        depth.min() < USUAL_FOOT_DEPTH[0]
        or depth.max() > USUAL_FOOT_DEPTH[1]
        or np.abs(reach).max() > USUAL_FOOT_REACH
        or np.abs(hip).max() > USUAL_HIP_ANGLE
    ):
        yield "default_pose does not put the feet under the hips as a stand does. Check its order."


def _unusual_offset(description: PolicyDescription) -> Iterator[str]:
    offset = description.action_offset
    # All zeros is a model that gives joint angles itself.
    if description.action_type == "joint_offset" and offset and any(offset):
        gap = np.abs(np.subtract(offset, description.default_pose)).max()
        if gap > 0.01:
            yield f"action_offset differs from default_pose by up to {gap:.2f} rad. Check both."


def _unusual_terms(description: PolicyDescription) -> Iterator[str]:
    names = [term.term for term in description.observations]
    if "command" not in names:
        yield "The policy does not observe the command, so nothing can steer or halt its walk."
    for term in description.observations:
        low, high = USUAL_SCALES.get(term.term, (-np.inf, np.inf))
        if odd := [scale for scale in term.scale if not low <= scale <= high]:
            yield f"{term.term} is scaled by {odd[0]:g}; {low:g} to {high:g} is usual."
        joints = tuple(map(joint_name, term.select or ()))
        if len(set(joints)) == 12 and joints != (
            description.observation_joints or description.joints
        ):
            yield f"{term.term} lists the joints in another order than the actions do."
        if term.term == "constant":
            yield f"A constant, {term.params['value']}, is fed. It must be a setting, not a sense."
        if term.term == "joint_pos" and term.offset == (0.0,) and term.input is None:
            yield "joint_pos is the absolute angle. Most policies take joint_pos_rel."


def _far_from_training(policy: Policy) -> Iterator[str]:
    if (normaliser := read_normaliser(policy)) is None:
        return
    twin = policy.described_as(policy.description)
    scores = np.abs(normaliser.scores(twin.step(standing_senses(policy.default_pose)).observation))
    scores[[slot.age > 0 for slot in twin.observer.slots]] = 0.0  # history may start as zeros
    if scores.max() > FAR_FROM_TRAINING:
        slot = twin.observer.slots[scores.argmax()]
        yield (
            f"At rest, {policy.description.observations[slot.term].term}.{slot.element} is "
            f"{scores.max():.0f} deviations from its mean in training. Check the terms' order "
            "and scales."
        )
