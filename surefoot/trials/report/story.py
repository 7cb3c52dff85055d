"""What happened in a trial, in words."""

import math
from datetime import UTC, datetime

import numpy as np

from surefoot.go2.joints import JOINT_NAMES, MAX_TORQUE
from surefoot.safety.faults import Fault
from surefoot.safety.modes import Mode
from surefoot.trials.events import Level, label_of
from surefoot.trials.header import Header
from surefoot.trials.pages.blocks import Banner, Block, Grid, Text, Tiles, Tone, number
from surefoot.trials.report.digest import Digest
from surefoot.trials.tables import latest

JOINT_LABELS = [name.removesuffix("_joint").replace("_", " ") for name in JOINT_NAMES]
_FAULTS = {fault.label: fault.explanation for fault in Fault}
_TONES: dict[Level, Tone] = {Level.INFO: "", Level.WARNING: "warn", Level.ERROR: "bad"}
_SOURCES = {
    "robot": "a real Go2",
    "attach": "a simulated Go2, attached",
    "mujoco": "simulated in MuJoCo",
    "isaaclab": "simulated in Isaac Lab",
}


def setting(header: Header) -> str:
    """Which policy ran, where and when."""
    started = datetime.fromtimestamp(header.started, UTC).strftime("%Y-%m-%d %H:%M UTC")
    clock = "lockstep" if header.lockstep else "real time"
    controller = header.config.get("controller")
    parts = [f"Policy {header.policy_name}", f"controller {controller}" if controller else ""]
    parts += [f"{_SOURCES[header.source]}, {clock}", started]
    return " \N{MIDDLE DOT} ".join(filter(None, parts))


def verdict(log: Digest) -> Banner:
    summary = log.summary
    reason, walked = summary["stop_reason"], summary["walk_seconds"]
    lines = [f"It walked for {walked:.1f} s of {log.end:.1f} s." if walked else "It never walked."]
    ending = f"The log ends with the robot {label_of(Mode, log.end_mode).replace('_', ' ')}."
    if summary["fell"]:
        tilt = number(summary["tilt_max"], 0, math.degrees(1))
        lines.append(
            f"The robot fell: its trunk tilted up to {tilt}\N{DEGREE SIGN}, or hit the ground."
        )
    others = [fault for fault in summary["faults"] if fault != reason]
    if others:
        lines.append(f"{'Other faults' if reason else 'Faults'}: {', '.join(others)}.")
    if reason:
        title = f"Stopped at {summary['stop_time']:.2f} s: {_FAULTS.get(reason, reason)}"
        return Banner("bad", title, [f"Reason: {reason}. {ending}", *lines])
    tone: Tone = "bad" if summary["fell"] else "warn" if others or log.losses.cut else "good"
    if log.losses.cut:
        return Banner(tone, f"The log breaks off at {log.end:.2f} s", [ending, *lines])
    if summary["fell"]:
        return Banner(tone, "Fell, without a safety stop", lines)
    return Banner(tone, "Ended normally, after faults" if others else "Ended normally", lines)


def headline(log: Digest) -> Tiles:
    summary = log.summary
    source = "true" if summary["speed_source"] == "truth" else "estimated"
    tilt = number(summary["tilt_max"], 1, math.degrees(1))
    return Tiles(
        [
            (number(summary["vx_mean"]), f"mean forward speed, {source}, m/s"),
            (number(summary["vx_rmse"]), f"forward speed RMSE, {source}, m/s"),
            (tilt, "greatest tilt, degrees"),
            (number(summary["cost_of_transport"], 2), "cost of transport, mechanical"),
            (number(summary["policy_hz"], 1), "policy rate, Hz"),
            (number(summary["lowcmd_hz"], 1), "motor command rate, Hz"),
        ]
    )


def cautions(log: Digest) -> list[Block]:
    """What a reader must know before trusting the figures."""
    header, warnings = log.header, log.losses.warnings()
    if log.summary["speed_source"] == "estimate":
        warnings.append(
            "Speeds are estimated from the legs and the IMU, and are not ground truth. The "
            "estimate's own error is unknown here, and is in every figure that uses speed."
        )
    if header.overrides:
        warnings.append(f"Safety defaults changed: {'; '.join(header.overrides)}")
    blocks: list[Block] = [Text(warning, "warn") for warning in warnings]
    return [*blocks, Text(f"Notes: {header.notes}")] if header.notes else blocks


def timeline(log: Digest) -> Grid:
    rows: list[list[str | Text]] = [
        [f"{event.time:.3f}\N{NO-BREAK SPACE}s", Text(event.text, _TONES[event.level])]
        if event
        else ["More events lie between; `surefoot export` lists them all"]
        for event in log.events
    ]
    return Grid((), rows, "Timeline", numeric=False)


def last_readings(log: Digest) -> Grid:
    """The last sample of each vital sign, up to the stop."""

    def at_focus(name: str) -> np.ndarray:
        time, values = log.close_up[name]
        if not len(time) or time[0] > log.focus:
            return np.full(values.shape[1], np.nan)
        return np.array(values[latest(time, log.focus)], float)

    def worst(values: np.ndarray, digits: int, unit: str) -> str:
        joint = int(np.argmax(values))  # a NaN wins, and names the joint that reported it
        return f"{number(values[joint], digits)} {unit}, {JOINT_LABELS[joint]}"

    roll, pitch = (number(angle, 1) for angle in at_focus("attitude"))
    state_age, heartbeat_age = (number(age, 0) for age in at_focus("age"))
    failing = np.array(JOINT_LABELS)[at_focus("motor_error") > 0]
    rows = {
        "Forward speed wanted, estimated": (
            f"{number(at_focus('wanted')[0], 2)}, {number(at_focus('estimate')[0], 2)} m/s"
        ),
        "Roll, pitch": f"{roll}, {pitch} degrees",
        "Highest torque": worst(100 * np.abs(at_focus("torque")) / MAX_TORQUE, 0, "% of its limit"),
        "Fastest joint": worst(np.abs(at_focus("joint_speed")), 1, "rad/s"),
        "Hottest motor": worst(at_focus("temperature"), 0, "\N{DEGREE SIGN}C"),
        "Motors reporting an error": ", ".join(failing) or "none",
        "Battery": f"{number(at_focus('charge')[0], 0)} %, {number(at_focus('voltage')[0], 1)} V",
        "Age of the robot's state": f"{state_age} ms",
        "Age of the controller's heartbeat": f"{heartbeat_age} ms",
    }
    moment = "the stop" if log.summary["stop_reason"] else "the close-up's end"
    return Grid((), list(rows.items()), f"At {moment}, {log.focus:.3f} s", numeric=False)
