"""Timed velocity commands, from YAML or CSV."""

import bisect
import csv
import itertools
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field

from surefoot.arrays import Array
from surefoot.errors import InputError
from surefoot.files import csv_rows, fold, plain_number, read_text, read_yaml, validate
from surefoot.settings import Settings

MAX_STEPS = 20_000
MAX_DURATION = 24 * 3600.0  # s
# Other unknown columns are refused: one of them may be a misspelt velocity.
_REMARKS = ("note", "remark", "comment", "label", "description")


class Step(Settings):
    duration: float = Field(gt=0, le=MAX_DURATION)  # s
    vx: float = 0.0  # m/s
    vy: float = 0.0  # m/s
    wz: float = 0.0  # rad/s


class Script(Settings):
    """Steps that follow one another, each holding its command for its duration."""

    steps: tuple[Step, ...] = Field(min_length=1, max_length=MAX_STEPS)

    @classmethod
    def constant(cls, command: Sequence[float], duration: float) -> Self:
        vx, vy, wz = command
        return cls(steps=(Step(duration=duration, vx=vx, vy=vy, wz=wz),))

    @property
    def duration(self) -> float:
        return self._ends[-1]

    def command_at(self, elapsed: float) -> Array:
        """vx, vy, wz at `elapsed` seconds; zero after the end."""
        index = bisect.bisect_right(self._ends, elapsed)
        if index == len(self.steps):
            return np.zeros(3)
        step = self.steps[index]
        return np.array([step.vx, step.vy, step.wz])

    @cached_property
    def _ends(self) -> list[float]:
        return list(itertools.accumulate(step.duration for step in self.steps))


def read_script(path: Path) -> Script:
    if path.suffix.lower() in (".csv", ".tsv"):
        return validate(Script, {"steps": _read_table(path)}, path)
    data = read_yaml(path)
    return validate(Script, {"steps": data} if isinstance(data, list) else data, path)


def _read_table(path: Path) -> list[Step]:
    lines = read_text(path).splitlines()
    if len(lines) > 2 * MAX_STEPS:
        raise InputError(f"{path}: more than the limit of {MAX_STEPS} steps. Split the script.")
    start = _find_header(path, lines)
    rows = csv_rows(lines[start:])
    steps = []
    try:
        header = [fold(name) for name in next(rows)]
        if repeated := next((name for name in header if name and header.count(name) > 1), None):
            raise InputError(f"{path}, line {start + 1}: two columns are named '{repeated}'.")
        for row in rows:
            # "#N/A" is a spreadsheet's error and not a comment.
            if "".join(row).strip() and not row[0].startswith("# "):
                source = f"{path}, line {start + rows.line_num}"
                steps.append(validate(Step, _cells(header, row, source), source))
    except csv.Error as error:
        raise InputError(f"{path}, line {start + rows.line_num}: not CSV ({error}).") from None
    return steps


def _find_header(path: Path, lines: list[str]) -> int:
    """The first line that names a duration column."""
    for index, line in enumerate(lines):
        if "duration" in (fold(cell.strip(" \"'")) for cell in re.split("[,;\t]", line)):
            return index
    raise InputError(f"{path}: no header row. Start with the line 'duration,vx,vy,wz'.")


def _cells(header: list[str], row: list[str], source: str) -> dict[str, Any]:
    cells = {}
    for name, cell in itertools.zip_longest(header, row, fillvalue=""):
        text = cell.strip()
        if name.rstrip("s") in _REMARKS:
            continue
        if name:
            cells[name] = plain_number(text)
        elif text:
            raise InputError(
                f"{source}: '{text}' has no column. Name the column in the header, or, if it is "
                "part of a number, write decimals with a point."
            )
    return cells
