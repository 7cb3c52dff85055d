"""Puts logs on a page's timeline, and draws charts from them."""

import shlex

import numpy as np

from surefoot.go2.state import PERIOD
from surefoot.report.charts import FOOTFALLS, Chart
from surefoot.report.digest import Digest
from surefoot.report.pages.blocks import COLOURS, Block, Curve, Row, Text, TimeChart
from surefoot.report.pages.timeline import PlottedLog, Samples, Series, Timeline
from surefoot.report.traces import SILENCE, Trace

_BEFORE, _AFTER = 3.0, 0.1  # s around a stop that the page opens on; a tumble would flatten them
_MOST_SHADED = 100  # walks or catches


def timeline(logs: dict[str, Digest], at: float | None) -> Timeline:
    """One log keeps its own clock. Several are timed from the start of their first walks."""
    alone = len(logs) == 1
    recordings = [
        _recording(log, "" if alone else key, colour)
        for (key, log), colour in zip(logs.items(), COLOURS, strict=False)
    ]
    if not alone:
        view = 0.0, max(each.end - each.origin for each in recordings)
        return Timeline(recordings, "s since the walk began", view, 0.0)
    (log,) = logs.values()
    view, cursor = (0.0, log.end), log.focus
    if at is not None:
        view, cursor = (at - 1, at + 1), at
    elif log.stuck and not log.incidents:
        view = max(log.stuck.stall.start - _BEFORE, log.detail[0]), log.stuck.stall.end
    elif log.caught and not log.incidents:
        view = log.focus - _BEFORE, log.focus + _BEFORE
    elif log.incidents:
        began = min(log.focus - _BEFORE, log.incidents[0].cause.onset - 1)
        view = max(began, log.detail[0]), log.focus + _AFTER
        cursor -= PERIOD  # at the stop itself the command and the targets are gone
    return Timeline(recordings, "s of the log", view, cursor)


def draw(chart: Chart, timeline: Timeline) -> list[Block]:
    """A plot for each log, on one y scale; none if no log has anything to show."""
    plots: list[Block] = []
    for index, recording in enumerate(timeline.recordings):
        title = f"{recording.name}: {chart.title}" if recording.name else chart.title
        curves = [
            Curve(line.name, index, series, line.colour, line.width, line.dash, line.hidden)
            for line in chart.lines
            if (series := f"{line.trace}.{line.column}") in recording.series
        ]
        plot = TimeChart(title, chart.unit, curves, chart.title, chart.limits, chart is FOOTFALLS)
        plots.append(plot if curves else Text(f"{title}: not in this log."))
    if all(isinstance(plot, Text) for plot in plots):
        return []
    return plots if len(plots) == 1 else [Row(plots)]


def overlays(timeline: Timeline) -> list[Block]:
    """Every log on one plot, for each part of the command."""
    plots: list[Block] = []
    for axis, (name, title, unit) in enumerate(
        [
            ("vx", "Forward speed", "m/s"),
            ("vy", "Sideways speed", "m/s"),
            ("wz", "Turning rate", "rad/s"),
        ]
    ):
        curves = [
            curve
            for index, each in enumerate(timeline.recordings)
            for curve in (
                Curve(each.name, index, f"stride_{name}.0", each.colour, 2),
                Curve(f"{each.name} wanted", index, f"wanted.{axis}", each.colour, 1, "dash"),
            )
            if curve.series in each.series
        ]
        plots.append(TimeChart(f"{title}, 0.5 s mean", unit, curves, f"overlay of {name}"))
    return plots


def _recording(log: Digest, name: str, colour: str) -> PlottedLog:
    return PlottedLog(
        name=name,
        command=shlex.join(["surefoot", "report", str(log.path.absolute())]),
        origin=float(log.walks[0, 0]) if name and len(log.walks) else 0.0,
        end=log.end,
        walks=log.walks[:_MOST_SHADED].tolist(),
        stops=[incident.stop.time for incident in log.incidents],
        catches=log.catches[:_MOST_SHADED].tolist(),
        detail=[log.detail] if log.detail[1] > log.detail[0] else [],
        series=_series(log),
        colour=colour,
    )


def _series(log: Digest) -> dict[str, Series]:
    """Every line that has a sample."""
    whole = log.end <= log.detail[1] and not log.detail[0]
    full = {name: _columns(trace) for name, trace in log.full.items()}
    series = {}
    for name, extremes in log.thinned.items():
        for n, thinned in enumerate(zip(*extremes.lines(), strict=True)):
            if np.isfinite(thinned[1]).any():
                silence = SILENCE + extremes.spacing
                series[f"{name}.{n}"] = Series(None if whole else thinned, full[name][n], silence)
    for name, trace in log.poses.items():
        if len(trace.time) > 1:
            silence = SILENCE + 2 * float(np.median(np.diff(trace.time)))
            for n, thinned in enumerate(_columns(trace)):
                series[f"pose.{name}.{n}"] = Series(
                    None if whole else thinned, full[name][n], silence
                )
    if len(log.stance.time):
        for n, values in enumerate(log.stance.values.T):
            (changes,) = _columns(Trace.of(log.stance.time, values).changes())
            series[f"stance.{n}"] = Series(changes, None, SILENCE)
    return series


def _columns(trace: Trace) -> list[Samples]:
    return [(trace.time, values) for values in trace.values.T]
