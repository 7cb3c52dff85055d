"""Which traces each plot shows."""

from collections.abc import Sequence
from typing import NamedTuple

from surefoot.estimation.estimate import HEALTHY
from surefoot.go2.joints import LEGS, MAX_TORQUE
from surefoot.report.pages.blocks import COLOURS

BLUE, RED, GREEN, PINK, AMBER, SKY, BLACK, GREY = COLOURS
PARTS = ("Hip", "Thigh", "Calf")


class Line(NamedTuple):
    """One column of a trace, and how it is drawn."""

    name: str
    trace: str  # as `Tracer` names it; a line with no samples is left out
    column: int
    colour: str
    width: float = 1.2
    dash: str = "solid"
    hidden: bool = False  # until its name is clicked


class Chart(NamedTuple):
    """Lines that share a unit."""

    title: str
    unit: str
    lines: Sequence[Line]
    limits: Sequence[float] = ()  # drawn as dotted levels


def _velocity(title: str, unit: str, axis: int, sensed: Line) -> Chart:
    stride = "stride_" + ("vx", "vy", "wz")[axis]
    return Chart(
        title,
        unit,
        [
            sensed,
            Line("true", "true_velocity", axis, GREEN),
            Line("told to the policy", "applied", axis, RED),
            Line("0.5 s mean", stride, 0, BLUE, 2),
            Line("wanted", "wanted", axis, BLACK, 1.6, "dash"),
        ],
    )


def _legs(trace: str, part: int) -> list[Line]:
    return [Line(leg, trace, 3 * n + part, COLOURS[n], 1) for n, leg in enumerate(LEGS)]


def _angles(part: int) -> Chart:
    """Eight lines at once cannot be read, so one leg starts visible."""
    targets = [
        line._replace(name=f"{line.name} target", dash="dot") for line in _legs("target", part)
    ]
    lines = [line._replace(hidden=line.column > 2) for line in _legs("q", part) + targets]
    return Chart(f"{PARTS[part]} angle and its target", "rad", lines)


def _by_part(title: str, unit: str, trace: str) -> list[Chart]:
    return [Chart(f"{part} {title}", unit, _legs(trace, n)) for n, part in enumerate(PARTS)]


def _feet(trace: str, width: float) -> list[Line]:
    return [Line(leg, trace, n, COLOURS[n], width) for n, leg in enumerate(LEGS)]


def _loops(column: int) -> list[Line]:
    loops = ("guard", "policy", "supervisor")
    return [Line(loop, f"{loop}_timing", column, COLOURS[n], 1) for n, loop in enumerate(loops)]


FORWARD = _velocity("Forward speed", "m/s", 0, Line("estimated", "estimate", 0, AMBER, 1))
SIDEWAYS = _velocity("Sideways speed", "m/s", 1, Line("estimated", "estimate", 1, AMBER, 1))
TURNING = _velocity("Turning rate", "rad/s", 2, Line("gyro", "gyro", 2, AMBER, 1))
ATTITUDE = Chart(
    "Roll and pitch, from the IMU",
    "degrees",
    [Line("roll", "attitude", 0, BLUE), Line("pitch", "attitude", 1, RED)],
)
HEIGHT = Chart("Height above the feet, estimated", "m", [Line("height", "height", 0, BLUE)])
RISK = Chart("Risk of a fall, as the catch sees it", "0 to 1", [Line("risk", "risk", 0, AMBER)])
HEALTH = Chart("Health of the estimate", "0 to 1", [Line("health", "health", 0, BLUE)], [HEALTHY])
CORRECTION = Chart(
    "Command told to the policy, less the one wanted",
    "m/s, rad/s",
    [Line(name, "correction", n, COLOURS[n]) for n, name in enumerate(("vx", "vy", "wz"))],
)
RESIDUAL = Chart(
    "Forward residual of the nominal model",
    "m/s",
    [
        Line("measured", "residual", 0, SKY, 1),
        Line("GP mean", "residual", 1, BLUE, 2),
        Line("-2 deviations", "residual", 2, GREY, 1),
        Line("+2 deviations", "residual", 3, GREY, 1),
    ],
)
CONFIDENCE = Chart(
    "Confidence in the correction", "0 to 1", [Line("confidence", "confidence", 0, BLUE)]
)
FOOTFALLS = Chart("Footfalls, estimated: a bar is a foot on the ground", "", _feet("stance", 13))
FOOT_HEIGHT = Chart("Foot height above the stance feet", "m", _feet("foot_height", 1.2))
FOOT_FORCE = Chart("Load on each foot while it is down, by torque", "N", _feet("foot_load", 1))
SLIP = Chart("Slip: each foot's speed over the ground while it is down", "m/s", _feet("slip", 1.2))
ACCELERATION = Chart(
    "Accelerometer",
    "m/s\N{SUPERSCRIPT TWO}",
    [Line(axis, "accelerometer", n, COLOURS[n], 1) for n, axis in enumerate("xyz")],
)
GYRO = Chart(
    "Gyro", "rad/s", [Line(axis, "gyro", n, COLOURS[n], 1) for n, axis in enumerate("xyz")]
)
ANGLES = [_angles(part) for part in range(3)]
JOINT_ERRORS = _by_part("target less angle", "rad", "joint_error")
JOINT_SPEEDS = _by_part("speed", "rad/s", "joint_speed")
TORQUES = [
    chart._replace(limits=(-MAX_TORQUE[n], MAX_TORQUE[n]))
    for n, chart in enumerate(_by_part("torque", "N m", "torque"))
]
TEMPERATURES = _by_part("motor temperature", "\N{DEGREE SIGN}C", "temperature")
CHARGE = Chart("Battery charge", "%", [Line("charge", "charge", 0, GREEN, 2)])
VOLTAGE = Chart("Battery voltage", "V", [Line("voltage", "voltage", 0, BLUE)])
POWER, TRANSPORT = (
    Chart(title, unit, [Line("mechanical", trace, 0, BLUE), Line("electrical", trace, 1, RED)])
    for title, unit, trace in [
        ("Power, 2 s mean", "W", "power"),
        (
            "Cost of transport, 2 s mean",
            "power / (weight \N{MULTIPLICATION SIGN} speed)",
            "transport",
        ),
    ]
)
COMPUTE = Chart("Time spent in each tick", "ms", _loops(0))
LATENESS = Chart("Time past each tick's deadline", "ms", _loops(1))
AGE = Chart(
    "Age of what the guard acted on",
    "ms",
    [Line("controller's heartbeat", "age", 1, RED, 1), Line("robot's state", "age", 0, BLUE, 1)],
)

SECTIONS: dict[str, list[Chart]] = {
    "Tracking": [FORWARD, SIDEWAYS, TURNING],
    "Trunk": [ATTITUDE, RISK, HEIGHT, GYRO, ACCELERATION],
    "Feet": [FOOTFALLS, FOOT_HEIGHT, FOOT_FORCE, SLIP],
    "Joints": [*ANGLES, *JOINT_ERRORS, *JOINT_SPEEDS],
    "Torque": TORQUES,
    "Supervisor": [CORRECTION, RESIDUAL, CONFIDENCE, HEALTH],
    "Temperature": TEMPERATURES,
    "Energy": [CHARGE, VOLTAGE, POWER, TRANSPORT],
    "Loop timing": [COMPUTE, LATENESS, AGE],
}
PLOTTED = {line.trace for charts in SECTIONS.values() for chart in charts for line in chart.lines}
