"""What the fits need, from a trial log or from a joint-tracking CSV.

Such a CSV is of a robot with its trunk fixed level in the air, following joint targets. Its
columns, in any order, are `time` in seconds, and `q_FR_hip`, `target_FR_hip` and so on in radians.
"""

import csv
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array
from surefoot.errors import InputError
from surefoot.files import csv_rows, plain_number, read_bytes
from surefoot.go2.body import GRAVITY
from surefoot.go2.command import KD, KP, Q
from surefoot.go2.joints import SHORT_NAMES
from surefoot.go2.state import PERIOD, TICK_MODULUS
from surefoot.safety.modes import Mode
from surefoot.settings import fold
from surefoot.trials import channels
from surefoot.trials.reader import read_pieces
from surefoot.trials.tables import Table, latest
from surefoot.trials.trial import Trial

LONGEST = 120.0  # s of a recording that the fit uses; more adds time and no accuracy

_TOPICS = channels.LOWSTATE, channels.LOWCMD, channels.GUARD, channels.POLICY

MAX_BYTES = 64 * 2**20
_COLUMNS = ["time", *(f"{kind}_{joint}" for kind in ("q", "target") for joint in SHORT_NAMES)]
_SLOWEST_SAMPLING = 0.0105  # s between rows
_FEWEST_ROWS = 100


class JointRecording(NamedTuple):
    """Joints in motor order. Both clocks are the same one, in seconds, and rise."""

    times: Array  # (n,)
    q: Array  # (n, 12)
    imu: Array  # (n, 6) gyro, then accelerometer
    free: NDArray[np.bool_]  # (n, 4) whether each leg touches nothing
    command_times: Array  # (m,) when each command was sent; it holds until the next
    commands: Array  # (m, 5, 12) of `MotorCommand`


class CommandResponse(NamedTuple):
    """One row for each policy tick while walking."""

    times: Array  # (n,)
    applied: Array  # (n, 3)
    twist: Array  # (n, 6), as the supervisor sees it


def read_for_fitting(path: Path) -> tuple[JointRecording, CommandResponse]:
    walks, parts, samples = [], [], 0
    for piece in read_pieces(path, _TOPICS):
        if not (len(piece.lowstate) and len(piece.lowcmd) and len(piece.guard)):
            continue
        walks.append(_walk(piece))
        if samples * PERIOD < LONGEST and (part := _joints(piece))[0].free.any():
            parts.append(part)
            samples += len(piece.lowstate)
    if not parts:
        raise InputError(
            f"{path}: no leg ever moved through the air under a command. Give the log of a walk,"
            " or of a run with the robot suspended."
        )
    recordings, ticks = zip(*parts, strict=True)
    joints = JointRecording(*map(np.concatenate, zip(*recordings, strict=True)))
    walk = CommandResponse(*map(np.concatenate, zip(*walks, strict=True)))
    return _on_robot_clock(joints, np.concatenate(ticks)), walk


def _at(table: Table, times: Array) -> Table:
    """The newest row at each time."""
    return table[latest(table["time"], times)]


def _walk(piece: Trial) -> CommandResponse:
    policy = piece.policy
    guard, states = _at(piece.guard, policy["time"]), _at(piece.lowstate, policy["time"])
    twist = np.hstack([guard["velocity"], states["imu_state"]["gyroscope"]])
    walking = guard["mode"] == Mode.WALKING
    return CommandResponse(policy["time"][walking], policy["applied"][walking], twist[walking])


def _joints(piece: Trial) -> tuple[JointRecording, Array]:
    """On the host's clock, with each state's tick."""
    states, motors = piece.lowstate, piece.lowcmd["motor_cmd"][:, :12]
    guard, imu = _at(piece.guard, states["time"]), states["imu_state"]
    driven = np.isin(guard["mode"], [Mode.STANDING, Mode.WALKING])
    commands = np.stack([motors[field] for field in ("q", "dq", "tau", "kp", "kd")], axis=1)
    recording = JointRecording(
        states["time"].copy(),
        states["motor_state"]["q"][:, :12].astype(np.float64),
        np.hstack([imu["gyroscope"], imu["accelerometer"]], dtype=np.float64),
        driven[:, None] & (guard["contacts"] < 0.5),
        piece.lowcmd["time"].copy(),
        commands.astype(np.float64),
    )
    return recording, states["tick"].astype(np.float64)


def _on_robot_clock(recording: JointRecording, ticks: Array) -> JointRecording:
    """States arrive with jitter, and accelerations need the times at which they were measured."""
    clock = np.unwrap(ticks, period=TICK_MODULUS) / 1000
    sound = np.isfinite(np.hstack([recording.q, recording.imu])).all(axis=1)
    sound &= np.diff(np.maximum.accumulate(clock), prepend=-np.inf) > 0
    clock = clock[sound] - clock[0]
    sent = np.interp(recording.command_times, recording.times[sound], clock)
    q, imu, free = recording.q[sound], recording.imu[sound], recording.free[sound]
    return JointRecording(clock, q, imu, free, sent, recording.commands)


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
