"""A joint-tracking CSV: a robot with its trunk fixed level in the air, following joint targets.

A pattern such as `q_*` names twelve columns. Its star stands for a joint's name, such as `FR_hip`,
or for its number, from 0 or from 1.
"""

import csv
import math
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.errors import InputError
from surefoot.files import csv_rows, plain_number, read_bytes
from surefoot.go2.body import GRAVITY, SIDE
from surefoot.go2.command import KD, KP, Q
from surefoot.go2.joints import LEGS, SHORT_NAMES
from surefoot.go2.state import ACCELEROMETER, JOINT_DQ, JOINT_Q, JOINT_TAU, QUATERNION
from surefoot.settings import fold
from surefoot.sim2real.fitting.recording import Recording

MAX_BYTES = 64 * 2**20
NONE = "none"  # as a pattern: the file has no such columns
_USUAL = {"time": "time", "q": "q_*", "target": "target_*", "dq": "", "kp": "kp", "kd": "kd"}
_MOST_GAINS = {"kp": 500, "kd": 20}
_SLOWEST_SAMPLING = 0.0105  # s between rows
_FEWEST_ROWS, _MOST_SECONDS = 100, 600.0
_FOLLOWS = 0.8  # correlation with the angles' changes, from which columns are taken for speeds
_RATE_TOLERANCE = 0.05
_LINES_BEFORE_HEADER = 100
_HIP_WEIGHT = 1.1  # N m, with which a leg that hangs straight down turns its hip


class CsvLayout(NamedTuple):
    """What the user says of a file."""

    kp: float | None = None
    kd: float | None = None
    columns: str | None = None  # such as "q=angle*,target=wanted*"
    rate: float | None = None  # Hz
    legs: str | None = None  # their order in numbered columns, such as "FL,FR,RL,RR"

    def patterns(self) -> dict[str, str]:
        pairs = [each.partition("=")[::2] for each in (self.columns or "").split(",") if each]
        given = {fold(role): _plain(pattern) for role, pattern in pairs}
        if given.keys() - _USUAL.keys() or not all(given.values()):
            raise InputError(
                f"--columns: write ROLE=NAME for any of {', '.join(_USUAL)}, with a * for the"
                " joint, such as 'q=angle*,target=wanted*'."
            )
        return _USUAL | given

    def joint_numbers(self) -> list[int]:
        """In motor order."""
        order = re.findall(r"\w+", self.legs.upper()) if self.legs else LEGS
        if sorted(order) != sorted(LEGS):
            raise InputError(f"--legs: give {','.join(LEGS)} in the order of the file's numbers.")
        return [3 * order.index(leg) + part for leg in LEGS for part in range(3)]


def read_tracking_csv(path: Path, layout: CsvLayout) -> Recording:
    patterns, table = layout.patterns(), _Table(path, layout.joint_numbers())
    q, targets = (table.of_joints(patterns[role]) for role in ("q", "target"))
    if len(q) < _FEWEST_ROWS:
        raise InputError(f"{path}: only {len(q)} rows. Record for several seconds.")
    if np.abs([q, targets]).max() > math.tau:
        raise InputError(f"{path}: a joint angle is beyond a full turn. Give angles in radians.")
    commands = np.zeros((len(q), 5, 12))
    commands[:, Q] = targets
    for row, name in (KP, "kp"), (KD, "kd"):
        gain = getattr(layout, name)
        gain = table.single(patterns[name]) if gain is None else np.array([gain])
        if gain is None or not (gain.min() >= 0 and gain.max() <= _MOST_GAINS[name]):
            raise InputError(
                f"{path}: its gains are needed. Give --kp (up to 500) and --kd (to 20)."
            )
        commands[:, row] = gain[:, None]
    inwards = -SIDE * (commands[:, KP] * (q - targets))[:, ::3].mean(axis=0)  # N m
    if not layout.legs and (inwards < -_HIP_WEIGHT / 2).all():
        raise InputError(
            f"{path}: every hip sags outwards, and a hanging leg's weight pulls it inwards. So left"
            " and right seem swapped. Give the order of its legs, such as --legs FL,FR,RL,RR."
        )
    times = _times(table, layout, q)
    kept = times <= _MOST_SECONDS
    motion = np.zeros((len(q), JOINT_TAU.stop))
    motion[:, QUATERNION], motion[:, ACCELEROMETER] = (1, 0, 0, 0), (0, 0, GRAVITY)
    motion[:, JOINT_Q], motion[:, JOINT_DQ] = q, np.gradient(q, times, axis=0)
    unknown = np.full((len(q), 13), np.nan)
    found = Recording.resampled(*(x[kept] for x in (times, motion, times, commands, unknown)))
    if not found.seconds:
        raise InputError(
            f"{path}: the legs hardly moved, so there is nothing to fit. Record at least five"
            " seconds of legs that follow changing targets."
        )
    return found


def _times(table: "_Table", layout: CsvLayout, q: Array) -> Array:
    """From zero. They are held to the recorded speeds, if the file has any."""
    path, patterns = table.path, layout.patterns()
    times = None if layout.rate else table.single(patterns["time"])
    if times is not None and (backwards := np.flatnonzero(np.diff(times) <= 0)).size:
        raise InputError(
            f"{path}: time does not rise after {times[backwards[0]]:g}. Sort the rows."
        )
    stated = layout.rate or (times is not None and 1 / np.median(np.diff(times)))
    name, implied = _rate_by_speeds(table, patterns["dq"], q)
    if stated and implied and abs(implied / stated - 1) > _RATE_TOLERANCE:
        raise InputError(
            f"{path}: the speeds in {name} suggest {implied:.0f} rows a second, and not"
            f" {stated:.0f}. Give --rate {implied:.0f}, or add dq={NONE} to --columns if the speeds"
            " are wrong."
        )
    if not (rate := stated or implied):
        raise InputError(
            f"{path}: no column is named {patterns['time']}. Name it with --columns time=NAME, or"
            " give --rate."
        )
    if not _SLOWEST_SAMPLING >= 1 / rate > 1e-4:
        raise InputError(f"{path}: time must be in seconds, with 100 to 10,000 rows a second.")
    if not stated:
        print(f"By the speeds in {name}, there are {rate:.0f} rows a second.", file=sys.stderr)
    return np.arange(len(q)) / rate if times is None else times - times[0]


