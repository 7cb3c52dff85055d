"""What the fits need from a trial log, in one pass with bounded memory."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.errors import InputError
from surefoot.go2.state import PERIOD, TICK_MODULUS
from surefoot.safety.modes import Mode
from surefoot.sim2real.fitting.recording import LONGEST, JointRecording
from surefoot.trials import channels
from surefoot.trials.reader import read_pieces
from surefoot.trials.tables import Table, latest
from surefoot.trials.trial import Trial

_TOPICS = channels.LOWSTATE, channels.LOWCMD, channels.GUARD, channels.POLICY


class Walk(NamedTuple):
    """One row for each policy tick while walking."""

    times: Array  # (n,)
    applied: Array  # (n, 3)
    twist: Array  # (n, 6), as the supervisor sees it


def read_for_fitting(path: Path) -> tuple[JointRecording, Walk]:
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
    walk = Walk(*map(np.concatenate, zip(*walks, strict=True)))
    return _on_robot_clock(joints, np.concatenate(ticks)), walk


def _at(table: Table, times: Array) -> Table:
    """The newest row at each time."""
    return table[latest(table["time"], times)]


def _walk(piece: Trial) -> Walk:
    policy = piece.policy
    guard, states = _at(piece.guard, policy["time"]), _at(piece.lowstate, policy["time"])
    twist = np.hstack([guard["velocity"], states["imu_state"]["gyroscope"]])
    walking = guard["mode"] == Mode.WALKING
    return Walk(policy["time"][walking], policy["applied"][walking], twist[walking])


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
