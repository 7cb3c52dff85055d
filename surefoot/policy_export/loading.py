"""A policy from whatever a trainer left: a folder, a model, a config, or our own export."""

import functools
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from surefoot.errors import InputError
from surefoot.policy_export.completion import REQUIRED, change_terms, complete, hints
from surefoot.policy_export.importers.draft import Draft, DraftTerm
from surefoot.policy_export.importers.user_file import (
    FILE_NAME,
    UserFile,
    overlay,
    read_preset,
    read_user_file,
    repeat_for_inputs,
)
from surefoot.policy_export.inference import (
    VERSION_KEY,
    WidthError,
    blaming,
    parse_onnx,
    read_model_bytes,
)
from surefoot.policy_export.locating import TORCH_SUFFIXES, PolicyFiles, locate, with_neighbours
from surefoot.policy_export.observation import Observer
from surefoot.policy_export.other_kinds import (
    OtherKindError,
    refuse_camera,
    refuse_other_actions,
    refuse_other_body,
)
from surefoot.policy_export.policy import Policy
from surefoot.policy_export.terms import user_term_files
from surefoot.policy_export.trainer_files import read_trainer_files, robot_notes


class Imported(NamedTuple):
    policy: Policy
    sources: list[Path]  # the model first


def load_policy(path: Path) -> Policy:
    """`path` may also be the name of a bundled policy. No code in any of the files is run."""
    return import_policy(path).policy


def import_policy(path: Path, run_torchscript: bool = False) -> Imported:
    try:
        files = locate(path)
        try:
            return _import(files, run_torchscript)
        except OtherKindError:
            raise
        except InputError:
            _refuse_other_kinds(files)
            raise
    except OSError as error:
        where = error.filename or path
        raise InputError(f"{where}: cannot be read ({error.strerror}). Check the path.") from None


def _refuse_other_kinds(files: PolicyFiles) -> None:
    """A model that can never run is told so, in place of questions about its details."""
    from surefoot.policy_export.converting import ports_of  # late: it loads onnx

    inputs, actions = ports_of(files.model)
    with blaming(files.model):
        refuse_other_body(actions)
        if not _feeds_own_inputs(files):
            refuse_camera(inputs)


def _feeds_own_inputs(files: PolicyFiles) -> bool:
    with suppress(InputError):
        user = with_neighbours(files).found.get("user")
        if user and read_user_file(user).description_fields().get("outside"):
            return True
    return bool(user_term_files())


def _import(files: PolicyFiles, run_torchscript: bool) -> Imported:
    model = read_model_bytes(files.model)
    is_torch = files.model.suffix.lower() in TORCH_SUFFIXES
    is_export = not is_torch and VERSION_KEY.encode() in model
    if is_export:  # complete in itself, whatever lies beside it
        with blaming(files.model):
            policy = Policy.from_bytes(model)
        if files.named != "user":
            return Imported(policy, [files.model])
    else:
        files = with_neighbours(files)
    user_path = files.found.get("user")
    user = read_user_file(user_path) if user_path else UserFile()
    with blaming(user_path or files.model):
        refuse_other_actions(user.description_fields().get("action_type"))
    if is_export:
        terms = [DraftTerm(each.term, dict(each)) for each in policy.description.observations]
        draft = Draft([files.model], dict(policy.description), terms)
    else:
        model, metadata = (model, {}) if is_torch else parse_onnx(files.model, model)
        notes = robot_notes(files.found, user.trained_on)
        try:
            draft, user = read_trainer_files(files, model, metadata, user)
        except InputError as error:
            if not _suffices(user):
                raise
            reason = str(error).partition("\n")[0]
            draft = Draft(notes=[f"Only your YAML is used. The trainer's is unreadable: {reason}"])
        draft.notes += notes
    if user_path:
        draft.sources.append(user_path)
    overlay(draft, user)
    change_terms(draft, user.terms, user_path)
    repeat_for_inputs(draft, user)
    hint = functools.partial(hints, files, draft.sources)
    description = complete(draft, user_path or files.root / FILE_NAME, files, hint)
    encoder = [files.found["encoder"]] if "encoder" in files.found else []
    sources = list(dict.fromkeys([files.model, *encoder, *draft.sources]))
    try:
        if not is_export:
            from surefoot.policy_export.converting import convert  # late: it loads onnx

            with blaming(*sources):
                sizes = Observer(description).inputs
            model, made = convert(files, model, user, sizes, run_torchscript)
            description = description.changed(notes=(*description.notes, *made))
        with blaming(*sources):
            return Imported(Policy(model, description), sources)
    except WidthError as error:
        raise InputError(f"{error}{hint()}") from None


def _suffices(user: UserFile) -> bool:
    """Whether it describes the whole policy. A bare preset only fills the trainer's gaps."""
    stated = user.model_fields_set | read_preset(user).model_fields_set
    return user.observations is not None and {*REQUIRED} <= stated
