"""The usual mistakes in a policy's description, each with the description that would mend it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from surefoot.errors import InputError
from surefoot.go2.joints import JOINT_NAMES
from surefoot.policy_export.description import PolicyDescription, Term
from surefoot.policy_export.joint_names import JOINT_ORDERS, motor_indices, per_joint
from surefoot.policy_export.plausibility import probable_mistakes
from surefoot.policy_export.policy import Policy

USUAL_PERIOD = 0.02  # s
# What legged_gym, Isaac Lab and their forks use.
_SCALES: dict[str, list[tuple[float, ...]]] = {
    "base_ang_vel": [(0.25,), (1.0,)],
    "base_lin_vel": [(2.0,), (1.0,)],
    "joint_vel": [(0.05,), (1.0,)],
    "command": [(2.0, 2.0, 0.25), (1.0,)],
}
_SWAPS = [
    ("base_ang_vel", "projected_gravity"),
    ("joint_pos_rel", "joint_vel"),
    ("projected_gravity", "command"),
]
_SPLAYED = {".*L_hip_joint": 0.1, ".*R_hip_joint": -0.1}
_POSES: dict[str, dict[str, float]] = {
    "hips 0.1 out, thighs 0.8 in front and 1.0 behind, calves -1.5": _SPLAYED
    | {"F._thigh_joint": 0.8, "R._thigh_joint": 1.0, "calf": -1.5},
    "hips 0.1 out, thighs 0.9, calves -1.8": _SPLAYED | {"thigh": 0.9, "calf": -1.8},
    "hips 0, thighs 0.8, calves -1.5": {"hip": 0.0, "thigh": 0.8, "calf": -1.5},
    "hips 0, thighs 0.9, calves -1.8": {"hip": 0.0, "thigh": 0.9, "calf": -1.8},
}
_PER_JOINT = "default_pose", "kp", "kd", "action_scale", "action_offset"
_SCALED = "action_scale", "kp", "kd"

Change = tuple[str, str, dict[str, Any]]  # a `Mistake`'s kind and remedy, and the fields to change


class Mistake(NamedTuple):
    """One way in which a policy may have been misdescribed."""

    kind: str  # the part of the description, such as "joint order"
    remedy: str  # completes "It walks with ..."
    description: PolicyDescription


def usual_mistakes(policy: Policy) -> list[Mistake]:
    """Those that change something, and leave a description that could be right."""
    given = policy.description
    mistakes: list[Mistake] = []
    changes = _joint_orders, _histories, _observations, _actions
    for kind, remedy, fields in (each for change in changes for each in change(given)):
        with suppress(ValidationError, InputError):
            mended = given.changed(**fields)
            new = mended != given and all(mended != mistake.description for mistake in mistakes)
            if new and not probable_mistakes(policy.described_as(mended)):
                mistakes.append(Mistake(kind, remedy, mended))
    return mistakes


def _joint_orders(given: PolicyDescription) -> Iterator[Change]:
    inverse = tuple(JOINT_NAMES[i] for i in np.argsort(motor_indices(given.joints)))
    orders = {f"`joints: {name}`": order for name, order in JOINT_ORDERS.items()}
    for remedy, order in (orders | {"its joint map inverted": inverse}).items():
        yield "joint order", remedy, {"joints": order}  # if its lists follow the network
        named = {
            field: dict(zip(given.joints, values, strict=True))
            for field in _PER_JOINT
            if (values := getattr(given, field))
        }
        yield "joint order", remedy, {"joints": order, **named}  # or if they follow the names


def _histories(given: PolicyDescription) -> Iterator[Change]:
    if all(len(given.ages(term)) == 1 for term in given.observations):
        return
    terms = [_with(t, ages=given.ages(t)[::-1], history=1) for t in given.observations]
    first = max(map(given.ages, terms), key=len)[0]
    order = "oldest first" if first else "newest first"
    yield "history order", f"its history {order}", {"observations": terms}
    layout = "frame_major" if given.history_layout == "term_major" else "term_major"
    yield "history layout", f"`history_layout: {layout}`", {"history_layout": layout}


def _observations(given: PolicyDescription) -> Iterator[Change]:
    terms, names = list(given.observations), [term.term for term in given.observations]

    def replaced(changed: dict[int, Term]) -> dict[str, Any]:
        return {"observations": [changed.get(index, term) for index, term in enumerate(terms)]}

    for index, term in enumerate(terms):
        for scale in _SCALES.get(term.term, ()):
            if not np.allclose(np.resize(scale, 12), np.resize(term.scale, 12), rtol=0.3):
                remedy = f"{term.term} scaled by {', '.join(f'{each:g}' for each in scale)}"
                yield f"{term.term} scale", remedy, replaced({index: _with(term, scale=scale)})
        if isinstance(period := term.params.get("period"), int | float):
            for other in period / 2, period * 2:
                clock = _with(term, params=term.params | {"period": other})
                yield "gait clock", f"a gait period of {other:g} s", replaced({index: clock})
    for pair in _SWAPS:
        if set(pair) <= set(names):
            one, two = map(names.index, pair)
            swapped = replaced({one: terms[two], two: terms[one]})
            yield "term order", f"{' and '.join(pair)} swapped", swapped


def _actions(given: PolicyDescription) -> Iterator[Change]:
    for factor, word in (0.5, "halved"), (2.0, "doubled"):
        scaled = {field: np.multiply(factor, getattr(given, field)).tolist() for field in _SCALED}
        yield "action scale", f"its action scale {word}", {"action_scale": scaled.pop(_SCALED[0])}
        if 20 <= scaled["kp"][0] <= 50:  # as published policies have
            yield "gains", f"kp and kd {word}", scaled
    yield "period", f"`period: {USUAL_PERIOD}`", {"period": USUAL_PERIOD}
    for name, pose in _POSES.items():
        angles = per_joint(pose, given.joints)
        yield "default pose", f"the default pose {name}", {"default_pose": angles}


def _with(term: Term, **fields: Any) -> Term:
    return term.model_copy(update=fields)
