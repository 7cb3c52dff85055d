"""Pydantic's complaints about a user's data, as sentences that name file, key and fix."""

import re
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from surefoot.errors import InputError
from surefoot.settings import Settings

_ERRORS_SHOWN = 5
_UNION_BRANCH = re.compile(r"\[|^(constrained-)?(float|int|str|bool)$")

Model = TypeVar("Model", bound=Settings)


class UnknownKeyError(InputError):
    """Among the faults of some data is a key that its model lacks."""


def validate(model: type[Model], data: Any, source: Path | str) -> Model:
    """`data` as a `model`. Raises InputError."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key is the cause of the missing one, so it comes first.
        found = sorted(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        causes: dict[tuple[str, ...], ErrorDetails] = {}
        for each in found:  # one line for a whole list of bad items
            field = tuple(part for part in each["loc"] if isinstance(part, str))
            if each["type"] != "too_short" or not any(key[: len(field)] == field for key in causes):
                causes.setdefault(field, each)
        problems = list(dict.fromkeys(_explain(each) for each in causes.values()))
        if len(problems) > _ERRORS_SHOWN:
            problems[_ERRORS_SHOWN:] = [f"and {len(problems) - _ERRORS_SHOWN} more."]
        kind = UnknownKeyError if found[0]["type"] == "extra_forbidden" else InputError
        raise kind(f"{source}: " + "\n  ".join(problems)) from None


def _explain(error: ErrorDetails) -> str:
    parts = [part for part in error["loc"] if not _UNION_BRANCH.search(str(part))]
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts)
    where = f"{where.lstrip('.')}: " if where else ""
    if error["type"] == "extra_forbidden":
        return f"{where}unknown key. {error['input']}"
    if error["type"] == "missing":
        return f"{where}missing. Add it."
    if error["type"] == "too_short" and error["input"] in ([], ()):
        return f"{where}there are none. Add at least {error['ctx']['min_length']}."
    if error["type"] == "value_error":
        return where + error["msg"].removeprefix("Value error, ").rstrip(".") + "."
    value = repr(error["input"])
    value = value if len(value) <= 60 else value[:57] + "..."
    if error["type"] == "model_type":
        return f"{where}should hold 'key: value' lines, not {value}."
    comma = " Write decimals with a point." if re.fullmatch(r"'[-+]?\d+,\d+'", value) else ""
    message = re.sub(r"^Input | after validation|, unable to parse.*", "", error["msg"])
    return f"{where}{message[0].lower()}{message[1:]} (found {value}).{comma}"
