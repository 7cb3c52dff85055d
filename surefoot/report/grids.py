"""A report's tables of figures."""

import json
import math
from typing import Any

import numpy as np

from surefoot.go2.joints import MAX_TORQUE
from surefoot.report.cause.finding import JOINT_LABELS
from surefoot.report.digest import Digest
from surefoot.report.pages.blocks import Grid, number
from surefoot.settings import dotted

_DEGREES = math.degrees(1)
# Summary key: label, decimals, scale.
_METRICS: dict[str, dict[str, tuple[str, int, float]]] = {
    "The GP-MPC paper's metrics": {
        "vx_rmse": ("Forward speed error, RMS, m/s", 4, 1),
        "roll_rmse": ("Roll, RMS, rad", 4, 1),
        "pitch_rmse": ("Pitch, RMS, rad", 4, 1),
        "command_smoothness": ("Command smoothness: summed squared change", 4, 1),
        "vx_residual": ("Mean absolute forward residual, m/s", 4, 1),
        "supervisor_compute_mean": ("Mean supervisor time, ms", 2, 1e3),
    },
    "Tracking and effort": {
        "scored_seconds": ("Time scored, s", 1, 1),
        "distance": ("Distance scored, m", 2, 1),
        "vx_mean": ("Mean forward speed, m/s", 4, 1),
        "vx_bias": ("Mean forward speed error, m/s", 4, 1),
        "vx_rmse_stride": ("Forward speed error of the 0.5 s mean, RMS, m/s", 4, 1),
        "vy_rmse": ("Sideways speed error, RMS, m/s", 4, 1),
        "wz_rmse": ("Turning rate error, RMS, rad/s", 4, 1),
        "estimate_vx_rmse": ("Estimate less truth, forward: RMS, m/s", 4, 1),
        "estimate_vx_bias": ("Estimate less truth, forward: mean, m/s", 4, 1),
        "odometry_drift": ("Odometry's drift, % of the distance", 1, 100),
        "odometry_heading_drift": ("Odometry's heading drift, degrees", 1, _DEGREES),
        "tilt_max": ("Greatest tilt at any time, degrees", 1, _DEGREES),
        "cost_of_transport": ("Cost of transport, mechanical", 2, 1),
        "cost_of_transport_electrical": ("Cost of transport, electrical", 2, 1),
    },
    "Loops": {
        "lowcmd_hz": ("Motor command rate, Hz", 1, 1),
        "policy_hz": ("Policy rate, Hz", 1, 1),
        "supervisor_hz": ("Supervisor rate, Hz", 1, 1),
        "solver_failures": ("Solver failures", 0, 1),
        **{
            f"{loop}_{key}": (f"{loop.capitalize()} {label}, ms", 2, 1e3)
            for loop in ("guard", "policy", "supervisor")
            for key, label in [
                ("compute_p99", "time per tick, 99th percentile"),
                ("lateness_max", "lateness, worst"),
            ]
        },
    },
}


def metrics(logs: dict[str, Digest]) -> list[Grid]:
    """A table for each group of metrics, with a column for each log."""
    summaries = [log.summary for log in logs.values()]
    sources = [summary["speed_source"] for summary in summaries]
    grids = []
    for title, group in _METRICS.items():
        rows = [
            [label, *(number(summary[key], digits, scale) for summary in summaries)]
            for key, (label, digits, scale) in group.items()
        ]
        if any(key.startswith("vx") for key in group):
            rows.insert(0, ["Source of speeds", *sources])
        grids.append(Grid(["", *logs] if len(logs) > 1 else (), rows, title))
    return grids


def joints(log: Digest) -> Grid:
    def peak(name: str, signed: bool = False) -> np.ndarray:
        values = log.thinned[name].lines()[1].T.astype(float)
        return np.asarray(np.fmax.reduce(values if signed else np.abs(values), initial=np.nan))

    columns = {
        "RMS error walking, rad": (log.joint_rms["joint_error"], 3),
        "RMS torque walking, N m": (log.joint_rms["torque"], 1),
        "Peak torque, N m": (peak("torque"), 1),
        "% of limit": (100 * peak("torque") / MAX_TORQUE, 0),
        "Peak speed, rad/s": (peak("joint_speed"), 1),
        "Peak \N{DEGREE SIGN}C": (peak("temperature", signed=True), 0),
    }
    rows = [
        [name, *(number(values[joint], digits) for values, digits in columns.values())]
        for joint, name in enumerate(JOINT_LABELS)
    ]
    return Grid(["Joint", *columns], rows, "Each joint")


def differences(logs: dict[str, Digest]) -> Grid:
    """Every setting and version that is not the same in all the logs."""
    headers = [
        dict(dotted(log.header.model_dump(mode="json", exclude={"started", "notes"})))
        | {"policy checksum": log.policy_checksum}
        for log in logs.values()
    ]
    keys = {key: None for header in headers for key in header}
    rows = [[key, *(_text(header.get(key, "")) for header in headers)] for key in keys]
    rows = [row for row in rows if len(set(row[1:])) > 1]
    title = "What differs between the runs" if rows else "The runs have the same settings"
    return Grid(["", *logs] if rows else (), rows, title, numeric=False)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
