"""Policies of kinds that Surefoot does not run, which no YAML could put right."""

import re
from collections.abc import Mapping

from surefoot.errors import InputError
from surefoot.settings import fold

_ACTIONS = {"torque|effort": "torques", "velocit": "velocities"}
_CAMERA = re.compile(r"depth|image|camera|rgb|pixel", re.IGNORECASE)
_SMALLEST_IMAGE = 16  # pixels each way; a height scan's grid is narrower
_WHEELED, _WITH_ARM = 16, range(17, 21)  # joints: four wheels, or an arm and perhaps its gripper
_ONLY = (
    "Surefoot runs only policies that give positions for a Go2's twelve leg joints, or its feet."
)


class OtherKindError(InputError):
    """The policy is for other actuators, another body or a camera."""


def other_kind(what: str) -> OtherKindError:
    return OtherKindError(f"{what} {_ONLY}")


def refuse_other_actions(name: object) -> None:
    """`name` is a trainer's or a user's for the type of the actions."""
    for pattern, kind in _ACTIONS.items():
        if re.search(pattern, fold(name)) and "position" not in fold(name):
            raise other_kind(f"action type '{name}': the policy gives joint {kind}.")


def refuse_other_body(actions: object) -> None:
    """`actions` is their number, if a file states one."""
    if not isinstance(actions, int) or actions == 12:
        return
    owner = "a Go2-W's policy, with wheels" if actions == _WHEELED else "another robot's policy"
    owner = "the policy of a Go2 with an arm" if actions in _WITH_ARM else owner
    raise other_kind(f"{actions} outputs: {owner}?")


def refuse_camera(inputs: Mapping[str, list[int]]) -> None:
    """`inputs` are a model's, with their shapes."""
    for name, shape in inputs.items():
        is_image = len(shape) > 3 and sorted(shape)[-2] >= _SMALLEST_IMAGE
        if is_image or _CAMERA.search(name):
            raise OtherKindError(
                f"its input '{name}', of shape {shape}, seems to be a camera's. Surefoot has no "
                "camera, in simulation or on the robot. Use a blind policy, or one with a height "
                "scan. If a program of yours can supply the input, declare it under `outside:`."
            )
