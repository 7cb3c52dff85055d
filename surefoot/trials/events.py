"""What happened, in words: changes of mode, faults and stops, taken from the guard's ticks."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from surefoot.go2.layout import cdr
from surefoot.safety.faults import Fault, Response, faults_in
from surefoot.safety.modes import Mode
from surefoot.trials.tables import SEPARATOR, Schema, Table

EVENTS = "/events"
# ROS 2's log message, which Foxglove and rqt show as text.
EVENT_SCHEMA = Schema(
    "rcl_interfaces/msg/Log",
    "builtin_interfaces/Time stamp\nuint8 level\nstring name\nstring msg\n"
    "string file\nstring function\nuint32 line\n"
    f"{SEPARATOR}builtin_interfaces/Time\nint32 sec\nuint32 nanosec\n",
)

_RESPONSES: dict[int, str] = {
    Response.BYPASS: "Supervisor bypassed",
    Response.STAND: "Slowing to a stand",
    Response.LIE_DOWN: "Ordered to lie down",
    Response.DAMP: "Ordered to damp the motors",
}


class Level(IntEnum):
    """ROS 2's severities."""

    INFO = 20
    WARNING = 30
    ERROR = 40


class Status(NamedTuple):
    """The fields of a `GuardTick` whose changes are events."""

    mode: int = -1
    faults: int = 0
    response: int = 0
    stop_reason: int = 0


class Event(NamedTuple):
    time: float
    level: Level
    text: str

    def encode(self, stamp: int) -> bytes:
        """CDR of `EVENT_SCHEMA`, with `stamp` in Unix nanoseconds."""
        return cdr(*divmod(stamp, 10**9), bytes([self.level]), "surefoot", self.text, "", "", 0)


def label_of(names: type[IntEnum], number: int) -> str:
    """A stored number's name. A later release may have stored one that this one lacks."""
    known = {member.value: member.name.lower() for member in names}
    return known.get(number, f"{names.__name__.lower()}_{number}")


def explain(fault: int) -> str:
    return Fault(fault).explanation if fault in list(Fault) else "a fault of a later release"


def events_between(before: Status, after: Status, time: float) -> Iterator[Event]:
    """Causes come before their effects."""
    stopped = after.stop_reason if after.stop_reason != before.stop_reason else 0
    if stopped:
        yield Event(time, Level.ERROR, f"Stop, {label_of(Fault, stopped)}: {explain(stopped)}")
    for fault in faults_in(after.faults & ~before.faults):
        if fault != stopped:
            yield Event(time, Level.WARNING, f"Fault {fault.label}: {fault.explanation}")
    for fault in faults_in(before.faults & ~after.faults):
        yield Event(time, Level.INFO, f"Fault {fault.label} cleared")
    if after.response != before.response and after.response in _RESPONSES:
        yield Event(time, Level.WARNING, _RESPONSES[after.response])
    if after.mode != before.mode:
        yield Event(time, Level.INFO, label_of(Mode, after.mode).replace("_", " ").capitalize())


def events_of(guard: Table) -> Iterator[Event]:
    """Every event in a table of guard ticks."""
    changed = np.arange(len(guard)) == 0
    for name in Status._fields:
        changed[1:] |= guard[name][1:] != guard[name][:-1]
    before = Status()
    for time, *status in guard[["time", *Status._fields]][changed].tolist():
        yield from events_between(before, Status(*status), time)
        before = Status(*status)
