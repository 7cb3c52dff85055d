"""A pre-flight's HTML report, and the words that the terminal shares with it."""

import shlex
from collections.abc import Sequence
from typing import Any

import numpy as np

from surefoot.evaluation.preflight.margins import level_text
from surefoot.evaluation.preflight.tour import Tour
from surefoot.go2.joints import JOINT_NAMES
from surefoot.report.pages.blocks import (
    COLOURS,
    Banner,
    Block,
    Figure,
    Grid,
    Section,
    Text,
    Tiles,
)
from surefoot.report.pages.render import render_page

_AXES = ("Forward speed, m/s", "Sideways speed, m/s", "Turning rate, rad/s")


def scope(result: dict[str, Any]) -> str:
    """What was tested."""
    speeds = ", ".join(
        f"{axis} {low:g} to {high:g}" for axis, (low, high) in result["speeds"].items()
    )
    return (
        f"{result['suite']} suite on {result['simulator']}; controller {result['controller']}; "
        f"payload {result['payload']:g} kg; {speeds}"
    )


def verdict(result: dict[str, Any]) -> Banner:
    if diagnosis := result["diagnosis"]:
        first = next(check for check in result["checks"] if not check["passed"])
        lines = [diagnosis["advice"], "To see it:", first["reproduce"]]
        return Banner("bad", f"NO-GO. {diagnosis['cause']}", lines)
    run = shlex.join(["surefoot", "run", "--policy", result["folder"], "--robot", "INTERFACE"])
    lines = ["The folder holds the policy, its config and the pass. On the robot's computer:", run]
    if not (failure := result["lowered_for"]):
        return Banner("good", f"GO: all {len(result['checks'])} checks passed", lines)
    title = (
        "LIMITED to {max_speed:g} m/s, {max_yaw_rate:g} rad/s, {max_acceleration:g} m/s^2 and "
        "{max_yaw_acceleration:g} rad/s^2, which a run on the robot enforces"
    )
    why = f"Beyond that it failed at '{failure['name']}': {failure['detail']}. To see it:"
    return Banner("warn", title.format(**result["limits"]), [why, failure["reproduce"], *lines])


def table_rows(result: dict[str, Any]) -> list[tuple[str, Text, str]]:
    """Name, status and detail: first what decides, then what is only reported.

    A tour's first failure stands for the later ones of the same walk.
    """
    good, bad, note = Text("pass", "good"), Text("FAIL", "bad"), Text("note")
    failed: dict[str, list[str]] = {}
    for each in result["checks"]:
        if not each["passed"]:
            failed.setdefault(each["reproduce"], []).append(each["name"])
    rows = []
    for each in result["checks"]:
        first, *following = [each["name"]] if each["passed"] else failed[each["reproduce"]]
        also = f". Also failed: {', '.join(following)}" if following else ""
        if each["name"] == first:
            rows.append((first, good if each["passed"] else bad, each["detail"] + also))
    broken = result["diagnosis"] and not result["margins"]  # its remarks follow from the cause
    remarks = [] if broken else result["reported"]
    decided = {name for name, _, _ in rows}
    margins = [(f"{each['name']} margin", note, each["detail"]) for each in result["margins"]]
    rows += [row for row in margins if row[0] not in decided]
    rows += [(each["name"], note, each["detail"]) for each in remarks]
    return rows + [("description", Text("warn", "warn"), text) for text in result["warnings"]]


def disagreement_grid(result: dict[str, Any]) -> Grid | None:
    """None for a single simulator."""
    simulators = result["simulator"].split(" and ")
    rows = [
        (each["name"], *(each["details"].get(name, "not reached") for name in simulators))
        for each in result["disagreements"]
    ]
    title = "Where the simulators disagree" if rows else "The simulators agree on every check"
    return Grid(("Check", *simulators), rows, title, numeric=False) if simulators[1:] else None


def report_page(result: dict[str, Any], tours: Sequence[Tour]) -> str:
    tiles = [
        (
            "none" if each["holds"] is None else level_text(each["name"], each["holds"]),
            f"{each['name']} margin{', or better' * (each['fails'] is None)}",
        )
        for each in result["margins"]
    ]
    checks = Grid(("Check", "Result", "Detail"), table_rows(result), numeric=False)
    sections = [Section("Verdict", [verdict(result), Tiles(tiles)]), Section("Checks", [checks])]
    if grid := disagreement_grid(result):
        blocks = [grid._replace(title="")] if grid.rows else [Text("None.")]
        sections.insert(1, Section("Disagreements", blocks))
    if tours:
        sections.append(Section("The tour", [*_speed_plots(tours), *_torque_plots(tours)]))
    limits = [each for each in result["margins"] + result["reported"] if each["reproduce"]]
    if limits:
        rows = [(each["name"], each["reproduce"]) for each in limits]
        grid = Grid(("Condition", "Command that repeats the failure"), rows, numeric=False)
        sections.append(Section("Where it fails", [grid]))
    return render_page(f"Pre-flight of {result['policy']}", scope(result), sections)


def _speed_plots(tours: Sequence[Tour]) -> list[Block]:
    script = tours[0].walk.script
    times = np.cumsum([0.0, *(step.duration for step in script.steps)])
    wanted = np.array([script.command_at(time + 1e-6) for time in times])
    plots: list[Block] = []
    for axis, title in enumerate(_AXES):
        line = {"shape": "hv", "dash": "dot", "color": COLOURS[-2]}
        data = [{"name": "wanted", "x": times, "y": wanted[:, axis], "line": line, "mode": "lines"}]
        data += [
            {"name": tour.walk.name, "x": tour.trace[:, 0], "y": tour.trace[:, axis + 1]}
            | {"line": {"color": colour}, "mode": "lines"}
            for tour, colour in zip(tours, COLOURS, strict=False)
        ]
        axes = {"xaxis": {"title": {"text": "s into the walk"}}}
        plots.append(Figure(f"{title}, over a stride", data, axes, "tour"))
    return plots


def _torque_plots(tours: Sequence[Tour]) -> list[Block]:
    if not (measured := [tour.torques for tour in tours if tour.torques.size]):
        return []
    joints = [name.removesuffix("_joint") for name in JOINT_NAMES]
    data = [
        {"type": "bar", "name": name, "x": joints, "y": 100 * shares}
        for name, shares in zip(("RMS", "peak"), np.max(measured, axis=0), strict=True)
    ]
    return [Figure("Torque, % of each motor's limit", data, {"xaxis": {"type": "category"}})]
