"""Plain names for the metrics' keys."""

from surefoot.evaluation.experiments.metrics import METRICS

_NAMES = {
    "vx_rmse": "forward speed error",
    "vy_rmse": "sideways speed error",
    "wz_rmse": "turning rate error",
    "vx_rmse_stride": "forward speed error over a stride",
    "vy_rmse_stride": "sideways speed error over a stride",
    "wz_rmse_stride": "turning rate error over a stride",
    "vx_mean_error": "error of the mean forward speed",
    "vx_ripple": "forward speed ripple",
    "heading_drift": "heading drift",
    "sideways_drift": "sideways drift",
    "roll_rmse": "roll",
    "pitch_rmse": "pitch",
    "command_rmse": "correction of the forward command",
    "command_smoothness": "summed squared change of the command",
    "vx_residual": "one-step error of the nominal model",
    "estimate_vx_rmse": "error of the estimated speed",
    "estimate_vx_mean_error": "bias of the estimated speed",
    "odometry_drift": "drift of the odometry, as a share of the distance",
    "odometry_heading_drift": "heading drift of the odometry",
    "solver_failures": "count of solver failures",
    "supervisor_ms": "time for one supervisor update",
    # Of the terrain study.
    "smoothness": "summed squared change of the inputs",
    "solve_ms": "time for one solve, ms",
    "tolerance_rate": "share of the time within 0.1 m/s",
}


def name_of(metric: str) -> str:
    return _NAMES.get(metric, metric.replace("_", " "))


def unit_of(metric: str) -> str:
    unit = METRICS.get(metric, "")
    return f"{unit} RMS" if unit and "rmse" in metric else unit


def heading_of(metric: str) -> str:
    name = name_of(metric)
    return ", ".join(filter(None, [name[0].upper() + name[1:], unit_of(metric)]))
