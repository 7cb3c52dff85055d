"""How a run ended: the one word for it, falls by kind, the first stop, and advice."""

import math
from collections.abc import Mapping
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array
from surefoot.go2.body import GRAVITY
from surefoot.safety.faults import Evidence, Fault, explain
from surefoot.safety.modes import POLICY_DRIVES, Mode, Refusal
from surefoot.trials.events import label_of
from surefoot.trials.header import AS_A_REAL_ROBOT, BAG, Header
from surefoot.trials.metrics import STRIDE, Spans, moving_mean, spans_of, within
from surefoot.trials.signals import Signals
from surefoot.trials.tables import Table, latest

FALLEN_TILT = math.radians(60)
COLLAPSE_TIME = 0.4  # s of the trunk on the ground under a policy; less is a scrape
UNKNOWN = "unknown"  # the `stop_reason` of a log that shows no stop, but may have lost one
ASKED_TO_MOVE, BARELY_MOVING = 0.15, 0.15  # m/s, and the share of it that counts as standing still
# A robot stands if its feet carry this share of its weight, at this height (m) and tilt (rad).
_CARRIED, _STANDING_HEIGHT, _STANDING_TILT = 0.75, 0.18, 0.5
_TOPPLING = 2.0  # s that a limp robot may take to roll over
_STALL = 0.04  # s between two ticks of a loop
_OF_AN_OBSTACLE = Fault.NONE, Fault.REPEATED_CATCHES, Fault.ROUTE_BLOCKED
SILENCES = Fault.GUARD_LOST, Fault.CONTROLLER_LOST, Fault.STATE_STALE, Fault.TARGET_STALE


class Ending(StrEnum):
    """How a run ended. Every summary has one as `ending`."""

    FINISHED = "finished"  # as it was meant to, or when its driver ended it
    BLOCKED = "blocked"  # against an obstacle
    STOPPED = "stopped"  # by a safety stop or an error, or before it could walk
    FELL = "fell"
    UNKNOWN = "unknown"  # the log has a gap, and shows none of the others


def ending_of(summary: Mapping[str, Any], failed: bool = False) -> Ending:
    """From a summary's `fell` and `stop_reason`. A run that `failed` did not do its job."""
    if summary["fell"]:
        return Ending.FELL
    if summary["stop_reason"] == Fault.BLOCKED.label:
        return Ending.BLOCKED
    if summary["stop_reason"] not in (None, UNKNOWN) or failed:
        return Ending.STOPPED
    return Ending.UNKNOWN if summary["stop_reason"] or summary["fell"] is None else Ending.FINISHED


def how_it_ended(signals: Signals) -> dict[str, Any]:
    """The first keys of a summary."""
    found = {**falls(signals), **first_stop(signals), **obstacles(signals)}
    never_walked = _unattended(signals.header) and not np.any(signals.guard["mode"] == Mode.WALKING)
    failed = bool(signals.errors) or (never_walked and not signals.losses.signals)
    return {"ending": ending_of(found, failed).value, **found}


def _unattended(header: Header) -> bool:
    drivers = set(header.config.get("drivers", ())) - {"gamepad"}
    return header.source not in AS_A_REAL_ROBOT and bool(header.config.get("script") or drivers)


def is_down(tilt: Any, grounded: Any = False, max_tilt: Any = FALLEN_TILT) -> Any:
    """Whether a robot has fallen: it leans past `max_tilt`, or its trunk is `grounded`.

    It takes one robot or arrays. Training and hunts set a lower `max_tilt`, to count stumbles too.
    """
    return (tilt > max_tilt) | grounded


