"""Reading the files that people write, and refusing bad ones with one clear message."""

import csv
import difflib
import re
from collections.abc import Hashable, Iterable, Iterator
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from surefoot.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

MAX_TEXT_BYTES = 2 * 2**20  # Isaac Lab's env.yaml, the largest that we meet, is about 30 kB
MAX_YAML_DEPTH = 40
MAX_YAML_VALUES = 200_000  # with aliases expanded
_ERRORS_SHOWN = 5

Model = TypeVar("Model", bound=BaseModel)


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    if len(data) > limit:
        raise InputError(
            f"{path}: larger than the limit of {limit / 2**20:g} MiB. Check that it is the "
            "right file."
        )
    return data


def read_text(path: Path) -> str:
    """UTF-8 text without its byte order mark. Line ends are left as they are."""
    try:
        return read_bytes(path, MAX_TEXT_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8. Save it as UTF-8.") from None


def csv_rows(lines: list[str]) -> "Reader":
    """The rows of a table that starts with its header, split on the delimiter that this uses."""
    return csv.reader(lines, delimiter=max(",;\t", key=lines[0].count), skipinitialspace=True)


def plain_number(cell: str) -> str:
    """A cell as `float` reads it. Nobody groups thousands here, so a comma is a decimal mark."""
    return cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")


def read_yaml(path: Path) -> Any:
    """Plain data, or None for an empty file. Python tags are read as data and never run."""
    data = read_bytes(path, MAX_TEXT_BYTES)
    try:
        _check_extent(data)
        documents = [each for each in yaml.load_all(data, _Loader) if each is not None]
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        line = b"".join(data.splitlines()[number : number + 1])[:80].decode(errors="replace")
        hint = " Indent with spaces, not tabs." if "\t" in line else ""
        raise InputError(
            f"{path}, line {number + 1}: not usable YAML: {error.problem}, at {line!r}.{hint}"
        ) from None
    except yaml.reader.ReaderError as error:
        raise InputError(
            f"{path}: byte {error.position} is not text ({error.reason}). Save it as UTF-8."
        ) from None
    except (ValueError, KeyError) as error:  # a scalar that contradicts its own tag
        raise InputError(f"{path}: not usable YAML: {error}.") from None
    if len(documents) > 1:
        raise InputError(f"{path}: holds {len(documents)} YAML documents. Remove the '---' line.")
    return documents[0] if documents else None


def _check_extent(data: bytes) -> None:
    """Refuses deep nesting and alias bombs from the event stream, before anything is built."""
    anchored: dict[str | None, tuple[int, int]] = {}  # values and levels under each anchor
    opened: list[tuple[str | None, int]] = []
    deepest, values = [0], 0
    for event in yaml.parse(data, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            anchored.pop(event.anchor, None)
            opened.append((event.anchor, values))
            deepest.append(len(opened))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            depth = deepest.pop()
            anchored[anchor] = (values - before, depth - len(opened))
            deepest[-1] = max(deepest[-1], depth)
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = (1, 0)
            values += 1
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchored:
                raise _refusal(f"*{event.anchor} names no finished anchor", event)
            values += anchored[event.anchor][0]
            deepest[-1] = max(deepest[-1], len(opened) + anchored[event.anchor][1])
        if deepest[-1] > MAX_YAML_DEPTH:
            raise _refusal(f"nested past the limit of {MAX_YAML_DEPTH} levels", event)
        if values > MAX_YAML_VALUES:
            raise _refusal(f"past the limit of {MAX_YAML_VALUES} values, aliases included", event)


def _refusal(problem: str, where: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=where.start_mark)


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise _refusal(f"'{key.value}' is given twice; keep one", key)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def inert(self, name: str, node: yaml.Node) -> Any:
        if isinstance(node, yaml.SequenceNode):
            return self.construct_sequence(node, deep=True)
        if isinstance(node, yaml.MappingNode):
            return self.construct_mapping(node, deep=True)
        return node.value or name.removeprefix("name:")

    def integer(self, node: yaml.ScalarNode) -> int:
        # YAML 1.1 reads 010 as eight.
        decimal = re.fullmatch(r"[-+]?\d+", node.value)
        return int(node.value) if decimal else self.construct_yaml_int(node)


_Loader.add_multi_constructor("tag:yaml.org,2002:python/", _Loader.inert)
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.integer)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
# YAML 1.1 reads 1e-3 and -.5 as text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"),
    list("-+.0123456789"),
)


