"""From a draft to a description, or to the YAML that the user must write to close its gaps."""

import json
import math
import re
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from surefoot.errors import InputError
from surefoot.files import validate
from surefoot.go2.joints import LEGS
from surefoot.policy_export.description import PolicyDescription, Term, open_history_choices
from surefoot.policy_export.importers.draft import Draft, DraftTerm, term_name
from surefoot.policy_export.locating import PolicyFiles
from surefoot.policy_export.senses import HEIGHT_SCAN
from surefoot.policy_export.terms import USER_TERMS_VARIABLE, is_user_term, known_terms
from surefoot.settings import fold, suggestion

# A Go2's state holds no map, camera feed or position.
_UNAVAILABLE = re.compile(
    r"height_(scan|map|meas)|heights|scan|depth|image|camera|lidar|ray_?cast|root_pos|body_pos"
    r"|(foot|feet)_height|contact_force|wrench|friction|privileged"
)
REQUIRED = ("period", "joints", "default_pose", "kp", "kd", "action_scale", "observations")
# Placeholders, not examples: a value pasted unread would be a guess.
_TEMPLATES = {
    "period": "<seconds between the policy's steps, such as 0.02>",
    "joints": "<urdf, breadth_first, sdk, or the twelve names in order>\n"
    "  # Print the simulator's order in the training code: robot.joint_names, or dof_names.\n"
    "  # urdf is FL, FR, RL, RR leg by leg; breadth_first is all hips, all thighs, all calves.",
    "default_pose": "<twelve angles in the order of joints, or {pattern: angle, ...}>",
    "kp": "<one number, twelve, or {hip: ..., thigh: ..., calf: ...}>",
    "kd": "<one number, twelve, or {hip: ..., thigh: ..., calf: ...}>",
    "action_scale": "<radians for a unit of action: one number, or twelve>",
    "action_offset": "<null for the default pose, or twelve angles>",
    "scan": "{x: <[first, last] ahead>, y: <[first, last] left>, step: <m>, fastest: <x or y>}\n"
    "  # From one value to the next, x changes in Isaac Lab and mjlab, and y in legged_gym.\n"
    "  # The term is z_base - z_ground. Isaac Lab and legged_gym give it `offset: 0.5`.",
    "history_layout": "<term_major or frame_major>",
    "history_order": "<oldest_first or newest_first>",
    "history_fill": "<repeat or zeros>",
    "observations": "  # one line for each term, in the order of training\n"
    "  - {term: <name>, scale: <number>, history: <frames>}",
}
_NAMES_ALONE = "[<the terms' names, in the order of training>]  # the config has their scales"

_FRAMES = {
    42: "gravity, command, joint angles, joint speeds, last action",
    45: "gyro, gravity, command, joint angles, joint speeds, last action, as in `preset: genesis`",
    47: "the usual 45 and a gait phase, as in Unitree's mjlab task",
    48: "the usual 45 and linear velocity, as in `preset: legged_gym` or `playground`",
    70: "walk-these-ways: gravity, 15 commands, joint angles and speeds, two actions, four clocks",
    232: "the usual 45 and a height scan of 187",
    235: "the usual 48 and a height scan of 187, as in `preset: legged_gym_rough`",
}
_CONFIG_SUFFIXES = (".yaml", ".yml", ".json", ".toml", ".pkl", ".py")
_MOST_LISTED = 8


def change_terms(draft: Draft, changes: dict[str, Any], source: Path | None) -> None:
    """Applies the `terms:` section of the user's file."""
    for name, change in changes.items():
        named = [term for term in draft.terms if fold(term.name) == fold(name)]
        if not named:
            known = suggestion(name, [term.name for term in draft.terms])
            raise InputError(f"{source}: terms.{name}: the policy has no such term. {known}")
        given = {fold(k): v for k, v in change.items()} if isinstance(change, dict) else None
        stated = change if given is None else {"term": name} | given
        fields = validate(Term, stated, f"{source}: terms.{name}").model_dump(exclude_unset=True)
        renamed = given is None or "term" in given
        kind = term_name(fields.pop("term"))
        params = {fold(key): value for key, value in fields.pop("params", {}).items()}
        for term in named:
            if renamed:  # the trainer's parameters were for its own function
                term.doubt, term.fields["term"] = "", kind
                _keep_accepted_params(term)
            term.fields |= fields | {"params": term.fields.get("params", {}) | params}