def falls(signals: Signals) -> dict[str, bool | None]:
    """A rollover and a collapse are falls, and a scrape is not. None where the log has a gap."""
    guard, motion = signals.guard, signals.motion
    grounded = _grounded(signals)
    rollover = bool(np.any(is_down(motion["tilt"])))
    collapse = (
        not rollover
        and bool(
            np.any(np.diff(grounded) >= COLLAPSE_TIME)
            or np.any(guard["stop_reason"] == Fault.COLLAPSED)
            # A stop that finds the trunk on the ground cuts the contact short, and not the fall.
            or np.any(np.abs(grounded[:, 1:] - _damped_at(signals)) < 0.02)
        )
    )
    fell = rollover or collapse
    kinds = {"fell": fell, "rollover": rollover, "collapse": collapse}
    kinds["scrape"] = len(_touching(signals)) > 0 and not fell
    return {
        kind: seen or (None if signals.losses.signals else False) for kind, seen in kinds.items()
    }


def fall_began(signals: Signals) -> float:
    """Of a run that fell: when it rolled over, or else began its longest time on its trunk.

    If its motors had just been damped, as a bag may show, it is that moment.
    """
    time = signals.motion["time"]
    spans = spans_of(time, is_down(signals.motion["tilt"]))[:1]
    spans = spans if len(spans) else _grounded(signals)
    down = float(spans[np.diff(spans).argmax(), 0] if len(spans) else time[-1])
    damped = _damped_at(signals)
    return float(damped[damped > down - _TOPPLING].min(initial=down))


def _grounded(signals: Signals) -> Spans:
    """When the trunk lay on the ground. A robot that touches a wall still stands on its feet."""
    guard, motion = signals.guard, signals.motion
    if not len(touching := _touching(signals)):
        return touching
    stands = moving_mean(motion["time"], motion["load"]) > _CARRIED * signals.header.mass * GRAVITY
    stands &= guard["height"][latest(guard["time"], motion["time"])] > _STANDING_HEIGHT
    stands &= motion["tilt"] < _STANDING_TILT
    lying = spans_of(motion["time"], ~stands & within(motion["time"], touching))
    # The load's mean lags, so a spell that ends lying has been lying for that much longer.
    began = touching[latest(touching[:, 0], lying[:, 0] + 1e-7), 0]
    lying[:, 0] = np.maximum(lying[:, 0] - STRIDE / 4, began)
    return lying


def _touching(signals: Signals) -> Spans:
    """When the trunk touched anything under a policy."""
    guard, motion = signals.guard, signals.motion
    driven = spans_of(guard["time"], np.isin(guard["mode"], list(POLICY_DRIVES)))
    # Each ends at its last tick: while a guard is frozen, the robot is damped and sinks.
    driven[:, 1] = guard["time"][latest(guard["time"], driven[:, 1] - 1e-7)]
    return spans_of(motion["time"], motion["trunk_contact"] & within(motion["time"], driven))


def _damped_at(signals: Signals) -> Array:
    return spans_of(signals.guard["time"], signals.guard["mode"] == Mode.DAMPED)[:, 0]


def first_stop(signals: Signals) -> dict[str, Any]:
    guard = signals.guard
    stops = np.flatnonzero(guard["stop_reason"])
    before = guard[: stops[0] + 1] if len(stops) else guard
    if _still_blocked(before) and before["stop_reason"][-1] in _OF_AN_OBSTACLE:
        when, detail = float(guard["time"][_blocks(before)[-1]]), Fault.BLOCKED.explanation
        return {"stop_reason": Fault.BLOCKED.label, "stop_time": when, "stop_detail": detail}
    if not len(stops):
        reason = UNKNOWN if signals.losses.signals or signals.header.source == BAG else None
        return {"stop_reason": reason, "stop_time": None, "stop_detail": None}
    stop = guard[stops[0]]
    seen_beginning = stop["sequence"] == (guard["sequence"][stops[0] - 1] + 1 if stops[0] else 0)
    number, evidence = int(stop["stop_reason"]), Evidence(int(stop["joint"]), float(stop["value"]))
    return {
        "stop_reason": label_of(Fault, number),
        "stop_time": float(stop["time"]) if seen_beginning else None,
        "stop_detail": explain(Fault(number), evidence) if number in set(Fault) else None,
    }


