"""A joint-tracking CSV: a robot with its trunk fixed level in the air, following joint targets.

Columns, in any order: `time` in seconds, and `q_FR_hip`, `target_FR_hip` and so on in radians.
"""

import csv
import math
from pathlib import Path

import numpy as np

from surefoot.arrays import Array
from surefoot.errors import InputError
from surefoot.files import csv_rows, fold, plain_number, read_bytes
from surefoot.go2.body import GRAVITY
from surefoot.go2.command import KD, KP, Q
from surefoot.go2.joints import JOINT_NAMES
from surefoot.sim2real.fitting.recording import JointRecording

MAX_BYTES = 64 * 2**20
_JOINTS = [name.removesuffix("_joint") for name in JOINT_NAMES]
_COLUMNS = ["time", *(f"{kind}_{joint}" for kind in ("q", "target") for joint in _JOINTS)]
_SLOWEST_SAMPLING = 0.0105  # s between rows
_FEWEST_ROWS = 100


def read_tracking_csv(path: Path, kp: float, kd: float) -> JointRecording:
    """The file does not hold the gains with which it was recorded, so they must be given."""
    table = _read_table(path)
    times, q, targets = table[:, 0], table[:, 1:13], table[:, 13:]
    if (backwards := np.flatnonzero(np.diff(times) <= 0)).size:
        raise InputError(
            f"{path}: time does not rise after {times[backwards[0]]:g}. Sort the rows."
        )
    if np.median(np.diff(times)) > _SLOWEST_SAMPLING:
        raise InputError(f"{path}: time must be in seconds, with at least 100 rows a second.")
    if np.abs(table[:, 1:]).max() > math.tau:
        raise InputError(f"{path}: a joint angle is beyond a full turn. Give angles in radians.")
    commands = np.zeros((len(times), 5, 12))
    commands[:, Q], commands[:, KP], commands[:, KD] = targets, kp, kd
    at_rest = np.tile([0.0, 0.0, 0.0, 0.0, 0.0, GRAVITY], (len(times), 1))
    return JointRecording(times, q, at_rest, np.ones((len(times), 4), bool), times, commands)


def _read_table(path: Path) -> Array:
    lines = read_bytes(path, MAX_BYTES).decode("utf-8-sig", errors="replace").splitlines()
    start = next((i for i, line in enumerate(lines) if "target" in line.lower()), None)
    if start is None:
        raise InputError(
            f"{path}: no header row. Save it as UTF-8 with the columns {', '.join(_COLUMNS)}."
        )
    rows = csv_rows(lines[start:])
    table = []
    try:
        header = [fold(name).removesuffix("_joint") for name in next(rows)]
        for name in _COLUMNS:
            if header.count(fold(name)) != 1:
                raise InputError(f"{path}, line {start + 1}: one column must be named {name}.")
        columns = [header.index(fold(name)) for name in _COLUMNS]
        for row in rows:
            comment = 0 < len(row) < len(header) and row[0].startswith("#")
            if "".join(row).strip() and not comment:
                if len(row) <= max(columns) or "".join(row[len(header) :]).strip():
                    raise ValueError(f"{len(row)} cells under {len(header)} column names")
                table.append([_number(row[column]) for column in columns])
    except (csv.Error, ValueError) as error:
        line = start + rows.line_num
        raise InputError(f"{path}, line {line}: {error}. Correct or remove the row.") from None
    if len(table) < _FEWEST_ROWS:
        raise InputError(f"{path}: only {len(table)} rows. Record for several seconds.")
    return np.array(table)


def _number(cell: str) -> float:
    value = float(plain_number(cell))
    if not math.isfinite(value):
        raise ValueError(f"'{cell}' is not a finite number")
    return value
