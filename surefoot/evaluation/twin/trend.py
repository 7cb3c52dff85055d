"""Each joint over the days of a folder of logs."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from surefoot.evaluation.twin.running import Fit
from surefoot.go2.joints import LEGS, SHORT_NAMES
from surefoot.report.pages.blocks import (
    COLOURS,
    Banner,
    Block,
    Figure,
    Grid,
    Record,
    Row,
    Section,
    number,
)
from surefoot.sim2real.fitting.twin import OF_JOINTS
from surefoot.sim2real.fitting.wear import changes

_PARTS = "Hips", "Thighs", "Calves"


def _date(fit: Fit) -> str:
    return datetime.fromtimestamp(fit.started, UTC).strftime("%Y-%m-%d %H:%M")


def verdict(fits: Sequence[Fit]) -> Banner:
    if len(fits) < 2:
        return Banner("", "NO TREND YET", ["That needs two logs that can be fitted."])
    span = f"Over {len(fits)} logs, from {_date(fits[0])} to {_date(fits[-1])} UTC"
    lines = [
        f"{each.text} It shows from {fits[each.since].path.name}, of {_date(fits[each.since])}."
        for each in changes([fit.twin for fit in fits])
    ]
    if lines:
        return Banner("warn", "A JOINT HAS CHANGED", [f"{span}:", *lines])
    why = f"{span}, no joint differs by more than the fits' error and its heat explain."
    return Banner("good", "NO JOINT HAS CHANGED", [why])


def records(fits: Sequence[Fit]) -> list[Record]:
    """One for each log and joint."""
    return [
        {"log": str(fit.path), "started": _date(fit), "joint": joint}
        | {
            name + suffix: round(getattr(fit.twin.of(name)[index], field), 5)
            for name in OF_JOINTS
            for suffix, field in (("", "value"), ("_low", "low"), ("_high", "high"))
        }
        | {"celsius": round(float(fit.twin.heat[index]), 1), "battery": round(fit.twin.charge, 1)}
        for fit in fits
        for index, joint in enumerate(SHORT_NAMES)
    ]


def table(fits: Sequence[Fit], csv: str = "") -> Grid:
    def row(fit: Fit) -> list[str]:
        twin = fit.twin
        load = twin.of("load")[0].value if twin.of("load") else None
        strength = [each.value for each in twin.of("strength")]
        figures = number(float(np.mean(strength)), 2), number(twin.of("delay")[0].value, 0, 1000)
        state = number(load, 1), number(twin.heat.max(), 0), number(twin.charge, 0)
        return [fit.path.name, _date(fit), *figures, *state]

    columns = "Log", "Started, UTC", "Mean strength", "Delay, ms", "Load, kg", "Hottest, °C"
    return Grid((*columns, "Battery, %"), [*map(row, fits)], csv=csv)


def sections(fits: Sequence[Fit], left_out: dict[Path, str], csv: str) -> list[Section]:
    """Logs are evenly spaced, so that those of one day stay apart."""
    labels = [f"{n}: {_date(fit)[5:10]}" for n, fit in enumerate(fits, 1)]

    def plots(title: str, values: np.ndarray, margins: np.ndarray | None = None) -> Row:
        def curve(leg: int, joint: int) -> dict[str, object]:
            bars = {} if margins is None else {"array": margins[:, joint], "thickness": 1}
            marks = {"mode": "lines+markers", "line": {"color": COLOURS[leg]}, "error_y": bars}
            return {"name": LEGS[leg], "x": labels, "y": values[:, joint], **marks}

        axes = {"xaxis": {"type": "category", "automargin": True}}
        return Row(
            [
                Figure(f"{part}: {title}", [curve(n, 3 * n + kind) for n in range(4)], axes)
                for kind, part in enumerate(_PARTS)
            ]
        )

    blocks: list[Block] = [verdict(fits), table(fits, csv)]
    for name, unit in ("strength", ""), ("friction", ", N m"):
        found = np.array([[(x.value, x.margin) for x in fit.twin.of(name)] for fit in fits])
        blocks.append(plots(f"{name}{unit}, with 95% bars", *found.transpose(2, 0, 1)))
    blocks.append(plots("heat, °C", np.array([fit.twin.heat for fit in fits])))
    if left_out:
        rows = [(path.name, why) for path, why in left_out.items()]
        blocks.append(Grid(("Left out", "Why"), rows, numeric=False))
    return [Section("Over the days", blocks)]
