"""The part of a trial that is scored: a tenth of its size, so that a long log fits in memory."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from surefoot.estimation.estimate import HEALTHY
from surefoot.go2.rotations import roll_pitch_yaw, tilt
from surefoot.trials.header import Header
from surefoot.trials.tables import Joiner, Table, latest, table_of
from surefoot.trials.trial import Losses, Trial

_TIMING = ("time", "sequence", "lateness", "compute")
_COLLAPSED = 0.12  # m above the feet: lower than with the legs folded, so the trunk is down


class Signals(NamedTuple):
    header: Header
    losses: Losses
    errors: tuple[str, ...]
    true_motion: bool  # `motion` is the simulator's truth; otherwise the estimator's and the IMU's
    guard: Table
    policy: Table
    supervisor: Table
    lowcmd: Table  # time and sequence
    motion: Table  # time, velocity (vx, vy, wz), roll, pitch, tilt, trunk_contact, feet's load (N)
    power: Table  # time, and in W mechanical (the joints' positive work) and electrical
    track: Table  # time, and the true pose: x, y, yaw. Empty without a simulator.


def signals_of(pieces: Iterable[Trial]) -> Signals:
    """From the consecutive pieces of one trial."""
    joiners: dict[str, Joiner] = defaultdict(Joiner)
    for piece in pieces:
        for name, table in _reduce(piece).items():
            joiners[name].add(table)
    tables = {name: joiner.table() for name, joiner in joiners.items()}
    true, sensed = tables.pop("true"), tables.pop("sensed")
    guard = tables["guard"]
    motion = true if len(true) or not len(guard) else sensed
    if motion is sensed:
        tick = latest(guard["time"], sensed["time"])
        sensed["velocity"][:, :2] = guard["velocity"][tick, :2]
        sensed["trunk_contact"] = guard["collapsed"][tick]
    return Signals(piece.header, piece.losses, piece.errors, len(true) > 0, motion=motion, **tables)


def _pick(table: Table, *names: str) -> dict[str, Table]:
    return {name: table[name] for name in names}


@np.errstate(all="ignore")  # a faulty robot reports anything
def _reduce(trial: Trial) -> dict[str, Table]:
    guard, truth, state = trial.guard, trial.truth, trial.lowstate
    motors = state["motor_state"][:, :12]
    return {
        "guard": table_of(
            **_pick(guard, *_TIMING, "slowing", "faults", "wanted", "velocity", "pose"),
            **{name: guard[name].astype(np.int16) for name in ("mode", "response", "stop_reason")},
            refusal=guard["refusal"].astype(np.int16),
            joint=guard["stop_joint"].astype(np.int16),
            value=guard["stop_value"].astype(np.float32),
            height=guard["height"].astype(np.float32),
            collapsed=(guard["height"] < _COLLAPSED) & (guard["estimate_health"] >= HEALTHY),
        ),
        "policy": table_of(
            **_pick(trial.policy, *_TIMING, "computed", "queued", "active", "applied")
        ),
        "supervisor": table_of(
            **_pick(trial.supervisor, *_TIMING, "active", "residual", "gp_mean", "status")
        ),
        "lowcmd": table_of(**_pick(trial.lowcmd, "time", "sequence")),
        "true": _motion(
            truth["time"],
            trial.true_velocity,
            truth["quaternion"],
            truth["trunk_contact"],
            truth["foot_force"].sum(axis=1),
        ),
        "track": table_of(
            time=truth["time"],
            pose=np.column_stack(
                [truth["position"][:, :2], roll_pitch_yaw(truth["quaternion"])[:, 2]]
            ),
        ),
        "sensed": _sensed_motion(state[:0] if len(truth) else state),
        "power": table_of(
            time=state["time"],
            mechanical=np.maximum(motors["tau_est"] * motors["dq"], 0).sum(axis=1),
            electrical=state["power_v"] * np.abs(state["power_a"]),
        ),
    }


def _sensed_motion(state: Table) -> Table:
    """What the IMU knows. Speeds come from the guard, once every piece of it is in."""
    imu, time = state["imu_state"], state["time"]
    velocity = np.column_stack([np.zeros((len(time), 2)), imu["gyroscope"][:, 2]])
    quaternion = imu["quaternion"].astype(np.float64)
    # Garbage from the IMU is not a fall.
    quaternion[~(np.abs(np.linalg.norm(quaternion, axis=1) - 1) < 0.1)] = np.nan
    return _motion(time, velocity, quaternion, np.zeros(len(time), bool), np.zeros(len(time)))


def _motion(
    time: Table, velocity: Table, quaternion: Table, trunk_contact: Table, load: Table
) -> Table:
    roll, pitch, _ = roll_pitch_yaw(quaternion).T
    return table_of(
        time=time,
        velocity=velocity,
        roll=roll,
        pitch=pitch,
        tilt=tilt(quaternion),
        trunk_contact=trunk_contact,
        load=load.astype(np.float32),
    )
