"""The base of every config section, which takes names as people type them."""

import difflib
import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator, model_validator


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys and non-finite numbers.

    Keys and fixed choices may be spelt in any way that `fold` makes equal.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,  # YAML reads a name such as 2 as a number
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _keys_as_typed(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return {} if data is None else data  # a section whose lines are all commented out
        if data.keys() <= _field_names(cls):  # the usual case, met thousands of times in a hunt
            return dict(data)
        names, respelt = {fold(name): name for name in cls.model_fields}, {}
        for key, value in data.items():
            name = names.get(fold(key), str(key))
            if name in respelt:
                raise ValueError(f"{name}: given twice, once as '{key}'. Keep one")
            # Pydantic's complaint about an unknown key quotes its value, so that becomes the hint.
            unknown = name not in cls.model_fields and cls.model_config["extra"] == "forbid"
            respelt[name] = suggestion(key, cls.model_fields) if unknown else value
        return respelt

    @field_validator("*", mode="wrap")
    @classmethod
    def _values_as_typed(cls, value: Any, check: Callable[[Any], Any]) -> Any:
        try:
            result = check(value)
        except ValidationError as error:
            expected = "".join(each.get("ctx", {}).get("expected", "") for each in error.errors())
            choices = {fold(choice): choice for choice in re.findall("'(.*?)'", expected)}
            if expected.isdecimal():  # a version, in quotes
                choices = {expected: int(expected)}
            if not choices:
                raise
            return check(_respelt(value, choices))
        if _has_flag(value) and not _has_flag(result):  # pydantic takes `yes` for the number 1
            raise ValueError(f"should be a valid number (found {value})")
        return result


@functools.cache
def _field_names(section: type[Settings]) -> frozenset[str]:
    return frozenset(section.model_fields)


def _respelt(value: Any, choices: dict[str, Any]) -> Any:
    if isinstance(value, list | tuple):
        return [_respelt(item, choices) for item in value]
    return choices.get(fold(value), value)


def _has_flag(value: Any) -> bool:
    return any(map(_has_flag, value)) if isinstance(value, list | tuple) else type(value) is bool


def suggestion(word: object, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else lists them all."""
    choices = list(choices)
    near = difflib.get_close_matches(fold(word), choices, n=1, cutoff=0.7)
    return f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(choices)}."


def fold(word: object) -> str:
    """One spelling for a name typed in any letter case, with hyphens, spaces or underscores."""
    return re.sub(r"[-\s]+", "_", str(word).strip().lower())


def dotted(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value of nested settings, by a name such as `safety.max_tilt`."""
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from dotted(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def ordered(pair: tuple[float, float]) -> tuple[float, float]:
    """Validates a range."""
    if pair[0] > pair[1]:
        raise ValueError(f"{list(pair)} runs backwards; write [low, high]")
    return pair
