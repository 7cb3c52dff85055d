"""Which of a trainer's files describe a policy, and how they add up to one draft."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.errors import InputError
from surefoot.files import read_text, read_yaml
from surefoot.policy_export.importers import isaac_lab, leapp, mjlab, rl_gym, rl_sar, unitree
from surefoot.policy_export.importers.draft import Draft, reading
from surefoot.policy_export.importers.user_file import (
    UserFile,
)
from surefoot.policy_export.joint_names import joint_order, per_joint
from surefoot.policy_export.locating import PolicyFiles
from surefoot.policy_export.senses import HEIGHT_SCAN
from surefoot.policy_export.terms import is_user_term
from surefoot.settings import fold

_HARMLESS_CLIP = 100  # no sound observation reaches it

# Set apart by anything but a letter or a digit, as in unitree_a1/a1.usd.
_ROBOTS = re.compile(
    r"(?<![a-z0-9])(?:unitree)?(go2w|go[12]|a[12]|b2w|b[12]|aliengo|laikago|anymal|spot|lite3|x30"
    r"|cyberdog2?|mini_cheetah|solo12|hyq|barkour|[gh]1)(?![a-z0-9])"
)
_ASSETS = (
    "scene.robot.spawn.usd_path",
    "scene.robot.spawn.asset_path",
    "robot.spawn.usd_path",
    "robot.spawn.asset_path",
    "scene.entities.robot.spec_fn",
)


def read_trainer_files(
    files: PolicyFiles, model: bytes, metadata: dict[str, str], user: UserFile
) -> tuple[Draft, UserFile]:
    found = dict(files.found)
    if files.named in ("env", "descriptors"):
        found.pop("deploy", None)
    if "leapp" in found:
        env = isaac_lab.read_env(found["env"], None, None) if "env" in found else Draft()
        return leapp.read_leapp(found["leapp"], model, env), user
    if "rl_sar" in found:
        return rl_sar.read_rl_sar(found["rl_sar"], user.ignore), user
    if "rl_gym" in found:
        return rl_gym.read_rl_gym(found["rl_gym"], user.ignore), user
    if "deploy" in found and mjlab.is_mjlab(metadata):
        draft = unitree.read_deploy(found["deploy"], "mjlab", user.ignore)
        _cross_check(draft, mjlab.read_metadata(files.model, metadata, None))
        _fill_in(draft, found, lambda env: mjlab.read_metadata(files.model, metadata, env))
    elif "deploy" in found:
        trainer: unitree.Trainer = "isaaclab" if _is_isaac_lab(found.get("env")) else None
        draft = unitree.read_deploy(found["deploy"], trainer, user.ignore)
        _fill_in(draft, found, lambda env: isaac_lab.read_env(env, found.get("agent"), None))
    elif mjlab.is_mjlab(metadata):
        draft = mjlab.read_metadata(files.model, metadata, found.get("env"))
    elif "env" in found:
        draft, user = _read_isaac_lab(files, user)
    elif "descriptors" in found:
        draft = isaac_lab.read_descriptors(found["descriptors"])
    else:
        draft = Draft()
    if agent := found.get("agent"):  # the trainer's wrapper clips, whatever describes the task
        with reading(agent, "clip_actions"):
            settings = read_yaml(agent) or {}
            rl_games = (settings.get("params") or {}).get("env") or {}
            if (limit := rl_games.get("clip_observations", math.inf)) < _HARMLESS_CLIP:
                draft.notes.append(f"clip_observations, {limit}, is not applied. Clip each term.")
            if (clip := (rl_games or settings).get("clip_actions")) not in (None, math.inf):
                draft.fields["action_clip"] = clip
                draft.sources.append(agent)
    return draft, user


def _fill_in(draft: Draft, found: dict[str, Path], read: Callable[[Path], Draft]) -> None:
    """Takes from env.yaml what a deploy.yaml leaves out: the targets' clip, and the scan."""
    scans = [term for term in draft.terms if term.fields["term"] == HEIGHT_SCAN]
    witness = Draft()
    if "env" in found:
        with suppress(InputError):  # a fork's, which deploy.yaml stands in for
            witness = read(found["env"])
    if draft.fields.get("target_clip") is None and witness.fields.get("target_clip"):
        draft.fields["target_clip"] = witness.fields["target_clip"]
        draft.sources.append(found["env"])
    stated = next((term.fields for term in witness.terms if "offset" in term.fields), None)
    for term in scans if not is_user_term(HEIGHT_SCAN) else ():
        term.fields["params"] = {}
        if stated and "scan" in witness.fields:
            term.fields |= {"offset": stated["offset"], "params": stated.get("params", {})}
            draft.fields["scan"] = witness.fields["scan"]
            draft.sources.append(found["env"])
            draft.notes += witness.notes


def _is_isaac_lab(env: Path | None) -> bool:
    return env is not None and "isaaclab" in read_text(env)


def _read_isaac_lab(files: PolicyFiles, user: UserFile) -> tuple[Draft, UserFile]:
    """Here the user's `joints` is the simulator's order, from which env.yaml's terms select."""
    order, source = None, None
    if (stated := user.description_fields().get("joints")) is not None:
        with reading(files.found["user"], "joints"):
            order = joint_order(stated)
        user = user.model_copy()
        user.model_fields_set.discard("joints")  # so that it does not replace the actions' order
    elif source := files.found.get("descriptors"):
        order = isaac_lab.read_simulator_order(source)
    elif source := next(iter(sorted(files.root.glob("leapp/*.yaml"))), None):
        order = leapp.read_simulator_order(source)
    draft = isaac_lab.read_env(files.found["env"], files.found.get("agent"), order)
    draft.sources += [source] if source else []
    return draft, user


def _cross_check(draft: Draft, witness: Draft) -> None:
    """A deploy.yaml is often a neighbour's copy, while the metadata came with the weights."""
    ours, theirs = ([term.fields["term"] for term in each.terms] for each in (draft, witness))
    if ours != theirs and sorted(ours) == sorted(theirs):
        draft.doubts["observations"] = f"the model's metadata has the order {', '.join(theirs)}"
    joints = draft.fields["joints"]
    if joints is None:
        return
    if tuple(joints) != witness.fields["joints"]:
        order = ", ".join(name.removesuffix("_joint") for name in witness.fields["joints"])
        draft.doubts["joints"] = f"disagrees with the model's metadata, which has {order}"
        return
    for field in "default_pose", "action_scale", "kp", "kd":
        if draft.fields.get(field) is None or witness.fields[field] is None:
            continue
        with reading(witness.sources[0], witness.labels[field]):
            recorded = per_joint(witness.fields[field], joints)
        # One file is rounded to three figures, the other to three decimals.
        if not np.allclose(per_joint(draft.fields[field], joints), recorded, 0.006, 0.001):
            problem = f"disagrees with the model's metadata, which has {witness.fields[field]}"
            if field in ("kp", "kd"):  # people tune these, and exporters have got them wrong
                draft.notes.append(f"{field} in deploy.yaml {problem}.")
            else:
                draft.doubts[field] = problem


def robot_notes(found: dict[str, Path], admitted: str | None) -> list[str]:
    """Refuses another robot's policy, unless the user has `admitted` that robot by name.

    Many robots share the Go2's joints, so only the trainer's files can tell.
    """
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
    if config := found.get("rl_gym"):
        clues.append((_at(_readable(config), "xml_path"), f"{config}: xml_path"))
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