def _rate_by_speeds(table: "_Table", pattern: str, q: Array) -> tuple[str, float]:
    """The columns that hold speeds, and the rate at which they add up to the angles; or zero."""
    rows = 10  # over which noise and a filter's lag no longer matter
    moved = (q[rows:] - q[:-rows]).ravel()
    for name in [] if pattern == NONE else [pattern] if pattern else table.patterns():
        try:
            summed = np.cumsum(table.of_joints(name), axis=0)
        except InputError:
            if pattern:
                raise
            continue
        sums = (summed[rows:] - summed[:-rows]).ravel()
        if sums @ moved > _FOLLOWS * np.linalg.norm(sums) * np.linalg.norm(moved):
            return name, float(sums @ moved / (moved @ moved))
    return "", 0.0


def _plain(name: str) -> str:
    return fold(name).removesuffix("_joint")


def _is_header(line: str) -> bool:
    """It has a name for every joint, which a title, a row of units or one of numbers has not."""
    names = set(re.split(r"[,;\t]" if re.search(r"[,;\t]", line) else " ", line.lower()))
    return sum(bool(re.search(r"[a-df-z].*\d|\d.*[a-df-z]|[fr][lr]", x)) for x in names) >= 12


class _Table:
    """The file's cells. Only the columns that are asked for need hold numbers."""

    def __init__(self, path: Path, joint_numbers: Sequence[int]) -> None:
        self.path = path
        self._stars = [[fold(name) for name in SHORT_NAMES]]
        self._stars += [[str(first + n) for n in joint_numbers] for first in (0, 1)]
        lines = read_bytes(path, MAX_BYTES).decode("utf-8-sig", errors="replace").splitlines()
        headers = (n for n, line in enumerate(lines[:_LINES_BEFORE_HEADER]) if _is_header(line))
        if (start := next(headers, None)) is None:
            raise InputError(
                f"{path}: no header row. Save it as UTF-8 with the columns time, q_FR_hip to"
                " q_RL_calf and target_FR_hip to target_RL_calf."
            )
        rows, self._header_line = csv_rows(lines[start:]), start + 1
        self._rows: dict[int, list[str]] = {}
        try:
            self._names = [_plain(name.lstrip("# ")) for name in next(rows)]
            for row in rows:
                comment = 0 < len(row) < len(self._names) and row[0].startswith("#")
                units = not self._rows and not re.search(r"\d", "".join(row))
                if "".join(row).strip() and not (comment or units):
                    self._rows[start + rows.line_num] = row
        except csv.Error as error:
            raise self._refusal(start + rows.line_num, error) from None

    def patterns(self) -> list[str]:
        """Of every twelve columns that have one for each joint."""
        first = [(stars[0], name) for name in self._names for stars in self._stars]
        guesses = ("*".join(name.rsplit(star, 1)) for star, name in first if star in name)
        return [each for each in dict.fromkeys(guesses) if not self._lacking(each)[1]]

    def single(self, name: str) -> Array | None:
        return self._numbers([name])[:, 0] if name in self._names else None

    def of_joints(self, pattern: str) -> Array:
        """(rows, 12) in motor order."""
        names, lacking = self._lacking(pattern)
        if len(lacking) == 12 or "*" not in pattern:
            found = ", ".join(self.patterns() or self._names[:30])
            raise InputError(
                f"{self.path}, line {self._header_line}: no columns are named {pattern}. It has"
                f" {found}. Say which are which, such as --columns 'q=angle*,target=wanted*'."
            )
        if lacking:
            joint = SHORT_NAMES[names.index(lacking[0])]
            name = lacking[0].replace(fold(joint), joint)
            raise InputError(
                f"{self.path}, line {self._header_line}: one column must be named {name}."
            )
        return self._numbers(names)

    def _lacking(self, pattern: str) -> tuple[list[str], list[str]]:
        """The names under the reading of the star that fits best, and those not there just once."""
        readings = [[_plain(pattern.replace("*", x)) for x in stars] for stars in self._stars]
        found = [(names, [n for n in names if self._names.count(n) != 1]) for names in readings]
        return min(found, key=lambda each: len(each[1]))

    def _numbers(self, names: list[str]) -> Array:
        columns, width, values = [self._names.index(name) for name in names], len(self._names), []
        for line, row in self._rows.items():
            try:
                if len(row) <= max(columns) or "".join(row[width:]).strip():
                    raise ValueError(f"{len(row)} cells under {width} column names")
                values.append([_number(row[column], self._names[column]) for column in columns])
            except ValueError as error:
                raise self._refusal(line, error) from None
        return np.reshape(values, (-1, len(names)))

    def _refusal(self, line: int, error: Exception) -> InputError:
        return InputError(f"{self.path}, line {line}: {error}. Correct or remove the row.")


def _number(cell: str, column: str) -> float:
    try:
        if math.isfinite(value := float(plain_number(cell))):
            return value
    except ValueError:
        pass
    raise ValueError(f"'{cell}' is not a finite number, in the column {column}")
