"""Bytes, text and tables, within a size limit."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING

from surefoot.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

MAX_TEXT_BYTES = 2 * 2**20  # Isaac Lab's env.yaml, the largest that we meet, is about 30 kB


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
