"""What the experiments' pages share."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from surefoot.arrays import Array
from surefoot.evaluation.experiments.results import Record
from surefoot.report.pages.blocks import COLOURS, Banner, Figure, Grid, Section, number
from surefoot.trials.statistics import mean_and_deviation

Spread = tuple[float, float]  # mean and standard deviation


class Report(NamedTuple):
    """An experiment's page and files."""

    sections: list[Section]
    tables: dict[str, list[Record]]  # each becomes a CSV file, and a key of the JSON
    headlines: list[Grid]  # what a terminal shows
    verdicts: list[Banner]  # what the page opens with


def spread(sample: Array, digits: int = 4) -> str:
    return plus_minus(mean_and_deviation(sample), digits)


def plus_minus(value: Spread, digits: int = 4) -> str:
    mean, deviation = value
    tail = "" if math.isnan(deviation) else f" \N{PLUS-MINUS SIGN} {number(deviation, digits)}"
    return number(mean, digits) + tail


def percent(change: float) -> str:
    return f"{change:+z.1%}" if math.isfinite(change) else number(None)


def p_value(p: float) -> str:
    if math.isnan(p):
        return "untested"
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def bars(
    title: str,
    groups: Sequence[str],
    series: Mapping[str, Sequence[Spread]],
    unit: str,
    order: Sequence[str],
) -> Figure:
    """A bar for each series in each group, at the mean, with one standard deviation.

    A series takes its colour from its place in `order`.
    """
    data = [
        {
            "type": "bar",
            "name": name,
            "marker": {"color": COLOURS[order.index(name) % len(COLOURS)]},
            "x": list(groups),
            "y": [_plotted(mean) for mean, _ in values],
            "error_y": {"array": [_plotted(sd) for _, sd in values], "thickness": 1, "width": 2},
        }
        for name, values in series.items()
    ]
    layout = {
        "height": 300,
        "showlegend": True,
        "xaxis": {"type": "category"},
        "yaxis": {"title": {"text": unit}, "rangemode": "nonnegative"},
    }
    return Figure(title, data, layout)


def _plotted(value: float) -> float | None:
    return value if math.isfinite(value) else None