def validate(model: type[Model], data: Any, source: Path | str) -> Model:
    """`data` as a `model`. Keys and fixed choices may be in any letter case; None is empty."""
    try:
        return model.model_validate(_respelled(model, {} if data is None else data, source))
    except ValidationError as error:
        # A misspelt key is the cause of the missing one, so it comes first.
        found = sorted(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        causes: dict[tuple[str, ...], ErrorDetails] = {}
        for each in found:  # one line for a whole list of bad items
            field = tuple(part for part in each["loc"] if isinstance(part, str))
            if each["type"] != "too_short" or not any(key[: len(field)] == field for key in causes):
                causes.setdefault(field, each)
        problems = list(dict.fromkeys(_explain(model, each) for each in causes.values()))
        if len(problems) > _ERRORS_SHOWN:
            problems[_ERRORS_SHOWN:] = [f"and {len(problems) - _ERRORS_SHOWN} more."]
        raise InputError(f"{source}: " + "\n  ".join(problems)) from None


def suggestion(word: object, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else lists them all."""
    choices = list(choices)
    near = difflib.get_close_matches(fold(word), choices, n=1, cutoff=0.7)
    return f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(choices)}."


def fold(word: object) -> str:
    """One spelling for a name typed in any letter case, with hyphens, spaces or underscores."""
    return re.sub(r"[-\s]+", "_", str(word).strip().lower())


def _types_in(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _types_in(argument)


def _fields_in(annotation: Any) -> dict[str, Any]:
    return {
        field.alias or name: field.annotation
        for kind in _types_in(annotation)
        if isinstance(kind, type) and issubclass(kind, BaseModel)
        for name, field in kind.model_fields.items()
    }


def _is_mapping(annotation: Any) -> bool:
    return any(get_origin(kind) is dict for kind in _types_in(annotation))


def _respelled(annotation: Any, data: Any, source: Path | str) -> Any:
    if isinstance(data, list | tuple):
        return [_respelled(annotation, item, source) for item in data]
    if isinstance(data, bool):  # pydantic would take `yes` for the number 1
        kinds = list(_types_in(annotation))
        return str(data) if (float in kinds or int in kinds) and bool not in kinds else data
    if isinstance(data, str):
        for kind in _types_in(annotation):
            choices = get_args(kind) if get_origin(kind) is Literal else ()
            if isinstance(kind, type) and issubclass(kind, Enum):
                choices = tuple(member.value for member in kind)
            data = next((choice for choice in choices if fold(choice) == fold(data)), data)
    if not isinstance(data, dict):
        return data
    if _is_mapping(annotation):  # its keys are the user's own names
        inner = next(get_args(k)[1] for k in _types_in(annotation) if get_origin(k) is dict)
        return {key: _respelled(inner, value, source) for key, value in data.items()}
    fields = _fields_in(annotation)
    names = {fold(name): name for name in fields}
    result: dict[Any, Any] = {}
    for key, value in data.items():
        name = names.get(fold(key), str(key))
        if name in result:
            raise InputError(f"{source}: {name}: given twice, once as '{key}'. Keep one.")
        kind = fields.get(name)
        if value is None and isinstance(kind, type) and issubclass(kind, BaseModel):
            value = {}  # a section whose lines are all commented out
        result[name] = _respelled(kind, value, source)
    return result


def _explain(model: type[BaseModel], error: ErrorDetails) -> str:
    where, annotation, siblings = "", model, {}
    for part in error["loc"]:
        siblings = _fields_in(annotation)
        if isinstance(part, int):
            where += f"[{part}]"
        elif part in siblings:
            where, annotation = f"{where}.{part}", siblings[part]
        elif not re.search(r"\[|^(constrained-)?(float|int|str|bool)$", part):  # a union's branch
            where += f".{part}"
    where = f"{where.lstrip('.')}: " if where else ""
    if error["type"] == "extra_forbidden":
        return f"{where}unknown key. {suggestion(error['loc'][-1], siblings)}"
    if error["type"] == "missing":
        return f"{where}missing. Add it."
    if error["type"] == "value_error":
        return where + error["msg"].removeprefix("Value error, ").rstrip(".") + "."
    value = repr(error["input"])
    value = value if len(value) <= 60 else value[:57] + "..."
    if error["type"] == "model_type":
        return f"{where}should hold 'key: value' lines, not {value}."
    comma = " Write decimals with a point." if re.fullmatch(r"'[-+]?\d+,\d+'", value) else ""
    message = re.sub(r"^Input | after validation|, unable to parse.*", "", error["msg"])
    return f"{where}{message[0].lower()}{message[1:]} (found {value}).{comma}"
