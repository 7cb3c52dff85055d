"""A comparison in words: its verdict, its table, and the folder that holds its page."""

import json
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from surefoot.evaluation.comparison.measures import GROUNDS
from surefoot.evaluation.comparison.running import STILL, TIED, WINNER, Result
from surefoot.evaluation.rates import FallRate
from surefoot.report.pages.blocks import (
    COLOURS,
    Banner,
    Command,
    Figure,
    Grid,
    Prose,
    Section,
    Text,
    Tone,
    number,
)
from surefoot.report.pages.render import render_page, write_csv
from surefoot.settings import dotted
from surefoot.trials.disk import creating, unused_path

RESULTS = "results/compare"
_TONES: dict[str, Tone] = {WINNER: "good", TIED: "good", STILL: "bad"}
_PLOTTED, _NAMED = 20, 6


def _cell(key: str, digits: int = 0, scale: float = 1.0) -> Callable[[dict[str, Any]], str]:
    return lambda row: number(row.get(key), digits, scale)


# By their headings, from a row with dotted keys.
_COLUMNS = {
    "Falls /h": _cell("falls_per_hour", 1),
    "At most": _cell("falls_per_hour_upper", 1),
    **{each.value.capitalize(): _cell(f"grounds.{each.value}", 1) for each in GROUNDS},
    "Hours": _cell("hours", 1),
    "Stair cm": _cell("highest_stair", scale=100),
    "Shove N": _cell("hardest_shove"),
    "Delay ms": _cell("margins.delay", scale=1000),
    "Load kg": _cell("margins.payload"),
    "Friction": _cell("margins.friction", 2),
    "Strength %": _cell("margins.strength", scale=100),
    "Error m/s": _cell("speed_error", 2),
    "Error rad/s": _cell("turn_error", 2),
    "Slowest m/s": _cell("slowest.forward.made", 2),
    "Slowest rad/s": _cell("slowest.turning.made", 2),
    "Power W": _cell("power"),
}
_LEGEND = {
    "Standing": "A policy is behind if another fell clearly less, or as seldom with clearly closer "
    "tracking. One that hardly walks makes under 40% of the speed that it is told.",
    "Falls /h, and each ground": "With slammed sticks. A fall is a tilt or a collapse at which the "
    "guard damps the robot, or targets for which it does.",
    "At most": "The 95% bound on those falls.",
    "Hours": "Of slammed sticks. Close calls get more, and a fall ends its robot's walk.",
    "Stair, shove": "The highest flight of four steps that five of seven field robots climb, and "
    "the hardest sideways shove of 0.1 s that as many walk on from. A dash means none.",
    "Delay, load, friction, strength": "Margins as pre-flight finds them: the extra delay and "
    "load, and the least friction and motor strength, at which it still walks.",
    "Error": "RMS between the command and the motion over a stride, on all grounds.",
    "Slowest": "The slowest walk and turn that it makes from rest.",
    "Power": "The mean that the motors draw. Their losses are modelled, and not measured.",
}


def scope(result: Result) -> str:
    speeds = ", ".join(
        f"{axis} {low:g} to {high:g}" for axis, (low, high) in result["speeds"].items()
    )
    return (
        f"{len(result['ranking'])} policies by themselves, on the same simulated field robots; "
        f"payload {result['payload']:g} kg; {speeds}"
    )


def verdict(result: Result) -> Banner:
    first, tied = result["ranking"][0], result["tied"]
    if not result["decided_by"]:
        best = max(row["progress"] for row in result["ranking"])
        why = f"The best makes {best:.0%} of the speed that it is told."
        return Banner("bad", "NO WINNER: none of them follows its commands", [why])
    rate = FallRate(first["falls"], first["hours"])
    lines = [f"With slammed sticks on all four grounds, {first['policy']} had {rate.text}."]
    if result["decided_by"] == "tracking":
        lines.append("Others fall about as seldom, but follow their commands less closely.")
    lines += ["A comparison is no pass. For that, run:"]
    lines += [Command(shlex.join(["surefoot", "preflight", "--policy", first["path"]]))]
    if result["winner"]:
        return Banner("good", f"WINNER: {result['winner']}", lines)
    more = f" and {len(tied) - _NAMED} more" * (len(tied) > _NAMED)
    why = "These walks tell them apart neither by their falls nor by their tracking."
    return Banner("good", f"TIE: {', '.join(tied[:_NAMED])}{more}", [why, *lines])


def table(result: Result) -> Grid:
    rows = [
        [
            row["policy"],
            Text(row["standing"], _TONES.get(row["standing"], ""), place),
            *(cell(row) for cell in _COLUMNS.values()),
        ]
        for place, row in enumerate(_records(result))
    ]
    return Grid(("Policy", "Standing", *_COLUMNS), rows, csv="ranking.csv", sortable=True)


def save(result: Result, output: Path | None) -> Result:
    folder = output or unused_path(RESULTS, "comparison")
    result = result | {"folder": str(folder), "report": str(folder / "report.html")}
    with creating(folder) as draft:
        draft.mkdir()
        (draft / "result.json").write_text(json.dumps(result, indent=2) + "\n", "utf-8")
        write_csv(draft / "ranking.csv", _records(result))
        (draft / "report.html").write_text(_page(result), "utf-8", "replace")
    return result


def _records(result: Result) -> list[dict[str, Any]]:
    unmoving = {"command": None, "made": None}
    return [
        dict(dotted(row | {"slowest": {k: v or unmoving for k, v in row["slowest"].items()}}))
        for row in result["ranking"]
    ]


def _page(result: Result) -> str:
    shown = [row for row in result["ranking"] if row["standing"] != STILL][:_PLOTTED]
    bars = [
        {"type": "bar", "name": ground.value, "marker": {"color": colour}}
        | {"texttemplate": "%{y:.0f}", "textposition": "outside", "cliponaxis": False}
        | {"x": [row["policy"] for row in shown], "y": [row["grounds"][ground] for row in shown]}
        for ground, colour in zip(GROUNDS, COLOURS, strict=False)
    ]
    title = f"Falls an hour on each ground, of the best {len(shown)}"
    axes = {"xaxis": {"type": "category"}, "yaxis": {"title": {"text": "falls an hour"}}}
    caption = "Each bar is a policy's rate of falls on one ground, with slammed sticks."
    plots = [Figure(title, bars, axes, caption=caption)] * bool(shown)
    sections = [
        Section("Verdict", [verdict(result)]),
        Section("Ranking", [table(result), *plots]),
        Section("The columns", [Grid(("Column", "Meaning"), [*_LEGEND.items()], numeric=False)]),
    ]
    if unread := result["unread"]:
        rows = [(name, Prose(why)) for name, why in unread.items()]
        sections.append(Section("Left out", [Grid(("File", "Why"), rows, numeric=False)]))
    return render_page("Comparison of policies", scope(result), sections)