def _keep_accepted_params(term: DraftTerm) -> None:
    kind = known_terms().get(term.fields["term"])
    params = term.fields.get("params", {})
    term.fields["params"] = {k: v for k, v in params.items() if kind and kind.accepts(k)}


def complete(
    draft: Draft, user_file: Path, files: PolicyFiles, hint: Callable[[], str] = str
) -> PolicyDescription:
    """`user_file` is where the user's YAML is, or should go. `hint` follows any question."""
    source = " + ".join(map(str, draft.sources or [files.model]))
    _refuse_unavailable(draft, source)
    for term in draft.terms:
        if is_user_term(term.fields["term"]):
            _keep_accepted_params(term)
    terms = tuple(
        validate(Term, _stated(term), f"{source}: observations: {term.name}")
        for term in draft.terms
    )
    fields = draft.fields | {"observations": terms or None}
    if not any(term.term == HEIGHT_SCAN or is_user_term(term.term) for term in terms):
        fields["scan"] = None  # the trainer's or a preset's, for a term that the user has replaced
        draft.doubts.pop("scan", None)
    gaps = {name: "not stated" for name in REQUIRED if fields.get(name) is None}
    if any(term.term == HEIGHT_SCAN for term in terms) and not is_user_term(HEIGHT_SCAN):
        gaps |= {} if fields.get("scan") else {"scan": "the height scan's points are not stated"}
    gaps |= dict.fromkeys(open_history_choices(terms, fields), "not stated") | draft.doubts
    reasons = [f"{_labelled(name, draft)}: {reason}" for name, reason in gaps.items()]
    templates = _TEMPLATES | ({"observations": _NAMES_ALONE} if draft.term_fields else {})
    lines = [f"{name}: {templates[name]}" for name in gaps]
    if open_terms := {term.name: gap for term in draft.terms if (gap := _term_gap(term))}:
        reasons += [f"observation '{name}': {gap[0]}" for name, gap in open_terms.items()]
        lines += ["terms:", *(f"  {name}: {gap[1]}" for name, gap in open_terms.items())]
    if reasons:
        raise InputError(_request(source, reasons, lines, user_file, files) + hint())

    fields["notes"] = [*(fields.get("notes") or ()), *draft.notes]
    try:
        return validate(PolicyDescription, fields, source)
    except InputError as error:
        message = str(error).removeprefix(f"{source}: ")
        message = re.sub(r"(?m)^( *)(\w+)", lambda m: m[1] + _labelled(m[2], draft), message)
        if draft.sources != [user_file]:
            message += f"\nCorrect it there, or give the right value in {user_file}."
        raise InputError(f"{source}: {message}") from None


def _stated(term: DraftTerm) -> dict[str, Any]:
    return {name: value for name, value in term.fields.items() if value is not None}


def _labelled(name: str, draft: Draft) -> str:
    label = draft.labels.get(name, name)
    return name if label == name else f"{name} ({label})"


def _refuse_unavailable(draft: Draft, source: str) -> None:
    origins: dict[str, list[str]] = {}
    for term in draft.terms:
        if kind := known_terms().get(term.fields["term"]):
            origin: str = kind.origin
        else:
            hidden = _UNAVAILABLE.search(f"{term.fields['term']} {fold(term.name)}")
            origin = "unavailable" if hidden else "unknown"
        origins.setdefault(origin, []).append(term.name)
    if "unavailable" in origins:
        listing = "".join(f"\n  {key}: {', '.join(names)}" for key, names in origins.items())
        raise InputError(
            f"{source}: observations: a Go2 cannot sense "
            f"{', '.join(origins['unavailable'])}, and zeros would mislead the policy.{listing}\n"
            "If it is the ground's height on a grid, say `terms: {NAME: height_scan}` in your "
            "YAML. If a program of yours can supply it, declare `outside: {NAME: {size: N}}` and "
            "say `terms: {NAME: {term: outside, params: {channel: NAME}}}`. Otherwise train "
            f"without it, or register a term of that name in a file named by {USER_TERMS_VARIABLE}."
        )


