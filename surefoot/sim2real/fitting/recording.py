"""What a fit needs of a robot's motion, on an even clock, and how a log gives it."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import make_interp_spline
from scipy.ndimage import minimum_filter1d, uniform_filter1d

from surefoot.arrays import Array
from surefoot.errors import InputError
from surefoot.go2.command import KP
from surefoot.go2.joints import LOWER, UPPER
from surefoot.go2.kinematics import foot_positions
from surefoot.go2.rotations import projected_gravity
from surefoot.go2.state import (
    ACCELEROMETER,
    GYRO,
    JOINT_DQ,
    JOINT_Q,
    JOINT_TAU,
    PERIOD,
    QUATERNION,
    TICK_MODULUS,
)
from surefoot.safety.modes import Mode
from surefoot.sim2real.fitting.parameters import LONGEST_DELAY
from surefoot.trials import channels
from surefoot.trials.reader import read_pieces
from surefoot.trials.tables import Table, latest
from surefoot.trials.trial import Trial

LONGEST = 120.0  # s of motion that a fit uses; more adds time and no accuracy
HISTORY = round(LONGEST_DELAY / PERIOD) + 2  # steps for which a command may still be on its way
UNSEEN = 0.2  # share of the motion, at its end, that is kept to test the twin

_TOPICS = channels.LOWSTATE, channels.LOWCMD, channels.GUARD, channels.POLICY
_LONGEST_GAP = 0.009  # s between samples that is bridged, unless all are further apart
_BREAK = 1.0  # s of silence or more is cut down to this
_MOVING, _MOVING_STEPS = 0.15, 250  # rad/s, RMS over the joints and so many steps
_LIMIT_CLEARANCE = 0.02  # rad
_LOWEST = 0.16  # m of the feet beneath the trunk. Any lower, and knees may touch the ground.
_MOST_TILT = 0.5  # rad


class Recording(NamedTuple):
    """A row for every 2 ms."""

    motion: Array  # (n, 46) as `RobotState.motion`
    commands: Array  # (n, 5, 12) the newest `MotorCommand` that had been sent
    usable: NDArray[np.bool_]  # (n,) driven and moving, and touching with the feet at most
    heat: Array  # (n, 12) degrees Celsius, or NaN
    charge: Array  # (n,) percent, or NaN

    @classmethod
    def resampled(
        cls, times: Array, motion: Array, sent: Array, commands: Array, vitals: Array
    ) -> Self:
        """From states and commands on one rising clock. `vitals` (n, 13) has heat and charge."""
        gaps = np.diff(times)
        clock = np.r_[0, np.cumsum(np.minimum(gaps, _BREAK))]
        grid, sent = np.arange(0, clock[-1], PERIOD), np.interp(sent, times, clock)
        row = np.searchsorted(clock, grid, "right") - 1
        newest = np.searchsorted(sent, grid + PERIOD / 2) - 1
        motion, commands = make_interp_spline(clock, motion, 1)(grid), commands[newest]
        q, speeds = motion[:, JOINT_Q], (motion[:, JOINT_DQ] ** 2).mean(axis=1)
        known = (gaps[row] < max(_LONGEST_GAP, 2.5 * np.median(gaps))) & (newest >= 0)
        known &= (commands[:, KP] > 0).all(axis=1)
        # It must have been so for as long as a command may take.
        usable = minimum_filter1d(known, 2 * HISTORY + 1, mode="constant")
        usable &= uniform_filter1d(speeds, _MOVING_STEPS) > _MOVING**2
        usable &= ((q > LOWER + _LIMIT_CLEARANCE) & (q < UPPER - _LIMIT_CLEARANCE)).all(axis=1)
        return cls(motion, commands, usable, vitals[row, :12], vitals[row, 12])

    @property
    def q(self) -> Array:
        return self.motion[:, JOINT_Q]

    @property
    def dq(self) -> Array:
        return self.motion[:, JOINT_DQ]

    @property
    def torque(self) -> Array:
        """As the motors report it, over the step that ends at each row. Zero if they do not."""
        return self.motion[:, JOINT_TAU]

    @property
    def gyro(self) -> Array:
        return self.motion[:, GYRO]

    @property
    def accelerometer(self) -> Array:
        return self.motion[:, ACCELEROMETER]

    @property
    def up(self) -> Array:
        """(n, 3) in the base frame."""
        return -projected_gravity(self.motion[:, QUATERNION])

    @property
    def seconds(self) -> float:
        """Of usable motion."""
        return PERIOD * np.count_nonzero(self.usable)

    def split(self, unseen: float = UNSEEN) -> tuple[Self, Self]:
        """The part to fit, and the rest."""
        cut = int(np.quantile(np.flatnonzero(self.usable), 1 - unseen))
        return self._rows(slice(cut)), self._rows(slice(cut - HISTORY, None))

    def _rows(self, rows: slice) -> Self:
        return type(self)._make(each[rows] for each in self)

    def starts(self, steps: int, stride: int) -> NDArray[np.intp]:
        """The first rows of stretches of so many usable steps, at least `stride` apart."""
        so_far = np.r_[0, np.cumsum(self.usable)]
        whole = np.flatnonzero(so_far[steps + 1 :] - so_far[: -steps - 1] > steps)
        found, free = [], HISTORY
        while (place := np.searchsorted(whole, free)) < len(whole):
            found.append(whole[place])
            free = whole[place] + stride
        return np.array(found, np.intp)


class CommandResponse(NamedTuple):
    """One row for each policy tick while walking."""

    times: Array  # (n,)
    applied: Array  # (n, 3)
    twist: Array  # (n, 6), as the supervisor sees it


class FieldLog(NamedTuple):
    """What `fit` reads of a log."""

    recording: Recording
    response: CommandResponse
    started: float  # Unix time


def read_for_fitting(path: Path) -> FieldLog:
    parts: list[Recording] = []
    walks, seconds, commands = [], 0.0, 0
    for piece in read_pieces(path, _TOPICS):
        walks.append(_response(piece))
        commands += len(piece.lowcmd)
        if seconds < LONGEST and (part := recording_of(piece)) and (part.seconds or not parts):
            parts.append(part)  # the first shows the robot at rest
            seconds += part.seconds
    if not commands:
        raise InputError(f"{path} holds no command to the motors (/lowcmd), which the fit needs.")
    if not seconds:
        raise InputError(
            f"{path}: the legs hardly moved under a command, so there is nothing to fit. Give the"
            " log of a walk, or of legs that move with the robot suspended."
        )
    recording = Recording(*map(np.concatenate, zip(*parts, strict=True)))
    if not recording.torque.any():
        raise InputError(f"{path}: the motors report no torque (tau_est), which the fit needs.")
    response = CommandResponse(*map(np.concatenate, zip(*walks, strict=True)))
    return FieldLog(recording, response, piece.header.started)


def recording_of(trial: Trial) -> Recording | None:
    """From the robot's own messages alone. None if there are too few."""
    states, sent = trial.lowstate, trial.lowcmd
    imu, motors = states["imu_state"], states["motor_state"][:, :12]
    parts = [imu[name] for name in ("quaternion", "gyroscope", "accelerometer")]
    motion = np.hstack(parts + [motors[name] for name in ("q", "dq", "tau_est")], dtype=float)
    fields = [sent["motor_cmd"][:, :12][name] for name in ("q", "dq", "tau", "kp", "kd")]
    commands = np.nan_to_num(np.stack(fields, axis=1, dtype=float), posinf=0, neginf=0)
    # States arrive with jitter, and accelerations need the times at which they were measured.
    clock = np.unwrap(states["tick"].astype(float), period=TICK_MODULUS) / 1000
    if not np.diff(clock).any():  # Unitree's Python simulator leaves the tick at zero
        clock = states["time"]
    sound = (np.abs(motion) < 1e3).all(axis=1) & motion[:, QUATERNION].any(axis=1)
    sound &= np.diff(np.maximum.accumulate(clock), prepend=-np.inf) > 0
    if sound.sum() < HISTORY or not len(sent):
        return None
    clock, motion = clock[sound], motion[sound]
    turns = motion[:, QUATERNION]  # q and -q are one orientation, and have none between them
    turns[1:] *= np.cumprod(np.where(np.vecdot(turns[1:], turns[:-1]) < 0, -1, 1))[:, None]
    vitals = np.column_stack([motors["temperature"], states["bms_state"]["soc"]])[sound]
    found = Recording.resampled(
        clock,
        motion,
        np.interp(sent["time"], states["time"][sound], clock),
        commands,
        np.where(vitals == 0, np.nan, vitals),
    )
    up = found.up
    depth = -np.vecdot(foot_positions(found.q), up[:, None]).min(axis=1)
    return found._replace(usable=found.usable & (depth > _LOWEST) & (up[:, 2] > np.cos(_MOST_TILT)))


def _response(piece: Trial) -> CommandResponse:
    def at_its_ticks(table: Table) -> Table:
        return table[latest(table["time"], policy["time"])]

    policy = piece.policy[: len(piece.policy) * bool(len(piece.guard) and len(piece.lowstate))]
    guard, states = at_its_ticks(piece.guard), at_its_ticks(piece.lowstate)
    twist = np.hstack([guard["velocity"], states["imu_state"]["gyroscope"]])
    walking = guard["mode"] == Mode.WALKING
    return CommandResponse(policy["time"][walking], policy["applied"][walking], twist[walking])