def obstacles(signals: Signals) -> dict[str, Any]:
    """How often the robot was blocked; and the last time, when and where by odometry."""
    ticks, last = signals.guard[_blocks(signals.guard)], None
    if len(ticks):
        time, x, y = np.round([ticks["time"][-1], *ticks["pose"][-1, :2]], 3).tolist()
        last = {"time": time, "x": x, "y": y}
    return {"blocks": len(ticks), "blocked": last}


def where_blocked(summary: Mapping[str, Any]) -> str:
    """Completes "It was blocked", for a summary that has a block."""
    where = "at {time:.2f} s, {x:z.2f} m ahead of the start and {y:z.2f} m to the left"
    often = f"{summary['blocks']} times, last " if summary["blocks"] > 1 else ""
    return often + where.format(**summary["blocked"])


def _blocks(guard: Table) -> NDArray[np.intp]:
    """The ticks at which the guard found an obstacle."""
    return np.flatnonzero(np.diff(guard["faults"] >> Fault.BLOCKED & 1, prepend=0) > 0)


def _still_blocked(guard: Table) -> bool:
    """Whether the last walk ended with the robot at an obstacle."""
    return bool(np.any(guard["faults"][guard["mode"] == Mode.WALKING][-1:] >> Fault.BLOCKED & 1))


def advice(signals: Signals, scored: Spans) -> dict[str, Any]:
    """The requests that were refused, and a hint if the computer stalled or nothing moved."""
    guard, motion = signals.guard, signals.motion[within(signals.motion["time"], scored)]
    wanted = guard["wanted"][latest(guard["time"], motion["time"]), :2]
    speed = np.linalg.norm(wanted, axis=1)
    asked = speed >= ASKED_TO_MOVE
    progress = np.vecdot(wanted, motion["velocity"][:, :2])[asked].sum()
    stuck = progress < BARELY_MOVING * np.square(speed[asked]).sum()
    stuck &= not len(_blocks(guard))
    stuck &= not signals.header.config.get("sim", {}).get("suspended")
    refused = set(np.unique(guard["refusal"]).tolist())
    return {
        "refusals": [each.name.lower() for each in Refusal if each and each in refused],
        "hint": _stall(signals) or (NEVER_MOVED if stuck else None),
    }


def _stall(signals: Signals) -> str | None:
    """At a stop for silence: who kept a loop from running, if it later went on."""
    stops = signals.guard[signals.guard["stop_reason"] != 0][:1]
    if not np.isin(stops["stop_reason"], SILENCES).any() or signals.header.config.get("faults"):
        return None
    for name, ticks in ("guard", signals.guard), ("controller", signals.policy):
        ticks = ticks[:-1]  # a dead guard's channel gets one closing tick
        published = ticks["time"] + ticks["compute"]
        pauses = np.diff(published) * (np.diff(ticks["sequence"]) == 1)
        near = (pauses > _STALL) & (np.abs(published[1:] - stops["time"]) <= pauses)
        for tick, pause in zip(ticks[1:][near], pauses[near], strict=True):
            # The guard's ticks, and those of an older log, tell only how long each took.
            measured = name == "controller" and tick["computed"] > 0
            if measured and tick["queued"] > pause / 2:
                return _STARVED.format(1e3 * pause)
            if (tick["computed"] if measured else tick["compute"]) < pause / 2:
                return _FROZEN.format(name, 1e3 * pause)
            if measured:
                return _SLOW.format(1e3 * tick["computed"])
    return None


_FROZEN = (
    "This computer did not run the {} for {:.0f} ms, as happens in a virtual machine or under "
    "load. `surefoot doctor` measures such pauses. In simulation, --lockstep is immune to them."
)
_STARVED = (
    "Other programs kept the controller off its core for {:.0f} ms. End other real-time runs, and "
    "check with `surefoot doctor` that this one may have real-time priority."
)
_SLOW = (
    "The controller itself computed for {:.0f} ms between two ticks. Check the policy's custom "
    "terms and the size of its network, or use a faster computer."
)
NEVER_MOVED = (
    "The robot was told to walk and barely moved. If nothing blocked it, check the command's "
    "scale, the observations' order and the period with `surefoot policy show`."
)
