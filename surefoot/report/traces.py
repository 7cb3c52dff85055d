"""A log's signals in the units of their charts, and ways to keep fewer of their samples."""

from typing import NamedTuple, Self

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.rotations import roll_pitch_yaw
from surefoot.report.feet import feet_of
from surefoot.trials.tables import Table, latest
from surefoot.trials.track import Track
from surefoot.trials.trial import Trial

SILENCE = 0.2  # s without a sample that shows as a break in the line
STANCE = 0.5  # the estimated contact above which a foot is down
TICK_WRAP = 2**24  # ms


class Trace(NamedTuple):
    """Signals on one clock."""

    time: Array  # (n,) s
    values: Array  # (n, lines)

    @classmethod
    def of(cls, time: Array, *columns: Array) -> Self:
        values = columns[0] if len(columns) == 1 else np.column_stack(columns)
        values = values[:, None] if values.ndim == 1 else values
        return cls(np.ascontiguousarray(time), np.ascontiguousarray(values, np.float32))

    @classmethod
    def joined(cls, parts: "list[Trace]") -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def rows(self, index: slice | np.ndarray) -> "Trace":
        return Trace(self.time[index], self.values[index])

    def between(self, start: float, end: float) -> "Trace":
        return self.rows(slice(*np.searchsorted(self.time, [start, np.nextafter(end, np.inf)])))

    def changes(self) -> "Trace":
        """The first and last samples, and each that differs from the one before."""
        kept = np.ones(len(self.time), bool)
        kept[1:-1] = (self.values[1:-1] != self.values[:-2]).any(axis=1)
        return self.rows(kept)


class Extremes:
    """Each line's lowest and highest sample in every block of a trace, which arrives in parts.

    Blocks double in length whenever there are more than `most` of them.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._block = 2  # samples
        self._period = 0.0  # s between samples
        self._parts: list[tuple[Array, Array]] = []

    def add(self, trace: Trace) -> None:
        count = len(trace.time)
        if count > 2 and not self._period:
            self._period = float(np.median(np.diff(trace.time)))
        while sum(values.shape[1] for _, values in self._parts) + 2 * count // self._block > (
            2 * self._most
        ):
            self._block *= 2
            if self._parts:
                times, values = self.lines()
                kept = _extremes(values, 4)
                self._parts = [(_take(times, kept), _take(values, kept))]
        values = np.ascontiguousarray(trace.values.T)
        kept = _extremes(values, self._block)
        self._parts.append((trace.time[kept], _take(values, kept)))

    @property
    def spacing(self) -> float:
        """The longest time between two kept samples, s, unless the trace has a gap."""
        return 2 * self._block * self._period

    def lines(self) -> tuple[Array, Array]:
        """Times and values, both (lines, samples)."""
        times, values = (np.hstack(each) for each in zip(*self._parts, strict=True))
        return times, values


class Stride:
    """Every so-manieth sample of a trace, whose lines so stay simultaneous."""

    def __init__(self, most: int) -> None:
        self._most, self._stride = most, 1
        self._parts: list[Trace] = []

    def add(self, trace: Trace) -> None:
        # A copy, so that the whole trace is not kept alive.
        self._parts.append(trace.rows(np.arange(0, len(trace.time), self._stride)))
        while sum(len(part.time) for part in self._parts) > self._most:
            self._parts = [self.trace().rows(slice(None, None, 2))]
            self._stride *= 2

    def trace(self) -> Trace:
        return Trace.joined(self._parts)


def _take(values: Array, index: np.ndarray) -> Array:
    return np.take_along_axis(values, index, axis=1)


def _extremes(values: Array, block: int) -> np.ndarray:
    """For each row, the indices of each block's two extremes, in order. NaN comes last."""
    lines, count = values.shape
    if block == 2 or not count:
        return np.broadcast_to(np.arange(count), values.shape)
    starts = np.arange(0, count, block)
    padded = np.empty((lines, len(starts) * block), values.dtype)
    blocks = padded.reshape(lines, len(starts), block)
    ends = []
    for worst, choose, best in ((np.inf, np.fmin, np.argmin), (-np.inf, np.fmax, np.argmax)):
        choose(values, worst, out=padded[:, :count])
        padded[:, count:] = worst
        ends.append(best(blocks, axis=2) + starts)
    return np.stack([np.minimum(*ends), np.maximum(*ends)], axis=2).reshape(lines, -1)


