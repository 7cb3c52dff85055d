"""A pre-flight in words: the cause of a no-go, the HTML report, and what the terminal shows."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from surefoot.deploy.gate.folder import RANDOMISATION
from surefoot.evaluation.preflight import hunt
from surefoot.evaluation.preflight.candidate import UNHELD
from surefoot.evaluation.preflight.checks import CheckKind, refuses
from surefoot.evaluation.preflight.conditions import level_text
from surefoot.evaluation.preflight.examination import Examination
from surefoot.evaluation.preflight.retraining import TRAINERS, keys_text
from surefoot.evaluation.preflight.tour import Tour, judge_tours
from surefoot.go2.joints import SHORT_NAMES
from surefoot.report.pages.blocks import (
    COLOURS,
    Banner,
    Block,
    Command,
    Figure,
    Grid,
    Listing,
    Prose,
    Section,
    Text,
    Tiles,
)
from surefoot.report.pages.render import render_page
from surefoot.trials.disk import unused_path

REFINED = "results/refined"

_COMPARE = "Compare `surefoot policy show` with the training config:"
_STRAIN = (
    "It is too hard on the motors",
    f"{_COMPARE} the gains and the action scale. If they agree, train with a cost on torque.",
)
_STATIC = "Its description is unlike that of any sound Go2 policy", f"{_COMPARE} that value."
# By the kind of the first check that failed, or else by its name.
_CAUSES: dict[CheckKind | str, tuple[str, str]] = {
    CheckKind.NEVER_WALKS: (
        "It stands but never walks",
        f"{_COMPARE} the command's place and scale, and any gait clock. Then see whether this "
        "checkpoint walks in its own trainer.",
    ),
    CheckKind.WRONG_WAY: (
        "It goes the wrong way",
        f"{_COMPARE} the joint order and the command's signs.",
    ),
    CheckKind.NEVER_STOPS: (
        "It will not stand still",
        f"{_COMPARE} the default pose and the command.",
    ),
    CheckKind.OWN_SCENE: (
        "It does not get across the scene",
        "To try another way, give --goal X,Y or --waypoints FILE. For a pass on flat floors, leave "
        "out --scene; an earlier one still holds.",
    ),
    "stand": ("It cannot stand", f"{_COMPARE} the joint order, the terms' order and their scales."),
    "lie down": ("It does not lie down safely", "Repeat the walk and look at its end in a report."),
    **dict.fromkeys(("description", "period", "kp"), _STATIC),
    **dict.fromkeys(("torque", "saturation", "chatter"), _STRAIN),
    "normaliser": ("It sees inputs far from its training", f"{_COMPARE} the named term."),
    "estimate and solver": (
        "Its gait defeats the estimator or the supervisor",
        "Try `--controller policy`, and look at the footfalls in a report of the walk.",
    ),
    "slow commands": (
        "It does not stay up at slow commands",
        "Try `--controller policy`. If it still fails, train it with slow commands and stops.",
    ),
    UNHELD: ("It does not stay up when it stops by itself", "Train it with some standing still."),
    "e-stop": ("An e-stop does not bring it down safely", "Try a lower safety.max_speed."),
    "delay margin": (
        "It tolerates too little delay for a real robot",
        "Train it with randomised latency.",
    ),
    "strength margin": (
        "It cannot walk on motors as weak as real ones",
        "Train it with randomised motor strength, or carry less.",
    ),
    hunt.NAME: (
        "It falls on field robots at every speed at which it walks",
        "Train it with randomised delay, strength and friction, with changing commands, and with "
        "some standing still.",
    ),
    "real time": (
        "This computer cannot run it in time",
        "Close other programs, and run `surefoot doctor`.",
    ),
}

_AXES = ("Forward speed, m/s", "Sideways speed, m/s", "Turning rate, rad/s")


class Diagnosis(NamedTuple):
    cause: str
    advice: str


def diagnose(examination: Examination) -> Diagnosis:
    """Of an examination that has failures."""
    first_tour, first = examination.first_tour, examination.failures[0]
    if first_tour and (mistake := first_tour.mistake):
        return Diagnosis(
            first_tour.doubt,
            f"Check the {mistake.kind} against the training config. Nothing was changed: if the "
            "guess is right, correct the description and run pre-flight again. To be sure, hold it "
            "to a rollout from the trainer with `surefoot policy check`.",
        )
    other = f"It fails at '{first.name}'", "Repeat that walk, and open its report."
    cause, advice = _CAUSES.get(first.kind or first.name, other)
    if first_tour and first_tour.untrained:
        return Diagnosis(
            f"{cause}, and it looks untrained: its weights are still those of a new network.",
            "Export a checkpoint from the end of training. A trainer also saves one at the start.",
        )
    toured = judge_tours([first_tour.tour], examination.suite.limits) if first_tour else []
    if first_tour and first_tour.tried and refuses(toured):
        advice += f" None of {first_tour.tried} usual mistakes mends it."
        if not examination.doubtful:
            advice += " It stands and walks off on the nominal robot, so it looks frail."
    # The detail would only repeat the cause, or bury it.
    said = first.kind not in (None, CheckKind.OWN_SCENE) or first.name == hunt.NAME
    return Diagnosis(f"{cause}." if said else f"{cause}: {first.detail.rstrip('.')}.", advice)


class WayForward(NamedTuple):
    """What to run after a verdict of `no-go` or `limited`."""

    purpose: str
    command: str


def way_forward(examination: Examination, policy: Path, config: Path | None) -> WayForward | None:
    """`policy` and `config` are as the user gave them. None where the advice is all that helps."""
    first_tour = examination.first_tour
    faults = [each for each in examination.failures if each is not examination.real_time]
    if not (faults or examination.lowered_for) or (first_tour and first_tour.untrained):
        return None
    if examination.doubtful:  # training would hide the mistake
        words = ["surefoot", "policy", "check", str(policy), "ROLLOUT"]
        return WayForward("To hold its description to a rollout of your trainer", shlex.join(words))
    output = unused_path(REFINED, examination.candidate.name)
    words = ["surefoot", "refine", "--policy", str(policy), "--output", str(output)]
    words += ["--config", str(config)] if config else []
    return WayForward("To train it further, on this computer", shlex.join(words))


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
        lines = [Prose(diagnosis["advice"]), *_mending(result)]
        lines += ["To see it:", Command(first["reproduce"])]
        return Banner("bad", Prose(f"NO-GO. {diagnosis['cause']}"), lines)
    run = shlex.join(["surefoot", "run", "--policy", result["folder"], "--robot", "INTERFACE"])
    lines = [
        "The folder holds the policy, its config and the pass. To rehearse a new robot's bring-up:",
        Command(shlex.join(["surefoot", "rehearse", "--policy", result["folder"]])),
        "On the robot's computer:",
        Command(run),
    ]
    if hunted := result["hunt"]:
        rate = (
            "With slammed sticks on a simulated flat floor, the policy by itself falls under "
            "{falls_per_hour_upper:g} times an hour, at 95% confidence. The whole stack, with its "
            "supervisor, walked {whole_stack_minutes:.0f} minutes of that."
        )
        lines.insert(0, rate.format(**hunted))
    if not (failure := result["lowered_for"]):
        return Banner("good", f"GO: all {len(result['checks'])} checks passed", lines)
    title = (
        "LIMITED to {max_speed:g} m/s, {max_yaw_rate:g} rad/s, {max_acceleration:g} m/s^2 and "
        "{max_yaw_acceleration:g} rad/s^2, which a run on the robot enforces"
    )
    why = f"Beyond that it failed at '{failure['name']}': {failure['detail']}. To see it:"
    lines = [Prose(why), Command(failure["reproduce"]), *_mending(result), *lines]
    return Banner("warn", title.format(**result["limits"]), lines)


def _mending(result: dict[str, Any]) -> list[str]:
    lines = [f"{each['detail']}." for each in result["decides"]]
    if result["hunt"] and result["hunt"]["tried"][0]["falls"] and not lines:
        lines = ["Easing the robots and the moves did not show what decides the falls."]
    if result["randomisation"]:
        lines.append(f"What to randomise in training: {Path(result['folder'], RANDOMISATION)}")
    if way := result["way_forward"]:
        lines += [f"{way['purpose']}:", Command(way["command"])]
    return lines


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
    walks = not result["diagnosis"] or result["margins"] or result["hunt"]
    remarks = result["reported"] if walks else []  # otherwise they only follow from the cause
    decided = {name for name, _, _ in rows}
    margins = [(f"{each['name']} margin", note, each["detail"]) for each in result["margins"]]
    rows += [row for row in margins if row[0] not in decided]
    rows += [(each["name"], note, each["detail"]) for each in remarks]
    return rows + [("description", Text("warn", "warn"), text) for text in result["warnings"]]


def disagreement_grid(result: dict[str, Any]) -> Grid | None:
    """None for a single simulator."""
    simulators = result["simulators"]
    rows = [
        (each["name"], *(Prose(each["details"].get(name, "not reached")) for name in simulators))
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
    checked = [(name, status, Prose(detail)) for name, status, detail in table_rows(result)]
    checks = Grid(("Check", "Result", "Detail"), checked, numeric=False)
    sections = [Section("Verdict", [verdict(result), Tiles(tiles)]), Section("Checks", [checks])]
    if grid := disagreement_grid(result):
        blocks = [grid._replace(title="")] if grid.rows else [Text("None.")]
        sections.insert(1, Section("Disagreements", blocks))
    if result["hunt"]:
        sections.append(Section("The hunt", _hunt_blocks(result)))
    if tours:
        sections.append(Section("The tour", [*_speed_plots(tours), *_torque_plots(tours)]))
    limits = [each for each in result["margins"] + result["reported"] if each["reproduce"]]
    if limits:
        rows = [(each["name"], Command(each["reproduce"])) for each in limits]
        grid = Grid(("Condition", "Command that repeats the failure"), rows, numeric=False)
        sections.append(Section("Where it fails", [grid]))
    return render_page(f"Pre-flight of {result['policy']}", scope(result), sections)


def _hunt_blocks(result: dict[str, Any]) -> list[Block]:
    limits = "{max_speed:g} m/s, {max_yaw_rate:g} rad/s, {max_acceleration:g} m/s^2"
    columns = {
        "Minutes": "{minutes:.0f}",
        "Falls": "{falls}",
        "An hour": "{falls_per_hour:.1f}",
        "At most, 95%": "{falls_per_hour_upper:.1f}",
        "Scrapes": "{scrapes}",
        "Minutes in the whole stack": "{whole_stack_minutes:.0f}",
    }
    rows = [
        [limits.format(**each["limits"]), *(cell.format(**each) for cell in columns.values())]
        for each in result["hunt"]["tried"]
    ]
    listings = [
        Listing(f"What to randomise in {TRAINERS[name]}", keys_text(keys))
        for name, keys in result["randomisation"].items()
    ]
    return [Grid(("Limits", *columns), rows), *listings]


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
    data = [
        {"type": "bar", "name": name, "x": SHORT_NAMES, "y": 100 * shares}
        for name, shares in zip(("RMS", "peak"), np.max(measured, axis=0), strict=True)
    ]
    axes = {"xaxis": {"type": "category"}}
    caption = "Each bar is the highest value of any tour."
    return [Figure("Torque, % of each motor's limit", data, axes, caption=caption)]