def _term_gap(term: DraftTerm) -> tuple[str, str] | None:
    """What is open about a term, and the YAML that settles it."""
    kind = known_terms().get(term.fields["term"])
    if kind is None or term.doubt:
        hint = suggestion(term.fields["term"], known_terms())
        return f"{term.doubt or 'is no term that Surefoot has'}. {hint}", "<the term that it is>"
    if term.fields["term"] == HEIGHT_SCAN and not kind.is_users and "offset" not in term.fields:
        return "what is taken from z_base - z_ground is not stated", "{offset: <m, such as 0.5>}"
    if term.fields.get("scale", 1.0) is None:
        return "its scale in training is not stated", "{scale: <one number, or one for each value>}"
    params = term.fields.get("params", {})
    missing = [
        name
        for name, required in kind.parameters().items()
        if params.get(name) is None and (required or name in params)
    ]
    if missing:
        blanks = ", ".join(f"{name}: <value>" for name in missing)
        meaning = f" {kind.read.__doc__}" if kind.read.__doc__ else ""
        return f"{' and '.join(missing)} not stated.{meaning}", f"{{params: {{{blanks}}}}}"
    if kind.elements == LEGS and not term.fields.get("select"):
        return "the order of the feet is not stated", "{select: <such as [FL, FR, RL, RR]>}"
    return None


def _request(
    source: str, reasons: list[str], lines: list[str], file: Path, files: PolicyFiles
) -> str:
    text = f"{source}: some things are left open, and a guess could break the robot.\n"
    text += textwrap.indent("\n".join(reasons), "  ")
    text += f"\n{'Add' if file.exists() else 'Write'} this in {file}:\n\n"
    text += textwrap.indent("\n".join(lines), "    ") + "\n"
    if any(line.startswith("observations:") for line in lines):
        text += f"\nThe terms: {', '.join(known_terms())}."
        text += "\nA trainer's stock values come with `preset: legged_gym`, `legged_gym_rough`, "
        text += "`genesis` or `playground`."
    if any(line.startswith(("observations:", "terms:")) for line in lines):
        text += f"\nTo add a term, set {USER_TERMS_VARIABLE} to a Python file that registers it."
    if not (file.exists() or files.named == "rl_gym"):  # which the model does not lead back to
        quoted = json.dumps(str(files.model.absolute()), ensure_ascii=False)
        text += f"\nTo keep the YAML elsewhere, add `model: {quoted}` and pass it as the policy."
    return text.rstrip()


def hints(files: PolicyFiles, read: list[Path]) -> str:
    """Lines on the model's inputs, and on the files beside it that are not among `read`."""
    return "".join(f"\n{line}" for line in (*_inputs(files), *_unread(files, read)))


def _inputs(files: PolicyFiles) -> Iterator[str]:
    from surefoot.policy_export.converting import ports_of  # late: it loads onnx

    widths = {name: math.prod(shape) for name, shape in ports_of(files.model)[0].items()}
    for name, width in widths.items():
        fitting = [
            f"\n  {f'{width // size} frames of ' * (width > size)}{size}: {terms}"
            for size, terms in _FRAMES.items()
            if width % size == 0
        ]
        known = "Known layouts of that width, whose order and scales vary:" + "".join(fitting)
        called = f" '{name}'" if name else ""
        yield f"The model's input{called} takes {width} values. {known if fitting else ''}".rstrip()
    if len(widths) == 2:
        frame, history = sorted(widths, key=widths.__getitem__)
        if widths[history] % widths[frame] == 0:
            yield (
                f"If '{history}' takes {widths[history] // widths[frame]} frames like '{frame}', "
                "list the terms once and add this line:\n\n"
                f"    inputs: {{{frame}: frame, {history}: history}}\n\n"
                "Write `earlier` for `history` if the trainer leaves the current frame out of it."
            )


def _unread(files: PolicyFiles, read: list[Path]) -> Iterator[str]:
    folders = dict.fromkeys([files.model.parent, files.root, files.root / "params"])
    known = {path.resolve() for path in (*read, *files.found.values())}
    unread = [
        path
        for folder in folders
        for path in sorted(folder.glob("*"))
        if path.suffix.lower() in _CONFIG_SUFFIXES and path.resolve() not in known
    ]
    if unread:
        names = ", ".join(map(str, unread[:_MOST_LISTED])) + ", ..." * (len(unread) > _MOST_LISTED)
        yield f"These files lie beside it and were not read; they may hold the answers: {names}."
    if any(path.name == "cfgs.pkl" for path in unread):
        yield (
            "cfgs.pkl is where Genesis keeps its settings. A pickle can run code, so it is never "
            "opened. `preset: genesis` supplies the values of its stock Go2 task."
        )