Traces = dict[str, Trace]


class Tracer:
    """Turns each of a log's consecutive pieces into traces."""

    def __init__(self) -> None:
        self._earlier: Trial | None = None
        self._track = Track()
        self._start: Table | None = None  # the first row of the truth

    @np.errstate(all="ignore")  # a faulty robot reports anything
    def traces(self, piece: Trial) -> Traces:
        earlier, self._earlier = self._earlier or piece, piece
        guard, state = piece.guard, piece.lowstate
        traces = _sensed(piece) | _commanded(piece) | _timed(piece, earlier)
        traces |= _feet(guard, traces)
        oriented = guard if len(state) else guard[:0]
        quaternion = traces["quaternion"].values[latest(state["time"], oriented["time"])]
        traces["path"] = Trace.of(oriented["time"], self._track.poses(oriented, quaternion))
        traces["true_path"] = self._true_path(piece.truth)
        return traces

    def _true_path(self, truth: Table) -> Trace:
        """In the odometry's frame, which is the robot's when the run began."""
        if not len(truth):
            return Trace.of(truth["time"], np.zeros((0, 2)))
        if self._start is None:
            self._start = truth[0].copy()
        x, y, _ = (truth["position"] - self._start["position"]).T
        place = (x + 1j * y) * np.exp(-1j * roll_pitch_yaw(self._start["quaternion"])[2])
        return Trace.of(truth["time"], place.real, place.imag)


def _sensed(trial: Trial) -> Traces:
    guard, truth, state = trial.guard, trial.truth, trial.lowstate
    motors, imu = state["motor_state"][:, :12], state["imu_state"]
    quaternion = imu["quaternion"].copy()
    by_state = {
        "gyro": imu["gyroscope"],
        "accelerometer": imu["accelerometer"],
        "quaternion": quaternion,
        "attitude": np.degrees(roll_pitch_yaw(quaternion)[:, :2]),
        "q": motors["q"],
        "joint_speed": motors["dq"],
        "torque": motors["tau_est"],
        "temperature": motors["temperature"],
        "motor_error": motors["reserve"][:, :, 0],
        "packets_lost": motors["lost"],
        "charge": state["bms_state"]["soc"],
        "voltage": state["power_v"],
    }
    by_guard = {
        "wanted": guard["wanted"],
        "estimate": guard["velocity"],
        "height": guard["height"],
        "health": guard["estimate_health"],
        "stance": guard["contacts"] > STANCE,
        "mode": guard["mode"],
        "refusal": guard["refusal"],
    }
    by_truth = {"true_velocity": trial.true_velocity}
    clocks = state["time"].copy(), guard["time"].copy(), truth["time"].copy()
    return {
        name: Trace.of(time, values)
        for time, signals in zip(clocks, (by_state, by_guard, by_truth), strict=True)
        for name, values in signals.items()
    }


