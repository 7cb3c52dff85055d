"""The figures beside the scene: mode, faults, command against speed, footfalls, heat, battery."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from surefoot.go2.joints import LEGS
from surefoot.report.cause.finding import Stop
from surefoot.report.chronicle import driver_name, refusal_text
from surefoot.report.pages.blocks import COLOURS, Tone, number
from surefoot.report.story import setting
from surefoot.safety.config import SafetyConfig
from surefoot.safety.faults import Evidence, Fault, Response, faults_in
from surefoot.safety.modes import Mode
from surefoot.trials.events import label_of
from surefoot.trials.header import BAG, Header
from surefoot.trials.tables import Table

SPAN = 4  # s that the small charts show
_AXES = ("Forward", "m/s"), ("Sideways", "m/s"), ("Turning", "rad/s")
_POINTS = 100  # of each line
_DEFAULT_LIMITS = dict(SafetyConfig())
TEMPLATES = Environment(
    loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
)
_PANEL = TEMPLATES.get_template("panel.html")

Alert = tuple[str, str]  # its class in page.css, and its text


def panel(header: Header | None, recent: Table | None, notice: str, is_old: bool = False) -> str:
    """HTML. `recent` is the last `SPAN` seconds of frames, up to the one that is shown.

    It `is_old` if a live run has sent nothing since.
    """
    frame = _figures(header, recent) if header and recent is not None and len(recent) else None
    about = {"header": header, "setting": header and setting(header), "notice": notice}
    return encodable(_PANEL.render(about, frame=frame, span=SPAN, is_old=is_old))


def encodable(text: str) -> str:
    """A file's name need not be Unicode."""
    return text.encode(errors="replace").decode()


def _figures(header: Header, recent: Table) -> dict[str, Any]:
    frame, limits = recent[-1], _DEFAULT_LIMITS | header.config.get("safety", {})
    across = (1000 * (1 + (recent["time"] - frame["time"]) / SPAN)).astype(int)
    step = max(len(recent) // _POINTS, 1)
    sparse = slice((len(recent) - 1) % step, None, step)

    def heat(degrees: int) -> tuple[Tone, int]:
        warm: Tone = "warn" if degrees >= limits["motor_warm"] else ""
        return "bad" if degrees >= limits["motor_hot"] else warm, degrees

    return {
        "time": frame["time"],
        "mode": label_of(Mode, int(frame["mode"])).replace("_", " ").capitalize(),
        "alerts": list(_alerts(header, frame)),
        "axes": [_axis(n, across[sparse], recent[sparse]) for n in range(3)],
        "feet": [
            {"name": leg, "colour": COLOURS[n], "bars": _bars(across, recent["down"][:, n], n)}
            for n, leg in enumerate(LEGS)
        ],
        "heat": {
            part: list(map(heat, frame["temperature"][n::3].tolist()))
            for n, part in enumerate(("hip", "thigh", "calf"))
        },
        "battery": (
            "warn" if frame["charge"] <= limits["battery_low"] else "",
            f"{frame['charge']} %, {frame['voltage']:.1f} V",
        ),
    }


def stop_alert(frame: np.void) -> Alert:
    evidence = Evidence(int(frame["stop_joint"]), float(frame["stop_value"]))
    return "bad", f"Stopped: {Stop(frame['time'], int(frame['stop_reason']), evidence).explanation}"


def fault_alert(fault: Fault) -> Alert:
    if fault == Fault.CAUGHT:
        return "caught", f"Caught: {fault.explanation}"
    kind = "Warning" if fault.rule.walking == fault.rule.standing_up == Response.WARN else "Fault"
    return "warn", f"{kind}: {fault.explanation}"


def _alerts(header: Header, frame: np.void) -> Iterator[Alert]:
    if header.source == BAG:
        yield "", "A bag holds no faults and no velocity command."
    if reason := int(frame["stop_reason"]):
        yield stop_alert(frame)
    for fault in faults_in(int(frame["faults"])):
        if fault != reason:
            yield fault_alert(fault)
    if frame["driver"] or header.other_policies:
        yield "", f"Driven by {driver_name(int(frame['driver']), header)}"
    if frame["refusal"]:
        yield "warn", refusal_text(int(frame["refusal"]))


def _axis(axis: int, across: Table, frames: Table) -> dict[str, Any]:
    wanted, speed = frames["wanted"][:, axis], frames["velocity"][:, axis]
    lines = np.nan_to_num([wanted, speed], posinf=0, neginf=0).astype(float)
    heights = -95 * lines / max(np.ceil(2 * np.abs(lines).max()) / 2, 0.5)
    commands, speeds = (
        str(np.column_stack([across, line]).ravel().tolist())[1:-1] for line in heights.astype(int)
    )
    commands *= bool(np.isfinite(wanted).any())
    name, unit = _AXES[axis]
    now = {"wanted": number(float(wanted[-1]), 2), "speed": number(float(speed[-1]), 2)}
    last = frames[-1]
    # The gyro gives the turning, and needs no estimator.
    stale = last["faults"] >> Fault.STATE_STALE & 1 or (axis < 2 and not last["healthy"])
    return dict(now, name=name, unit=unit, commands=commands, speeds=speeds, stale=stale)


def _bars(across: Table, down: Table, row: int) -> str:
    edges = np.flatnonzero(np.diff(down, prepend=False, append=False))
    spans = across[np.minimum(edges, len(across) - 1)].reshape(-1, 2)
    return "".join(f"M{start} {row}H{end}" for start, end in spans.tolist())
