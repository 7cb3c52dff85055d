"""What happened in a trial, in words."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime
from enum import IntEnum, auto
from itertools import compress

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.joints import LOWER, MAX_TORQUE, UPPER
from surefoot.report.cause.diagnosis import CATCH_SETTLING
from surefoot.report.cause.finding import JOINT_LABELS, Incident, Kind
from surefoot.report.digest import Digest
from surefoot.report.pages.blocks import (
    Banner,
    Block,
    Grid,
    Listing,
    Prose,
    Text,
    Tiles,
    Tone,
    number,
)
from surefoot.safety.faults import Fault
from surefoot.safety.modes import Mode
from surefoot.trials.endings import NEVER_MOVED, UNKNOWN, Ending, where_blocked
from surefoot.trials.events import Level, label_of
from surefoot.trials.header import BAG, Header
from surefoot.trials.tables import latest

_TONES: dict[Level, Tone] = {Level.INFO: "", Level.WARNING: "warn", Level.ERROR: "bad"}
# The tone of each bad ending, and its title where no safety stop gives one.
_ENDINGS: dict[Ending, tuple[Tone, str]] = {
    Ending.BLOCKED: ("warn", "Blocked"),
    Ending.STOPPED: ("warn", "Failed, without a safety stop"),
    Ending.FELL: ("bad", "Fell, without a safety stop"),
    Ending.UNKNOWN: ("warn", "The log cannot say how it ended"),
}
_SOURCES = {
    "robot": "a real Go2",
    "rehearsal": "a simulated Go2, in a rehearsal",
    "attach": "a simulated Go2, attached",
    "mujoco": "simulated in MuJoCo",
    "isaaclab": "simulated in Isaac Lab",
    "bag": "another program's ROS 2 bag",
}
_MOST_CATCHES = 100  # in a table


class Severity(IntEnum):
    """How bad an ending is, the worst first."""

    FELL = auto()
    STOPPED = auto()
    BLOCKED = auto()
    STUCK = auto()
    UNKNOWN = auto()
    TROUBLED = auto()
    NEVER_WALKED = auto()
    NORMAL = auto()


def setting(header: Header) -> str:
    """Which policy ran, where and when."""
    started = datetime.fromtimestamp(header.started, UTC).strftime("%Y-%m-%d %H:%M UTC")
    clock = "lockstep" if header.lockstep else "real time"
    controller = header.config.get("controller")
    policies = ", ".join([header.policy_name, *header.other_policies])
    parts = [
        f"{'Policies' if header.other_policies else 'Policy'} {policies}",
        f"controller {controller}" if controller else "",
    ]
    parts += [f"{_SOURCES[header.source]}, {clock}", started]
    return " \N{MIDDLE DOT} ".join(filter(None, parts))


def causes(log: Digest) -> list[Banner]:
    """Why each stop came about, the one that matters most first, and then why it got nowhere."""
    banners = [_cause(incident, len(log.incidents) > 1) for incident in log.incidents]
    if log.stuck and all(log.stuck.cause is not each.cause for each in log.incidents):
        cause = log.stuck.cause
        title = f"Why it got nowhere: {cause.title or 'unclear'}"
        banners.append(Banner("warn", title, cause.evidence))
    return banners


def _cause(incident: Incident, one_of_several: bool) -> Banner:
    stop, cause = incident
    which = f" of the stop at {stop.time:.2f} s" if one_of_several else ""
    lines = list(cause.evidence)
    if one_of_several:
        lines.append(Prose(f"The guard's reason: {stop.explanation}."))
    if cause.kind == Kind.UNCLEAR:
        return Banner("warn", f"The cause{which} is unclear", lines)
    return Banner("bad", f"Likely cause{which}: {cause.title}", lines)


def catches(log: Digest) -> list[Block]:
    """When the catcher was needed, for how long, and why."""
    rows, explained = [], np.array([stop.time for stop, _ in log.caught]) - CATCH_SETTLING
    for start, end in log.catches[:_MOST_CATCHES]:
        cause = log.caught[latest(explained, start + 1e-6)].cause
        times = _seconds(start, 2), _seconds(end - start, 2)
        rows.append([*times, cause.title or "unclear", " ".join(cause.evidence)])
    title = "Catches" + f": the first {len(rows)} of {len(log.catches)}" * (
        len(rows) < len(log.catches)
    )
    columns = "At", "Lasted", "Likely cause", "Evidence"
    return [Grid(columns, rows, title, numeric=False)] if rows else []


def _seconds(time: float, digits: int) -> str:
    return f"{time:z.{digits}f}\N{NO-BREAK SPACE}s"


def verdict(log: Digest) -> Banner:
    summary = log.summary
    reason, walked = summary["stop_reason"], summary["walk_seconds"]
    lines = [f"It walked for {walked:.1f} s of {log.end:.1f} s." if walked else "It never walked."]
    last_mode = f"The log ends with the robot {label_of(Mode, log.end_mode).replace('_', ' ')}."
    if summary["rollover"]:
        lines.append(f"It rolled over, to {math.degrees(summary['tilt_max']):.0f} degrees.")
    elif summary["collapse"]:
        lines.append("It collapsed onto its trunk.")
    elif summary["scrape"]:
        lines.append("Its trunk touched the ground or an obstacle.")
    if summary["catches"]:
        lines.append(f"Catches: {summary['catches']}.")
    held = log.leading_cause and log.leading_cause.kind in (Kind.GROUND, Kind.CAUGHT_FOOT)
    held = held or (log.stuck and log.stuck.cause.kind == Kind.GROUND)
    if summary["hint"] and not (held and summary["hint"] == NEVER_MOVED):
        lines.append(Prose(summary["hint"]))
    stops = [event for event in log.events if event and event.level == Level.ERROR]
    if len(stops) > 1:
        lines.append(f"It was stopped again later, last at {stops[-1].time:.2f} s.")
    if others := _other_faults(log):
        lines.append(f"{'Faults before the stop' if reason else 'Faults'}: {', '.join(others)}.")
    ending, title = Ending(summary["ending"]), ""
    if summary["blocked"]:
        lines.insert(1, f"It was blocked {where_blocked(summary)}.")
    if log.header.source == BAG:
        title = "Fell" if summary["fell"] else "A bag does not say why its run ended"
        lines.append(last_mode)
    elif reason == UNKNOWN:
        title = f"The log breaks off at {log.end:.2f} s" if log.losses.cut else "The log has gaps"
        lines[:0] = ["Whether the robot was stopped is unknown.", last_mode]
    elif reason:
        when = "in a gap" if summary["stop_time"] is None else f"at {summary['stop_time']:.2f} s"
        first = min(incident.stop for incident in log.incidents)
        title = Prose(
            f"{'Blocked' if ending == Ending.BLOCKED else 'Stopped'} {when}: {first.explanation}"
        )
        # The banner of its cause stands above it, and carries the colour.
        return Banner("", title, [f"Reason: {reason}. {last_mode}", *lines])
    elif ending == Ending.FINISHED:
        words = ending_in_words(log)
        return Banner(words.tone, words.text[0].upper() + words.text[1:], lines)
    return Banner(_ENDINGS[ending][0], title or _ENDINGS[ending][1], lines)


def _other_faults(log: Digest) -> list[str]:
    told = log.summary["stop_reason"], Fault.CAUGHT.label, Fault.BLOCKED.label
    return [fault for fault in log.faults if fault not in told]


def ending_in_words(log: Digest) -> Text:
    """The verdict in a few words, ranked by its `Severity`."""
    summary = log.summary
    ending, reason = Ending(summary["ending"]), summary["stop_reason"]
    if ending == Ending.FINISHED:
        return _finish(log)
    fell = "rolled over" if summary["rollover"] else "collapsed" if summary["collapse"] else ""
    if log.header.source == BAG:
        text = fell or "unknown: a ROS 2 bag"
    elif reason == UNKNOWN:
        lack = "log cut short" if log.losses.cut else "log damaged"
        text = f"{fell}; {lack}" if fell else f"{ending}: {lack}"
    elif ending == Ending.BLOCKED:
        text = "blocked"
    else:
        text = ", ".join(filter(None, (fell, reason and f"stopped for {reason}"))) or "failed"
    return Text(text, _ENDINGS[ending][0], Severity[ending.name])


def _finish(log: Digest) -> Text:
    """Green only for a walk on which nothing went wrong."""
    summary, faults = log.summary, _other_faults(log)
    if log.stuck and log.stuck.stall.final:
        return Text("stuck when the walk ended", "warn", Severity.STUCK)
    if summary["hint"] == NEVER_MOVED:
        return Text("barely moved", "warn", Severity.STUCK)
    count = summary["catches"]
    troubles = {
        "being blocked" if summary["blocked"] else "being stuck": log.stuck,
        "a catch" if count == 1 else f"{count} catches": count,
        "a scrape": summary["scrape"],
    }
    text = "ended normally" if len(log.walks) else "never walked"
    if after := [*(name for name, seen in troubles.items() if seen), *faults]:
        listed = " and ".join(filter(None, [", ".join(after[:-1]), after[-1]]))
        return Text(f"{text}, after {listed}", "warn", Severity.TROUBLED)
    if not len(log.walks):
        return Text(text, "", Severity.NEVER_WALKED)
    return Text(text, "good", Severity.NORMAL)


def headline(log: Digest) -> Tiles:
    summary = log.summary
    source = "true" if summary["speed_source"] == "truth" else "estimated"
    tilt = number(summary["tilt_max"], 1, math.degrees(1))
    return Tiles(
        [
            (number(log.distance, 1), "distance walked, m"),
            (number(summary["vx_mean"]), f"mean forward speed, {source}, m/s"),
            (number(summary["vx_rmse"]), f"forward speed error, RMS, {source}, m/s"),
            (tilt, "greatest tilt, degrees"),
            (number(summary["cost_of_transport"], 2), "cost of transport, mechanical"),
            (number(summary["policy_hz"], 1), "policy rate, Hz"),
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
    if header.source == BAG:
        warnings.append(
            "The bag holds only the robot's messages. The policy, the velocity command and any "
            "fault or stop are unknown. A walk is told from the legs' motion, and so includes "
            "the slowing to a stand."
        )
    if header.overrides:
        warnings.append(f"Safety defaults changed: {'; '.join(header.overrides)}")
    blocks: list[Block] = [Text(warning, "warn") for warning in warnings]
    blocks += [
        Listing(f"Error: {error.strip().splitlines()[0]}", error)
        for error in log.errors
        if error.strip()
    ]
    return [*blocks, Text(f"Notes: {header.notes}")] if header.notes else blocks


def timeline(log: Digest, origin: float | None = None) -> Grid:
    """With an `origin`, times are also counted from there, as on a comparison's charts."""
    origins = [0.0] if origin is None else [origin, 0.0]
    rows: list[list[str | Text]] = [
        [
            *(_seconds(event.time - each, 3) for each in origins),
            Text(Prose(event.text), _TONES[event.level]),
        ]
        if event
        else [Prose("More events lie between; `surefoot export` lists them all")]
        for event in log.events
    ]
    columns = () if origin is None else ("On the charts", "In the log", "Event")
    return Grid(columns, rows, "Timeline", numeric=False)