def _commanded(trial: Trial) -> Traces:
    supervisor = trial.supervisor[trial.supervisor["active"]]
    acting = trial.policy[trial.policy["active"]]
    mean, margin = supervisor["gp_mean"][:, 0], 2 * supervisor["gp_deviation"][:, 0]
    sent, motors = trial.lowcmd["time"].copy(), trial.lowcmd["motor_cmd"][:, :12]
    kp = motors["kp"].copy()
    return {
        "applied": Trace.of(acting["time"], acting["applied"]),
        "correction": Trace.of(acting["time"], acting["applied"] - acting["wanted"]),
        "residual": Trace.of(
            supervisor["time"], supervisor["residual"][:, 0], mean, mean - margin, mean + margin
        ),
        "risk": Trace.of(acting["time"], np.where(acting["risk"] > 0, acting["risk"], np.nan)),
        "driver": Trace.of(acting["time"], acting["driver"]),
        "confidence": Trace.of(supervisor["time"], supervisor["confidence"]),
        "target": Trace.of(sent, np.where(kp > 0, motors["q"], np.nan)),  # NaN while limp
        "kp": Trace.of(sent, kp),
        "kd": Trace.of(sent, motors["kd"]),
    }


def _timed(trial: Trial, earlier: Trial) -> Traces:
    guard, supervisor = trial.guard, trial.supervisor[trial.supervisor["active"]]
    before = slice(0 if earlier is trial else None)
    now = guard["time"].copy()
    traces = {
        "age": Trace.of(
            now,
            _age(now, guard["state_seq"], earlier.lowstate[before], trial.lowstate),
            _age(now, guard["policy_seq"], earlier.policy[before], trial.policy),
        ),
        # Its low bits, which a float holds exactly.
        "tick": Trace.of(trial.lowstate["time"], trial.lowstate["tick"] % TICK_WRAP),
    }
    for loop, table in {"guard": guard, "policy": trial.policy, "supervisor": supervisor}.items():
        timed = table["compute"] > 0
        lateness = table["lateness"][timed] * (np.nan if trial.header.lockstep else 1e3)
        traces[f"{loop}_timing"] = Trace.of(
            table["time"][timed], 1e3 * table["compute"][timed], lateness
        )
    return traces


def _feet(guard: Table, traces: Traces) -> Traces:
    """At each state, with the guard's latest estimate and the latest command."""
    time = traces["q"].time if len(guard) else np.zeros(0)
    tick = latest(traces["height"].time, time)
    quaternion, gyro, accelerometer, *joints = (
        traces[name].values[: len(time)]
        for name in ("quaternion", "gyro", "accelerometer", "q", "joint_speed", "torque")
    )
    feet = feet_of(quaternion, gyro, accelerometer, joints, traces["estimate"].values[tick])
    down = traces["stance"].values[tick] > 0  # a swinging leg's torque is no load
    sliding = np.hypot(feet.velocity[:, :, 0], feet.velocity[:, :, 1])
    return {
        "foot_height": Trace.of(time, traces["height"].values[tick] - feet.depth),
        "foot_depth": Trace.of(time, feet.depth),
        "knee_depth": Trace.of(time, feet.knee_depth),
        "foot_load": Trace.of(time, np.where(down, feet.force[:, :, 2], np.nan)),
        "slip": Trace.of(time, np.where(down, sliding, np.nan)),
        "foot_force": Trace.of(time, feet.force.reshape(-1, 12)),
        "foot_velocity": Trace.of(time, feet.velocity.reshape(-1, 12)),
        "specific_force": Trace.of(time, feet.specific_force),
        "joint_error": Trace.of(time, _targets(traces["target"], time) - joints[0]),
    }


def _targets(sent: Trace, time: Array) -> Array:
    """The angles that the motors were told to hold; NaN while they were not holding any."""
    if not len(sent.time):
        return np.full((len(time), 12), np.nan, np.float32)
    row = latest(sent.time, time)
    targets: Array = sent.values[row]
    targets[np.abs(time - sent.time[row]) >= SILENCE] = np.nan
    return targets


def _age(now: Array, consumed: Table, earlier: Table, table: Table) -> Array:
    """Milliseconds since the messages with the sequence numbers `consumed` were written."""
    sequences = np.concatenate([[-2], earlier["sequence"], table["sequence"]])
    times = np.concatenate([[np.nan], earlier["time"], table["time"]])
    row = latest(sequences, consumed)
    return np.where(sequences[row] == consumed, 1e3 * (now - times[row]), np.nan)
