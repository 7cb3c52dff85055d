"""Joints by name: the orders that trainers use, and values given for joints by pattern."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.go2.joints import JOINT_NAMES, LEGS
from surefoot.settings import fold, suggestion

PARTS = ("hip", "thigh", "calf")
_URDF_LEGS = ("FL", "FR", "RL", "RR")
JOINT_ORDERS = {
    "sdk": JOINT_NAMES,
    "urdf": tuple(f"{leg}_{part}_joint" for leg in _URDF_LEGS for part in PARTS),
    "breadth_first": tuple(f"{leg}_{part}_joint" for part in PARTS for leg in _URDF_LEGS),
}
_BY_SPELLING = {fold(name.removesuffix("_joint")): name for name in JOINT_NAMES}


def joint_name(spelling: object) -> str | None:
    """The Go2's name for a joint, given in any letter case, with or without `_joint`."""
    return _BY_SPELLING.get(fold(spelling).removesuffix("_joint"))


def joint_order(value: Any) -> tuple[str, ...]:
    """All twelve names, from a list of them or from the name of an order."""
    if isinstance(value, str) and fold(value) in JOINT_ORDERS:
        return JOINT_ORDERS[fold(value)]
    if not isinstance(value, list | tuple):
        orders = ", ".join(JOINT_ORDERS)
        raise ValueError(f"{value!r} is no order. List the twelve joints, or name one: {orders}")
    names = []
    for spelling in value:
        if (name := joint_name(spelling)) is None:
            raise ValueError(f"the Go2 has no joint '{spelling}'. {suggestion('', JOINT_NAMES)}")
        names.append(name)
    if sorted(names) != sorted(JOINT_NAMES):
        wrong = ", ".join(name for name in JOINT_NAMES if names.count(name) != 1)
        raise ValueError(f"list each of the twelve joints once; check {wrong}")
    return tuple(names)


def named_order(name: str, of_legs: bool) -> tuple[str, ...]:
    """The joints or the legs in the order of that name. Any other name is one element's."""
    if (joints := JOINT_ORDERS.get(fold(name))) is None:
        return (name,)
    return tuple(LEGS[leg] for leg in leg_order(joints)) if of_legs else joints


def motor_indices(joints: Sequence[str]) -> NDArray[np.intp]:
    return np.array([JOINT_NAMES.index(name) for name in joints])


def leg_order(joints: Sequence[str]) -> list[int]:
    """The robot's index for each leg, in the order in which `joints` first names them."""
    return list(dict.fromkeys(LEGS.index(name[:2]) for name in joints))


def matching(pattern: object, joints: Sequence[str] = JOINT_NAMES) -> list[str]:
    """The joints that a name, a part (`calf`) or a regular expression selects."""
    if (name := joint_name(pattern)) is not None:
        pattern = name
    elif fold(pattern) in PARTS:
        pattern = f".*_{fold(pattern)}_joint"
    try:
        found = [name for name in joints if re.fullmatch(str(pattern), name, re.IGNORECASE)]
    except re.error as error:
        raise ValueError(f"'{pattern}' is not a regular expression ({error})") from None
    if not found:
        raise ValueError(f"'{pattern}' matches no joint. {suggestion('', JOINT_NAMES)}")
    return found


def by_name(patterns: dict[Any, Any]) -> dict[str, Any]:
    """A value for each joint that some pattern selects."""
    values: dict[str, Any] = {}
    for pattern, value in patterns.items():
        for name in matching(pattern):
            if name in values:
                raise ValueError(f"{name} is matched twice, once by '{pattern}'; keep one")
            values[name] = value
    return values


def per_joint(value: Any, joints: Sequence[str]) -> list[Any]:
    """Twelve values in the order of `joints`: from one value, from twelve, or from patterns."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        values = by_name(value)
        if missing := [name for name in joints if name not in values]:
            raise ValueError(f"add a value for {', '.join(missing)}")
        return [values[name] for name in joints]
    if not isinstance(value, list | tuple):
        return [value] * 12
    if len(value) != 12:
        raise ValueError(
            f"has {len(value)} values. Give one, or twelve in the order of `joints`, or name the "
            "joints: {hip: ..., thigh: ..., calf: ...}"
        )
    return list(value)