def last_readings(log: Digest) -> Grid:
    """The last sample of each vital sign, up to the focus. A NaN from the robot shows as one."""
    at = {
        name: values[latest(time, log.focus)].astype(float)
        for name, (time, values) in log.close_up.items()
        if len(time) and time[0] <= log.focus
    }
    rows = {}
    if "estimate" in at:
        rows["Forward speed, estimated"] = f"{_listed(at['estimate'][:1], 2)} m/s"
        rows["Age of the robot's state"] = f"{number(at['age'][0], 0)} ms"
        rows["Age of the controller's heartbeat"] = f"{number(at['age'][1], 0)} ms"
    if "q" in at:
        room = np.minimum(at["q"] - LOWER, UPPER - at["q"])
        losing = np.ptp(log.close_up["packets_lost"].values, axis=0) > 0
        rows |= {
            "Roll, pitch": f"{_listed(at['attitude'], 1)} degrees",
            "IMU quaternion, wxyz": _listed(at["quaternion"], 2),
            "Gyro": f"{_listed(at['gyro'], 2)} rad/s",
            "Accelerometer": f"{_listed(at['accelerometer'], 1)} m/s\N{SUPERSCRIPT TWO}",
            "Least room to a joint's limit": _joint(room, room.argmin(), 2, "rad"),
            "Fastest joint": _highest(np.abs(at["joint_speed"]), 1, "rad/s"),
            "Highest torque": _highest(
                100 * np.abs(at["torque"]) / MAX_TORQUE, 0, "% of its limit"
            ),
            "Hottest motor": _highest(at["temperature"], 0, "\N{DEGREE SIGN}C"),
            "Motors with an error": ", ".join(compress(JOINT_LABELS, at["motor_error"])),
            "Motors losing packets": ", ".join(compress(JOINT_LABELS, losing)),
            "Battery": f"{at['charge'][0]:.0f} %, {at['voltage'][0]:.1f} V",
        }
    title = f"{log.moment}, {log.focus:.3f} s of the log"
    return Grid((), [row for row in rows.items() if row[1]], title, numeric=False)


def _listed(values: Iterable[float], digits: int) -> str:
    return ", ".join("NaN" if math.isnan(value) else number(value, digits) for value in values)


def _joint(values: Array, joint: np.intp, digits: int, unit: str) -> str:
    return f"{_listed([values[joint]], digits)} {unit}, {JOINT_LABELS[joint]}"


def _highest(values: Array, digits: int, unit: str) -> str:
    return _joint(values, values.argmax(), digits, unit)  # a NaN wins, and names its joint
