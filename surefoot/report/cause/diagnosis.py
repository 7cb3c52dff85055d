"""Chooses the likely cause of a stop. It reads no simulator's truth and no simulator's settings."""

import math
from collections import Counter

import numpy as np

from surefoot.go2.rotations import tilt
from surefoot.report import charts
from surefoot.report.cause import physical
from surefoot.report.cause.approach import Approach
from surefoot.report.cause.direct import REASONS, UNKNOWN_REASON, Detail, Readings
from surefoot.report.cause.finding import Cause, Incident, Kind, Stop
from surefoot.report.cause.obstacle import obstacle
from surefoot.report.cause.physical import faint_sign
from surefoot.report.headway import Stall
from surefoot.report.traces import Traces
from surefoot.safety.catch_checks import WINDOW as CATCH_WINDOW
from surefoot.safety.faults import Fault
from surefoot.safety.state_checks import QUATERNION_TOLERANCE
from surefoot.trials.endings import is_down
from surefoot.trials.header import Header
from surefoot.trials.metrics import Spans

LOOK_BACK, LOOK_AHEAD = 8.0, 1.0  # s around a stop
_SHORTEST_APPROACH = 100  # states
_INJECTION_REACH = 6.0  # s: the longest that an injected fault takes to stop a run
# Injected faults that the stack rides out.
_HARMLESS = {
    *("battery-low", "motor-warm", "tick-wrap", "disk-full", "foot-stuck", "state-intermittent"),
    *("solver-failure", "supervisor-dead"),
}
_PLURALS = {Kind.SHOVE: "shoves", Kind.SLIP: "slips", Kind.CAUGHT_FOOT: "caught feet"}
_NOTHING_FOUND = (
    "Just before it, the log shows no shove, slip, caught foot, saturated motor or late link."
)
_NOTHING_HELD = "Nothing clearly held back a foot or the trunk. The policy may ignore this command."
CATCH_SETTLING = 0.3  # s into a catch at which it is explained: a shove is not over sooner


@np.errstate(all="ignore")  # a faulty robot reports anything
def likely_cause(stop: Stop, traces: Traces, header: Header, walk_began: float | None) -> Cause:
    """`traces` span from `LOOK_BACK` before the stop to `LOOK_AHEAD` after it."""
    cause = _from_signals(stop, traces, header)
    quaternion = traces["quaternion"].values.astype(float)
    sane = np.abs(np.vecdot(quaternion, quaternion) - 1) < QUATERNION_TOLERANCE
    cause = cause._replace(toppled=bool(np.any(is_down(tilt(quaternion[sane])))))
    return _as_injected(cause, stop, header, walk_began)


def in_view_of_catches(incident: Incident, caught: list[Incident], catches: Spans) -> Incident:
    """What set off the catches that led to a stop may be over by the time of the stop."""
    stop, cause = incident
    if stop.reason == Fault.REPEATED_CATCHES:
        since = stop.time - CATCH_WINDOW
    elif cause.kind == Kind.UNCLEAR:  # the catch that was still trying
        since = catches[catches[:, 1] >= stop.time - CATCH_SETTLING, 0].min(initial=math.inf)
    else:
        return incident
    causes = [why for at, why in caught if since <= at.time <= stop.time + CATCH_SETTLING]
    if not (known := [each for each in causes if each.kind != Kind.UNCLEAR]):
        return incident
    ((kind, count),) = Counter(each.kind for each in known).most_common(1)
    first = next(each for each in known if each.kind == kind)
    title = ", then ".join(dict.fromkeys(each.title for each in known))
    if count > 1:
        title = f"repeated {_PLURALS[kind]}" if kind in _PLURALS else first.title
    found = "; ".join(f"{each.title} at {each.onset:.2f} s" for each in known)
    evidence = [f"Of the {len(causes)} catches that led to it, {len(known)} had a cause: {found}."]
    if len(causes) == 1:
        evidence = [*first.evidence, "The catcher took the legs, and could not settle the robot."]
    return Incident(stop, first._replace(title=title, evidence=evidence, toppled=cause.toppled))


@np.errstate(all="ignore")  # a faulty robot reports anything
def cause_of_stall(stall: Stall, traces: Traces) -> Cause:
    """`traces` span the `LOOK_BACK` before its end."""
    approach = _approach(traces, stall.end)
    cause = approach and obstacle(approach, stall.start, stall.blocked)
    if not cause and stall.blocked:
        cause = Cause(Kind.GROUND, REASONS[Fault.BLOCKED].title, [], stall.start)
    cause = cause or Cause(Kind.UNCLEAR, "", [_NOTHING_HELD] * bool(approach), stall.start)
    when = f"From {stall.start:.1f} s to {stall.end:.1f} s it was told to walk, and got nowhere."
    return cause._replace(evidence=[when, *cause.evidence])


