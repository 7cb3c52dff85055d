"""What is measured in each trial of an experiment, with its unit. Lower is better for all."""

METRICS = {
    "vx_rmse": "m/s",
    "vy_rmse": "m/s",
    "wz_rmse": "rad/s",
    "vx_rmse_stride": "m/s",
    "vy_rmse_stride": "m/s",
    "wz_rmse_stride": "rad/s",
    "vx_mean_error": "m/s",
    "vx_ripple": "m/s",
    "roll_rmse": "rad",
    "pitch_rmse": "rad",
    "command_rmse": "m/s",
    "command_smoothness": "",
    "vx_residual": "m/s",
    "estimate_vx_rmse": "m/s",
    "estimate_vx_mean_error": "m/s",
    "solver_failures": "",
    "supervisor_ms": "ms",
}
