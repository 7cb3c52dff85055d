"""A log's timeline, with a mark for each catch, warning and stop."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from surefoot.report.viewer.panel import TEMPLATES, Alert, fault_alert, stop_alert
from surefoot.safety.faults import Fault, faults_in
from surefoot.trials.metrics import spans_of
from surefoot.trials.tables import Table, latest

_FLICKER = 2.0  # s within which a warning that returns is the same one
_MOST_OF_ONE_WARNING = 50


class Mark(NamedTuple):
    start: float  # s
    end: float
    tone: str
    text: str


def stop_times(frames: Table) -> Table:
    """When each stop began, or the robot found itself blocked."""
    stopped = (frames["stop_reason"] | frames["faults"] & 1 << Fault.BLOCKED) != 0
    return spans_of(frames["time"], stopped)[:, 0]


def timeline(frames: Table) -> str:
    """HTML, which page.js brings to life."""
    marks = sorted(Mark(start, end, *alert) for start, end, alert in _alerts(frames))
    return TEMPLATES.get_template("timeline.html").render(marks=marks, end=frames["time"][-1])


def _alerts(frames: Table) -> Iterator[tuple[float, float, Alert]]:
    time, reason = frames["time"], frames["stop_reason"]
    for row in np.flatnonzero((np.diff(reason, prepend=0) != 0) & (reason != 0)):
        yield time[row], time[row], stop_alert(frames[row])
    for fault in faults_in(int(np.bitwise_or.reduce(frames["faults"]))):
        spans = spans_of(time, frames["faults"] >> fault & 1 == 1)
        spans = spans[reason[latest(time, spans[:, 0])] == 0]  # the others only follow a stop
        if fault != Fault.CAUGHT and len(spans):
            apart = spans[1:, 0] - spans[:-1, 1] > _FLICKER
            spans = np.column_stack([spans[[True, *apart], 0], spans[[*apart, True], 1]])
            spans = spans[:_MOST_OF_ONE_WARNING]
        for start, end in spans:
            yield start, end, fault_alert(fault)