def _approach(traces: Traces, stop: float) -> Approach | None:
    """None if the log holds too little of the robot on its feet."""
    if not len(traces["foot_force"].between(-math.inf, stop).time):
        return None
    approach = Approach(traces, stop)
    return approach if len(approach.time) >= _SHORTEST_APPROACH else None


def _from_signals(stop: Stop, traces: Traces, header: Header) -> Cause:
    reason = REASONS.get(stop.reason, UNKNOWN_REASON)
    has_states = bool(len(traces["foot_force"].between(-math.inf, stop.time).time))
    detail = Detail("")
    if reason.detail and has_states:
        detail = reason.detail(Readings(traces, stop.time, header.config.get("safety", {})))
    said = [detail.sentence] if detail.sentence else []
    shown = [*detail.charts, *reason.charts]
    if detail.kind:
        return Cause(detail.kind, f"a faulty sensor, {detail.subject}", said, stop.time, shown)

    approach = _approach(traces, stop.time)
    found = _physical_causes(approach) if approach else []
    unexplained = reason.kind == Kind.UNCLEAR or stop.reason == Fault.INVALID_TARGET
    if approach and not found and unexplained and stop.reason != Fault.CAUGHT:
        found = list(filter(None, [faint_sign(approach)]))
    # An operator who stops a falling robot is not why it fell.
    rescue = reason.kind == Kind.OPERATOR and approach and not approach.upright[-1]
    if found and (reason.symptom or rescue):
        cause, *others = found
        evidence = [*cause.evidence, *said, *_also(others)]
        return cause._replace(evidence=evidence, charts=_once([*cause.charts, *shown]))
    if reason.kind == Kind.UNCLEAR or rescue:
        search = (
            _NOTHING_FOUND if approach else "The log holds too little of the robot on its feet."
        )
        hints = _hints(approach) if approach else []
        shown += [charts.FOOT_HEIGHT, charts.FOOT_FORCE]
        return Cause(Kind.UNCLEAR, "", [search, *said, *hints], stop.time, shown)
    title = f"{reason.title}, {detail.subject}" if detail.subject else reason.title
    return Cause(reason.kind, title, [*said, *_also(found)], stop.time, shown)


def _physical_causes(approach: Approach) -> list[Cause]:
    """The likeliest first.

    A late link makes any robot flail. Of a shove, a slip, a caught foot and an overload, each
    brings on the others, so the first to begin leads. Any stumble saturates a motor for a while.
    """
    overload = physical.overload(approach)
    events = [test(approach) for test in (physical.shove, physical.slip, physical.caught_foot)]
    events.append(overload)
    strain = None if overload else physical.saturation(approach)
    causes = [physical.late_link(approach), *sorted(filter(None, events), key=lambda c: c.onset)]
    return [cause for cause in (*causes, strain) if cause]


def _also(others: list[Cause]) -> list[str]:
    signs = [cause.title for cause in others]
    return [f"There are also signs of {'; '.join(signs)}."] if signs else []


def _once(shown: list[charts.Chart]) -> list[charts.Chart]:
    return [chart for n, chart in enumerate(shown) if chart not in shown[:n]]


def _hints(approach: Approach) -> list[str]:
    """What else changed, which proves nothing."""
    change = np.ptp(approach.held("wanted")[approach.recent(1.5)], axis=0)
    hints = ["That leaves the policy, or ground that it cannot walk on."]
    if change[:2].max() > 0.3 or change[2] > 0.6:
        hints.append(
            f"The command had just changed, by {np.hypot(*change[:2]):.1f} m/s and "
            f"{change[2]:.1f} rad/s."
        )
    return hints


def _as_injected(cause: Cause, stop: Stop, header: Header, walk_began: float | None) -> Cause:
    """A simulated run's header lists the faults that it was given."""
    begun = [
        (at, fault["name"])
        for fault in header.config.get("faults", ())
        if fault["name"] not in _HARMLESS
        # With no walk, it is a fault that holds from the start.
        and (at := stop.time if walk_began is None else walk_began + fault["at"])
        and 0 <= stop.time + 0.01 - at <= _INJECTION_REACH
        and (walk_began is not None or cause.kind == Kind.POLICY)
    ]
    if not begun:
        return cause
    at, name = min(begun)
    seen = "" if cause.kind == Kind.UNCLEAR else f" From the signals alone: {cause.title}."
    evidence = [f"The run was given that fault at {at:.2f} s.{seen}", *cause.evidence]
    return cause._replace(
        kind=Kind.INJECTED, title=f"an injected fault, {name}", evidence=evidence, onset=at
    )
