"""A run's events for a reader: the faults that merely follow a stop are folded into one line."""

import heapq
from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np

from surefoot.report.traces import Trace
from surefoot.safety.faults import faults_in
from surefoot.safety.modes import Refusal
from surefoot.trials.events import Event, Level, events_of
from surefoot.trials.header import Header
from surefoot.trials.records import CATCHER
from surefoot.trials.tables import Table

_EVENTS_AT_EACH_END = 100


def leading_faults(guard: Table) -> list[str]:
    """The faults that were active while no stop was in force, or as one began."""
    running = np.concatenate([[True], guard["stop_reason"] == 0])[:-1]
    return _labels(guard["faults"][running])


def _labels(masks: Table) -> list[str]:
    return [fault.label for fault in faults_in(int(np.bitwise_or.reduce(masks)))]


def chronicle(guard: Table, refusals: Trace, switches: list[Event]) -> list[Event | None]:
    """None stands for the events left out of a long list."""
    guard, folded = guard.copy(), []
    edges = np.flatnonzero(np.diff(guard["stop_reason"] != 0, prepend=False, append=False))
    for stop, rearm in edges.reshape(-1, 2):
        faults = guard["faults"][stop:rearm]
        later = faults & ~faults[0]
        if later.any():
            names = ", ".join(_labels(later))
            time = float(guard["time"][stop + np.flatnonzero(later)[0]])
            folded.append(Event(time, Level.INFO, f"Faults that followed the stop: {names}"))
        faults[:] = faults[0]
    events = heapq.merge(
        events_of(guard), folded, _refused(refusals), switches, key=lambda event: event.time
    )
    first: list[Event | None] = list(islice(events, _EVENTS_AT_EACH_END))
    last: deque[Event | None] = deque(events, maxlen=_EVENTS_AT_EACH_END + 1)
    if len(last) > _EVENTS_AT_EACH_END:
        last[0] = None
    return first + list(last)


def _refused(refusals: Trace) -> Iterator[Event]:
    numbers = refusals.values[:, 0].astype(int)
    for row in np.flatnonzero(np.diff(numbers, prepend=0) * numbers):
        yield Event(float(refusals.time[row]), Level.WARNING, refusal_text(numbers[row]))


def switches_of(drivers: Trace, header: Header) -> list[Event]:
    """When another policy took the legs."""
    numbers = drivers.values[:, 0].astype(int)
    return [
        Event(
            float(drivers.time[row]), Level.INFO, f"Driven by {driver_name(numbers[row], header)}"
        )
        for row in np.flatnonzero(np.diff(numbers, prepend=0))
    ]


def driver_name(driver: int, header: Header) -> str:
    names = dict(enumerate([header.policy_name, *header.other_policies])) | {CATCHER: "the catcher"}
    return names.get(driver, f"policy {driver}")


def refusal_text(refusal: int) -> str:
    known = refusal in list(Refusal)
    return f"Request refused: {Refusal(refusal).explanation if known else 'by a later release'}"
