"""The signals that a report plots, and thinning them without losing a peak."""

from typing import NamedTuple, Self

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.rotations import roll_pitch_yaw
from surefoot.trials.tables import Table, latest
from surefoot.trials.trial import Trial

_SILENCE = 0.2  # s without a sample that shows as a break in the line


class Trace(NamedTuple):
    time: Array  # (n,)
    values: Array  # (n, lines)

    @classmethod
    def of(cls, time: Array, *columns: Array) -> Self:
        return cls(time.copy(), np.column_stack(columns))

    def after(self, earlier: "Trace | None") -> "Trace":
        if earlier is None:
            return self
        return Trace(*(np.concatenate(pair) for pair in zip(earlier, self, strict=True)))

    def between(self, start: float, end: float) -> "Trace":
        inside = (self.time >= start) & (self.time <= end)
        return Trace(self.time[inside], self.values[inside])

    def thinned(self, buckets: int) -> "Trace":
        """The lowest and the highest value in each of at most about `buckets` equal intervals.

        Intervals are powers of two from time zero, so thinning again loses no peak either.
        """
        time, values = self
        if len(time) <= 2 * buckets or not time[-1] > time[0]:
            return self
        width = 2.0 ** np.ceil(np.log2((time[-1] - time[0]) / buckets))
        first = np.flatnonzero(np.diff(np.floor(time / width), prepend=-np.inf))
        last = np.append(first[1:], len(time)) - 1
        low, high = np.fmin.reduceat(values, first), np.fmax.reduceat(values, first)
        falling = values[first] > values[last]
        pairs = np.stack([np.where(falling, high, low), np.where(falling, low, high)], axis=1)
        times = np.column_stack([time[first], time[last]])
        return Trace(times.ravel(), pairs.reshape(times.size, -1))

    def broken_at_gaps(self) -> "Trace":
        """With NaN where samples are missing, so that no line is drawn across the gap."""
        steps = np.diff(self.time)
        if not len(steps):
            return self
        gaps = np.flatnonzero(steps > max(_SILENCE, 4 * steps.mean())) + 1
        values = np.insert(self.values.astype(float), gaps, np.nan, axis=0)
        return Trace(np.insert(self.time, gaps, self.time[gaps]), values)


@np.errstate(all="ignore")  # a faulty robot reports anything
def traces_of(trial: Trial, earlier: Trial | None) -> dict[str, Trace]:
    """One piece of a log in the units of its plots. `earlier` is the piece before it."""
    guard, policy, truth, state = trial.guard, trial.policy, trial.truth, trial.lowstate
    supervisor = trial.supervisor[trial.supervisor["active"]]
    acting = policy[policy["active"]]
    motors, imu = state["motor_state"][:, :12], state["imu_state"]
    time = state["time"].copy()
    old_state, old_policy = (
        (earlier.lowstate, earlier.policy) if earlier else (state[:0], policy[:0])
    )
    mean, margin = supervisor["gp_mean"][:, 0], 2 * supervisor["gp_deviation"][:, 0]
    targets = _targets(trial.lowcmd, time)
    traces = {
        "wanted": Trace.of(guard["time"], guard["wanted"]),
        "estimate": Trace.of(guard["time"], guard["velocity"]),
        "height": Trace.of(guard["time"], guard["height"]),
        "health": Trace.of(guard["time"], guard["estimate_health"]),
        "stance": Trace.of(guard["time"], np.where(guard["contacts"] > 0.5, np.arange(4), np.nan)),
        "stance_share": _stance_share(guard),
        "applied": Trace.of(acting["time"], acting["applied"]),
        "correction": Trace.of(acting["time"], acting["applied"] - acting["wanted"]),
        "residual": Trace.of(
            supervisor["time"], supervisor["residual"][:, 0], mean, mean - margin, mean + margin
        ),
        "confidence": Trace.of(supervisor["time"], supervisor["confidence"]),
        "true_velocity": Trace.of(
            truth["time"], truth["velocity"][:, :2], truth["angular_velocity"][:, 2]
        ),
        "gyro": Trace.of(time, imu["gyroscope"]),
        "accelerometer": Trace.of(time, imu["accelerometer"]),
        "quaternion": Trace.of(time, imu["quaternion"]),
        "attitude": Trace.of(time, np.degrees(roll_pitch_yaw(imu["quaternion"])[:, :2])),
        "q": Trace.of(time, motors["q"]),
        "target": Trace.of(time, targets),
        "joint_error": Trace.of(time, targets - motors["q"]),
        "joint_speed": Trace.of(time, motors["dq"]),
        "torque": Trace.of(time, motors["tau_est"]),
        "temperature": Trace.of(time, motors["temperature"]),
        "motor_error": Trace.of(time, motors["reserve"][:, :, 0]),
        "packets_lost": Trace.of(time, motors["lost"]),
        "charge": Trace.of(time, state["bms_state"]["soc"]),
        "voltage": Trace.of(time, state["power_v"]),
        "age": Trace.of(
            guard["time"],
            _age(guard["time"], guard["state_seq"], old_state, state),
            _age(guard["time"], guard["policy_seq"], old_policy, policy),
        ),
    }
    for loop, table in {"guard": guard, "policy": policy, "supervisor": supervisor}.items():
        timed = table[["time", "compute", "lateness"]][table["compute"] > 0]
        lateness = timed["lateness"] * (np.nan if trial.header.lockstep else 1e3)
        traces[f"{loop}_timing"] = Trace.of(timed["time"], 1e3 * timed["compute"], lateness)
    return traces


def _targets(lowcmd: Table, time: Array) -> Array:
    """The angles that the motors were told to hold; NaN while they were not holding any."""
    if not len(lowcmd):
        return np.full((len(time), 12), np.nan, np.float32)
    motors = lowcmd["motor_cmd"][:, :12]
    sent = latest(lowcmd["time"], time)
    recent = np.abs(time - lowcmd["time"][sent]) < _SILENCE
    return np.where((motors["kp"][sent] > 0) & recent[:, None], motors["q"][sent], np.nan)


def _age(now: Array, consumed: Table, earlier: Table, table: Table) -> Array:
    """Milliseconds since the messages with the sequence numbers `consumed` were written."""
    sequences = np.concatenate([[-2], earlier["sequence"], table["sequence"]])
    times = np.concatenate([[np.nan], earlier["time"], table["time"]])
    row = latest(sequences, consumed)
    return np.where(sequences[row] == consumed, 1e3 * (now - times[row]), np.nan)


def _stance_share(guard: Table) -> Trace:
    """The share of time that each foot is down, over about 2 s at a time."""
    parts = [part for part in np.array_split(guard, len(guard) // 1000 or 1) if len(part)]
    shares = np.array([100 * (part["contacts"] > 0.5).mean(axis=0) for part in parts])
    return Trace(np.array([part["time"].mean() for part in parts]), shares.reshape(-1, 4))
