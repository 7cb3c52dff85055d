"""A list of like rows, such as a script's steps, from CSV or YAML."""

import csv
import itertools
import re
from pathlib import Path
from typing import Any, TypeVar

from surefoot.errors import InputError
from surefoot.files import csv_rows, fold, plain_number, read_text, read_yaml, validate
from surefoot.settings import Settings

Whole = TypeVar("Whole", bound=Settings)

# Other unknown columns are refused: one of them may be a misspelt quantity.
_REMARKS = ("note", "remark", "comment", "label", "description", "name")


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
                rows.append(validate(row, _by_name(header, cells, source), source))
    except csv.Error as error:
        raise InputError(f"{path}, line {start + table.line_num}: not CSV ({error}).") from None
    return validate(whole, {key: rows}, path)


def _find_header(path: Path, lines: list[str], columns: list[str]) -> int:
    """The first line that names the first of `columns`."""
    for index, line in enumerate(lines):
        if columns[0] in (fold(cell.strip(" \"'")) for cell in re.split("[,;\t]", line)):
            return index
    raise InputError(f"{path}: no header row. Start with the line '{','.join(columns)}'.")


def _by_name(header: list[str], cells: list[str], source: str) -> dict[str, Any]:
    named = {}
    for name, cell in itertools.zip_longest(header, cells, fillvalue=""):
        text = cell.strip()
        if name.rstrip("s") in _REMARKS:
            continue
        if name:
            named[name] = plain_number(text)
        elif text:
            raise InputError(
                f"{source}: '{text}' has no column. Name the column in the header, or, if it is "
                "part of a number, write decimals with a point."
            )
    return named
