"""Which robot a trainer's files say that a policy was trained on. Many share the Go2's joints."""

import re
from pathlib import Path
from typing import Any

from surefoot.errors import InputError
from surefoot.files import fold, read_yaml

# Set apart by anything but a letter or a digit, as in unitree_a1/a1.usd.
_ROBOTS = re.compile(
    r"(?<![a-z0-9])(?:unitree)?(go2w|go[12]|a[12]|b2w|b[12]|aliengo|laikago|anymal|spot|lite3|x30"
    r"|cyberdog2?|mini_cheetah|solo12|hyq|barkour)(?![a-z0-9])"
)
_ASSETS = (
    "scene.robot.spawn.usd_path",
    "scene.robot.spawn.asset_path",
    "robot.spawn.usd_path",
    "robot.spawn.asset_path",
    "scene.entities.robot.spec_fn",
)


def robot_notes(found: dict[str, Path], admitted: str | None) -> list[str]:
    """Refuses another robot's policy, unless the user has `admitted` that robot by name."""
    robot, where = _named(found) or (admitted and fold(admitted), "")
    if robot in (None, "go2"):
        return []
    if fold(admitted) != robot:
        raise InputError(
            f"{where}: this policy was trained on the {robot.upper()}, whose legs, mass and motors "
            f"are not a Go2's. To try it all the same, put `trained_on: {robot}` in surefoot.yaml."
        )
    return [f"It was trained on the {robot.upper()}, and not on a Go2."]


def _named(found: dict[str, Path]) -> tuple[str, str] | None:
    clues: list[tuple[Any, str]] = []
    if env := found.get("env"):
        settings = _readable(env)
        clues += [(_at(settings, key), f"{env}: {key}") for key in _ASSETS]
    if config := found.get("rl_sar"):  # its one key is robot/name
        clues += [(str(key).partition("/")[0], f"{config}: {key}") for key in _readable(config)]
    for text, where in clues:
        # The file and its folder: a folder further up may be named after anything.
        for part in str(text or "").lower().split("/")[:-3:-1]:
            if names := _ROBOTS.findall(part):
                return "go2" if "go2" in names else names[0], where
    return None


def _readable(path: Path) -> Any:
    try:
        return read_yaml(path) or {}
    except InputError:  # its importer reports that, if it matters
        return {}


def _at(data: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        data = data.get(key) if isinstance(data, dict) else None
    return data
