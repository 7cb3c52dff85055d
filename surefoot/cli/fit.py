"""`surefoot fit`."""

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

    from surefoot.sim2real.fitting.from_log import read_for_fitting
    from surefoot.sim2real.fitting.tracking_csv import read_tracking_csv
    from surefoot.trials.outputs import creating, unused_path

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
    from surefoot.go2.joints import LEGS
    from surefoot.sim2real.fitting.actuator_fit import fit_actuators

    try:
        found = fit_actuators(recording)
    except InputError as error:
        raise InputError(f"{log}: {error}") from None
    actuator = found.config.model_dump(mode="json")
    print(
        f"Actuators: delay {1000 * actuator['delay']:g} ms,"
        f" damping {actuator['damping']} N m s/rad, armature {actuator['armature']} kg m^2\n"
        "  friction, N m (and seconds of free motion behind it): hip, thigh, calf"
    )
    for leg, name in enumerate(LEGS):
        joints = range(3 * leg, 3 * leg + 3)
        cells = (f"{actuator['friction'][j]:5.2f} ({found.seconds[j]:4.1f})" for j in joints)
        print(f"    {name}", *cells, sep="  ")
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
