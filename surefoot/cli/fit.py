"""`surefoot fit`."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

from surefoot.errors import InputError


def fit(
    log: Annotated[
        Path, typer.Argument(metavar="LOG", help="The log of a run, or a joint-tracking CSV.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A new config file. Default: results/LOG-fit.yaml."),
    ] = None,
    kp: Annotated[float | None, typer.Option(help="For a CSV: the stiffness it used.")] = None,
    kd: Annotated[float | None, typer.Option(help="For a CSV: the damping gain it used.")] = None,
) -> None:
    """Fit the virtual Go2's actuators and the supervisor's response model to a recording."""
    import yaml

    from surefoot.sim2real.fitting.recording import read_for_fitting, read_tracking_csv
    from surefoot.trials.disk import creating, unused_path

    walk = None
    if log.suffix.lower() in (".csv", ".tsv"):
        if kp is None or kd is None or not (0 < kp <= 500 and 0 <= kd <= 20):
            raise InputError(
                f"{log}: a CSV does not hold its gains. Give --kp (up to 500) and --kd (up to 20)."
            )
        recording = read_tracking_csv(log, kp, kd)
    elif kp is not None or kd is not None:
        raise InputError(f"{log}: a log holds its own gains. Leave out --kp and --kd.")
    else:
        recording, walk = read_for_fitting(log)

    output = output or unused_path("results", f"{log.stem}-fit", ".yaml")
    with creating(output) as draft:
        config = _actuator_section(log, recording)
        if walk is not None:
            config |= _supervisor_section(walk)
        draft.write_text(yaml.safe_dump(config, default_flow_style=None, sort_keys=False))
    print(f"Use it with: surefoot run --config {output}")


def _actuator_section(log: Path, recording: Any) -> dict[str, Any]:
    from surefoot.sim2real.fitting.actuator_fit import DEFAULTS, NAMES, fit_actuators

    try:
        found = fit_actuators(recording)
    except InputError as error:
        raise InputError(f"{log}: {error}") from None
    actuator = found.config.model_dump(mode="json", exclude_unset=True)
    values = [actuator.get(name) for name in NAMES[:4]] + actuator.get("friction", [None] * 12)
    values[1] = values[1] and values[1][0]  # one strength for all
    units = ["s", "", "kg m^2", "N m s/rad", *["N m"] * 12]
    print(f"{'Actuators':20}{'value':>8}   interval")
    rows = zip(NAMES, values, units, DEFAULTS, found.low, found.high, found.known, strict=True)
    for name, value, unit, default, low, high, known in rows:
        interval = f"{low:.3g} to {high:.3g} {unit}" if math.isfinite(high) else "it hardly moved"
        note = "" if known else "not determined: the default stays"
        print(f"  {name:18}{value if known else default:8g}   {interval:30}{note}".rstrip())
    print(
        f"  median unexplained torque: {found.error_after:.3f} N m,"
        f" against {found.error_before:.3f} with the defaults"
    )
    return {"sim": {"actuator": actuator}}


def _supervisor_section(walk: Any) -> dict[str, Any]:
    from surefoot.supervisor.response_fit import fit_response

    try:
        response = fit_response(*walk)
    except InputError as error:
        print(f"Response: not fitted. {error}")
        return {}
    for axis, found in response.axes.items():
        print(
            f"Response in {axis}: time constant {found.time_constant:.3f} s, gain {found.gain:.2f},"
            f" {found.explained:.0%} of the variance explained"
        )
    return {"supervisor": response.config.model_dump(mode="json", exclude_unset=True)}
