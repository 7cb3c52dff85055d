"""Draws a chart from a log's traces."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.joints import LEGS
from surefoot.trials.pages.blocks import COLOURS, Block, Figure, Text
from surefoot.trials.report.charts import FOOTFALLS, FORWARD, GREY, SIDEWAYS, TURNING, Chart, Line
from surefoot.trials.report.digest import AFTER, BEFORE, Digest
from surefoot.trials.report.traces import Trace

_MOST_SHADED_WALKS = 50
_WALK_SHADE, _STOP_COLOUR = "rgba(0, 114, 178, 0.05)", "#b42318"


def draw(chart: Chart, logs: dict[str, Digest], buckets: int, close_up: bool) -> list[Block]:
    """A block for each log, on one y scale; none if no log has anything to show."""
    lines = {
        key: _lines(chart, log.close_up if close_up else log.whole, buckets)
        for key, log in logs.items()
    }
    if not any(lines.values()):
        return []
    # A tumble after the stop would flatten everything that led to it.
    until_stop = close_up or chart in (FORWARD, SIDEWAYS, TURNING)
    in_scale = [
        line["y"][line["x"] <= (_last_stop(log) if until_stop else np.inf)]
        for key, log in logs.items()
        for line in lines[key]
    ]
    y_axis = _y_axis(chart, in_scale)
    blocks: list[Block] = []
    for key, log in logs.items():
        title = f"{key}: {chart.title}" if len(logs) > 1 else chart.title
        span = (max(0.0, log.focus - BEFORE), log.focus + AFTER) if close_up else (0.0, log.end)
        layout = {
            "xaxis": {"title": {"text": "time, s"}, "range": span},
            "yaxis": y_axis,
            "shapes": _marks(chart, log),
            "showlegend": len(chart.lines) > 1 and chart is not FOOTFALLS,
            "hovermode": "x unified",
            "height": 170 if chart is FOOTFALLS else 250,
        }
        figure = Figure(title, lines[key], layout, zoom_group=f"{key} {close_up}")
        blocks.append(figure if lines[key] else Text(f"{title}: not in this log."))
    return blocks


def overlay(logs: dict[str, Digest]) -> Figure:
    """Every log's forward speed on one plot, each timed from the start of its walk."""
    data = []
    for (key, log), colour in zip(logs.items(), COLOURS, strict=False):
        start = log.walks[0, 0] if len(log.walks) else 0.0
        source = "true" if log.summary["speed_source"] == "truth" else "estimated"
        for line in (
            Line(f"{key}, wanted", "wanted", 0, colour, 1, "dash"),
            Line(f"{key}, {source}", "stride_vx", 0, colour, 2),
        ):
            time, values = log.whole[line.trace].between(0, _last_stop(log)).broken_at_gaps()
            data.append(_scatter(line, Trace(time - start, values)))
    layout = {
        "xaxis": {"title": {"text": "time since the walk began, s"}},
        "yaxis": {"title": {"text": "m/s"}, "hoverformat": ".3f"},
        "hovermode": "x unified",
        "height": 300,
    }
    return Figure("Forward speed, 0.5 s mean", data, layout)


def _last_stop(log: Digest) -> float:
    """Just after the stop, unless there was none or the robot went on walking."""
    stop: float | None = log.summary["stop_time"]
    return np.inf if stop is None else max([stop, *log.walks[:, 1]]) + 0.1


def _lines(chart: Chart, traces: dict[str, Trace], buckets: int) -> list[dict[str, Any]]:
    names = {line.trace for line in chart.lines} & traces.keys()
    shown = {name: traces[name].thinned(buckets).broken_at_gaps() for name in names}
    return [
        _scatter(line, shown[line.trace])
        for line in chart.lines
        if line.trace in shown and np.isfinite(shown[line.trace].values[:, line.column]).any()
    ]


def _scatter(line: Line, trace: Trace) -> dict[str, Any]:
    return {
        "x": trace.time,
        "y": trace.values[:, line.column],
        "name": line.name,
        "mode": "lines",
        "line": {"color": line.colour, "width": line.width, "dash": line.dash},
        "visible": "legendonly" if line.hidden else True,
        # A target comes and goes with its joint.
        "legendgroup": line.name.removesuffix(" target"),
        "showlegend": not line.name.endswith(" target"),
    }


def _y_axis(chart: Chart, samples: Sequence[Array]) -> dict[str, Any]:
    if chart is FOOTFALLS:
        return {"tickvals": [0, 1, 2, 3], "ticktext": LEGS, "range": [3.6, -0.6], "zeroline": False}
    values = np.concatenate([chart.limits, *samples])
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0, 0)
    margin = 0.06 * (high - low) or 1.0
    return {
        "title": {"text": chart.unit},
        "range": [low - margin, high + margin],
        "hoverformat": ".4~g",
    }


def _marks(chart: Chart, log: Digest) -> list[dict[str, Any]]:
    """Shades the walks, and rules the stop and the chart's limits."""
    upright = {"yref": "paper", "y0": 0, "y1": 1}
    shade = {"type": "rect", "fillcolor": _WALK_SHADE, "line": {"width": 0}, "layer": "below"}
    level = {"type": "line", "xref": "paper", "x0": 0, "x1": 1}
    marks = [{**upright, **shade, "x0": a, "x1": b} for a, b in log.walks[:_MOST_SHADED_WALKS]]
    dotted = {"color": GREY, "width": 1, "dash": "dot"}
    marks += [{**level, "y0": y, "y1": y, "line": dotted} for y in chart.limits]
    if (stop := log.summary["stop_time"]) is not None:
        rule = {"color": _STOP_COLOUR, "width": 1.5}
        marks.append({**upright, "type": "line", "x0": stop, "x1": stop, "line": rule})
    return marks
