"""The short YAML in which a user describes a policy, or supplies what its files leave open."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, create_model

from surefoot.files import read_yaml, validate
from surefoot.policy_export.description import MAX_HISTORY, PolicyDescription, Term
from surefoot.policy_export.importers.draft import Draft, DraftTerm, term_name
from surefoot.settings import Settings, fold

FILE_NAME = "surefoot.yaml"
PRESETS = Path(__file__).parents[2] / "configs" / "policy_presets"
Part = Literal["frame", "history", "earlier"]  # a history has the current frame, and earlier not


class UserFile(Settings):
    """A user's YAML. It also takes every field of `PolicyDescription`, validated once merged."""

    model: str | None = None  # a model, or a trainer's folder; relative to this file
    preset: Literal["legged_gym", "legged_gym_rough", "genesis", "playground"] | None = None
    encoder: str | None = None  # a first model, whose output joins the observation
    latent: Literal["first", "last"] = "last"  # where it does
    trained_on: str | None = None  # another robot, whose policy is to be tried all the same
    observations: list[Term] | None = None
    terms: dict[str, Any] = Field(default_factory=dict)  # changes, by the trainer's term names
    history_length: int | None = Field(None, ge=1, le=MAX_HISTORY)  # for every term
    # What each input takes of the terms, by its name; or the parts of the only input, in order.
    inputs: dict[str, Part] | Annotated[list[Part], Field(max_length=3)] | None = None
    activation: str | None = None  # of a checkpoint's hidden layers
    ignore: list[str] = Field(default_factory=list)  # a fork's keys that change nothing here

    def description_fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SHARED if name in self.model_fields_set}


_SHARED: dict[str, Any] = {
    name: (Any, None) for name in PolicyDescription.model_fields if name != "observations"
}
_Complete = create_model("UserFile", __base__=UserFile, **_SHARED)


def read_user_file(path: Path) -> UserFile:
    return validate(_Complete, read_yaml(path), path)


def read_preset(user: UserFile) -> UserFile:
    """With whatever it leaves to a preset of its own filled in."""
    if user.preset is None:
        return UserFile()
    preset, whole = read_user_file(PRESETS / f"{user.preset}.yaml"), Draft()
    overlay(whole, preset)
    fields = whole.fields | {"observations": [term.fields for term in whole.terms]}
    return _Complete(**fields, activation=preset.activation or read_preset(preset).activation)


def overlay(draft: Draft, user: UserFile) -> None:
    """Puts the user's values over the trainer's, and both over the preset's."""
    preset = read_preset(user)
    # What only repeats the joint order or the pose must follow a correction to them.
    if draft.fields.get("action_offset") == draft.fields.get("default_pose"):
        draft.fields["action_offset"] = None
    for each in draft.terms:
        if list(each.fields.get("select") or ()) == list(draft.fields.get("joints") or ()):
            each.fields["select"] = None
        if user.history_length:
            each.fields |= {"history": user.history_length, "ages": None}
    stated = {name: value for name, value in draft.fields.items() if value is not None}
    draft.fields = preset.description_fields() | stated | user.description_fields()
    usual = {term.term: term.model_dump(exclude_unset=True) for term in preset.observations or ()}
    if listed := user.observations or (not draft.terms and preset.observations):
        draft.terms = []
        for term in listed:
            name = term_name(term.term)
            trainers = draft.term_fields.get(name, {})
            stated = {key: value for key, value in trainers.items() if value is not None}
            own = term.model_dump(exclude_unset=True) if user.observations else {}
            fields = trainers | usual.get(name, {}) | stated | own
            fields["term"] = name
            fields["params"] = {fold(k): v for k, v in fields.get("params", {}).items()}
            if user.history_length and not term.ages:
                fields.setdefault("history", user.history_length)
            draft.terms.append(DraftTerm(term.term, fields))
    for name in user.model_fields_set:
        draft.doubts.pop(name, None)
        draft.labels.pop(name, None)


def repeat_for_inputs(draft: Draft, user: UserFile) -> None:
    """Lists the terms once for each part of `inputs`."""
    if not user.inputs:
        return
    parts = (
        user.inputs.items() if isinstance(user.inputs, dict) else [(None, p) for p in user.inputs]
    )
    order = fold(draft.fields.get("history_order"))
    draft.terms = [
        DraftTerm(term.name, term.fields | _frames(term, part, order) | {"input": name}, term.doubt)
        for name, part in parts
        for term in draft.terms
    ]


def _frames(term: DraftTerm, part: Part, order: str) -> dict[str, Any]:
    if part == "frame":
        return {"history": 1, "ages": None}
    step = {"oldest_first": -1, "newest_first": 1}.get(order)
    ages = term.fields.get("ages") or range(term.fields.get("history", 1))
    if part == "history" or not (step or term.fields.get("ages") or len(ages) == 1):
        return {}  # an order that is not stated is asked for
    ages = term.fields.get("ages") or ages[::step]
    return {"history": 1, "ages": [age + 1 for age in ages]}
