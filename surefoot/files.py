"""Reading the files that people write, and refusing bad ones with one clear message."""

import csv
import itertools
import re
from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from surefoot.errors import InputError
from surefoot.settings import Settings, fold

if TYPE_CHECKING:
    from _csv import Reader

# The longest script, as YAML with every key and every digit, has 3 MB and 220,000 values.
MAX_TEXT_BYTES = 8 * 2**20
MAX_YAML_VALUES = 300_000  # with aliases expanded
MAX_YAML_DEPTH = 40

# Text that is pasted from a web page has no-break spaces in its indents and after its signs.
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()
_SPACING = re.compile(rb"(?:^|[-:,])(?: |%b)+" % _NO_BREAK_SPACE, re.MULTILINE)

_ERRORS_SHOWN = 5
_UNION_BRANCH = re.compile(r"\[|^(constrained-)?(float|int|str|bool)$")

Model = TypeVar("Model", bound=Settings)

Whole = TypeVar("Whole", bound=Settings)

# Other unknown columns are refused: one of them may be a misspelt quantity.
_REMARKS = ("note", "remark", "comment", "label", "description", "name")
# The row numbers that pandas, R and people put first.
_INDEX = re.compile(r"|#|index|unnamed:_0(\.\d+)?")
_NUMPY_HEADER = re.compile(r"^# ?(?=\w)")
_SPLIT_DECIMAL = re.compile(r"(?<=,)-?0,[1-9]\d*(?![^,])")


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
    header = _NUMPY_HEADER.sub("", lines[0])
    delimiter = max(",;\t", key=header.count)
    if delimiter not in header and " " in header.strip():
        delimiter = " "
    return csv.reader([header, *lines[1:]], delimiter=delimiter, skipinitialspace=True)


def plain_number(cell: str) -> str:
    """A cell as `float` reads it. Nobody groups thousands here, so a comma is a decimal mark."""
    return cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")


def read_yaml(path: Path) -> Any:
    """Plain data, or None for an empty file. Python tags are read as data and never run."""
    data = _SPACING.sub(
        lambda found: found[0].replace(_NO_BREAK_SPACE, b" "), read_bytes(path, MAX_TEXT_BYTES)
    )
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


def read_rows(path: Path, whole: type[Whole], key: str, row: type[Settings], limit: int) -> Whole:
    """`whole` holds up to `limit` of `row` under `key`. A YAML file may be that list alone."""
    if path.suffix.lower() not in (".csv", ".tsv"):
        data = read_yaml(path)
        return validate(whole, {key: data} if isinstance(data, list) else data, path)
    lines = read_text(path).splitlines()
    if len(lines) > 2 * limit:
        raise InputError(f"{path}: more than the limit of {limit} {key}. Split the file.")
    start = _find_header(path, lines, list(row.model_fields))
    table, rows = csv_rows(lines[start:]), []
    try:
        header = [fold(name) for name in next(table)]
        if repeated := next((name for name in header if name and header.count(name) > 1), None):
            raise InputError(f"{path}, line {start + 1}: two columns are named '{repeated}'.")
        for cells in table:
            # "#N/A" is a spreadsheet's error and not a comment.
            if "".join(cells).strip() and not cells[0].startswith("# "):
                source = f"{path}, line {start + table.line_num}"
                if table.dialect.delimiter == ",":
                    _refuse_split_decimal(row, header, cells, source)
                rows.append(validate(row, _by_name(row, header, cells, source), source))
    except csv.Error as error:
        raise InputError(f"{path}, line {start + table.line_num}: not CSV ({error}).") from None
    return validate(whole, {key: rows}, path)


def _find_header(path: Path, lines: list[str], columns: list[str]) -> int:
    """The first line that names the first of `columns`, or else such a comment, as numpy writes."""
    for is_comment in False, True:
        for index, line in enumerate(lines):
            text = _NUMPY_HEADER.sub("", line)
            words = [fold(word) for word in text.split()]
            cells = words if set(words) <= set(columns) else re.split("[,;\t]", text)
            if (text != line) == is_comment and columns[0] in (
                fold(c.strip(" \"'")) for c in cells
            ):
                return index
    raise InputError(f"{path}: no header row. Start with the line '{','.join(columns)}'.")


def _refuse_split_decimal(
    row: type[Settings], header: list[str], cells: list[str], source: str
) -> None:
    """In a row that leaves its last zeros out, no surplus cell gives a decimal comma away."""
    text, fields = ",".join(cells), row.model_fields
    is_short = any(fields[name].default == 0 for name in header[len(cells) :] if name in fields)
    if is_short and "." not in text and (found := _SPLIT_DECIMAL.search(text)):
        raise InputError(
            f"{source}: '{found[0]}' may be one number or two. Write decimals with a point, or "
            "fill the row."
        )


def _by_name(
    row: type[Settings], header: list[str], cells: list[str], source: str
) -> dict[str, Any]:
    """A blank cell is left out, as a key may be in YAML, unless `row` needs it."""
    named, fields = {}, row.model_fields
    is_index = True
    for name, cell in itertools.zip_longest(header, cells, fillvalue=""):
        text = cell.strip()
        is_index = is_index and bool(_INDEX.fullmatch(name)) and (text.isdecimal() or not text)
        is_optional = name in fields and not fields[name].is_required()
        if is_index or name.rstrip("s") in _REMARKS or (is_optional and not text):
            continue
        if name:
            named[name] = plain_number(text)
        elif text:
            raise InputError(
                f"{source}: '{text}' has no column. Name the column in the header, or, if it is "
                "part of a number, write decimals with a point."
            )
    return named
