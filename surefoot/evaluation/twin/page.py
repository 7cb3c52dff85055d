"""A twin in words, tables and plots."""

import shlex
from pathlib import Path

import numpy as np

from surefoot.evaluation.preflight.retraining import TRAINERS, Extremes, keys_text, randomisation
from surefoot.evaluation.twin.running import Fit
from surefoot.evaluation.twin.testing import Replay
from surefoot.go2.joints import SHORT_NAMES
from surefoot.go2.model import TRUNK
from surefoot.go2.state import PERIOD
from surefoot.report.pages.blocks import (
    COLOURS,
    Banner,
    Block,
    Command,
    Figure,
    Grid,
    Listing,
    Row,
    Section,
    Text,
    Tiles,
    number,
)
from surefoot.sim2real.fitting.twin import OF_JOINTS, QUANTITIES, Finding, Twin
from surefoot.sim2real.fitting.wear import complaints

# A minute of gentle moves in every direction, within a real robot's first speed cap.
_MOVES = "0.5,0,0", "-0.4,0,0", "0,0.3,0", "0,-0.3,0", "0.3,0,0.8", "0.3,0,-0.8"
TELLING_WALK = "duration,vx,vy,wz\n" + "".join(f"2.5,{move}\n" for move in 4 * _MOVES)
ADVICE = "A minute of brisk walking on a floor determines far more. Record one, and fit its log:"
_SHOWN_SECONDS = 2.0  # at first; the rest is a drag away
UNSURE = "?"
_ALIKE = 1.2  # times the stock model's error, within which the twin is no worse
_NO_BETTER = "Do not rely on it. The ground may have been uneven, or the robot held or pushed."
_IMPOSSIBLE = (
    "But its legs move more readily than a Go2's can. The trunk may have swayed, or the gains or"
    " the rate may be wrong. The config then suits that rig, and not a walk."
)


def scope(fit: Fit) -> str:
    doing = "legs moving in the air" if fit.twin.hangs else "walking"
    return f"{fit.path.name}: fitted to {fit.seconds:.1f} s of {doing}"


def verdict(fit: Fit, config: Path, script: Path) -> Banner:
    """Where it names `script`, that is to hold `TELLING_WALK`."""
    twin, found = fit.twin, [each.text for each in complaints(fit.twin)]
    count = f"{sum(each.determined for each in twin.findings)} of {len(twin.findings)} values"
    more = [ADVICE, _command("run --robot eth0 --policy POLICY --script", script)]
    if not twin.informative:
        lines = [f"It determines {count}, so no config was written.", *found, *more]
        return Banner("bad", "TOO LITTLE MOTION FOR A TWIN", lines)
    lines = [*found, f"The recording determines {count}."]
    doubt = "" if twin.possible else _IMPOSSIBLE
    if test := fit.replay:
        errors = [test.error(angles) for angles in (test.twin, test.stock)]
        doubt = doubt or _NO_BETTER * (errors[0] > _ALIKE * errors[1])
        lines.append(
            f"On motion that the fit did not see, the twin's joints are off by {errors[0]:.3f} rad,"
            f" and the stock model's by {errors[1]:.3f}."
        )
    if doubt:
        return Banner("warn", "A POOR TWIN", [*lines, doubt, *more])
    lines += ["Try your policy on this twin, and make it sturdier there:"]
    lines += [_command(f"{x} --policy POLICY --config", config) for x in ("preflight", "refine")]
    lines += more * _leaves_much_open(twin)
    if found:
        return Banner("warn", "A JOINT NEEDS A LOOK", lines)
    return Banner("good", "TWIN FITTED", lines)


def _command(words: str, path: Path) -> Command:
    return Command(f"surefoot {words} {shlex.quote(str(path))}")


def _leaves_much_open(twin: Twin) -> bool:
    main = [*twin.of("delay"), *twin.of("strength"), *twin.of("friction"), *twin.of("load")]
    return twin.hangs or not all(each.determined for each in main)


def _shown(finding: Finding) -> Text:
    digits = QUANTITIES[finding.quantity].digits
    text = f"{number(finding.value, digits)} ± {number(finding.margin, digits)}"
    return Text(text) if finding.determined else Text(f"{text} {UNSURE}", "warn")


def _heading(quantity: str, part: str = "") -> str:
    name = f"{quantity.capitalize()} {part}".strip()
    return ", ".join(filter(None, [name, QUANTITIES[quantity].unit]))


def tables(twin: Twin) -> list[Grid]:
    by_joint = zip(SHORT_NAMES, *map(twin.of, OF_JOINTS), strict=True)
    rest = [each for each in twin.findings if each.quantity not in OF_JOINTS]
    return [
        Grid(
            ("Joint", *map(_heading, OF_JOINTS)), [[x, *map(_shown, own)] for x, *own in by_joint]
        ),
        Grid(
            ("Robot", "Fitted", "Stock"),
            [[_heading(*each[:2]), _shown(each), f"{each.stock:g}"] for each in rest],
        ),
    ]


LEGEND = f"Intervals are of 95%. A {UNSURE} marks one that is too wide to count as determined."


def gaps(twin: Twin, test: Replay) -> Grid:
    """Largest first."""

    def span(quantity: str, field: str) -> str:
        values = [getattr(each, field) for each in twin.of(quantity)]
        ends = (number(x, QUANTITIES[quantity].digits) for x in (min(values), max(values)))
        return " to ".join(dict.fromkeys(ends))

    own = test.error(test.twin)
    rows = [
        [_heading(name), span(name, "value"), span(name, "stock"), number(error - own, 1, 1000)]
        for name, error in sorted(test.without.items(), key=lambda each: -each[1])
    ]
    return Grid(("Gap", "This robot", "Stock", "Error added by ignoring it, mrad"), rows)


def sections(fit: Fit, banner: Banner) -> list[Section]:
    twin, test = fit.twin, fit.replay
    found = [Section("Verdict", [banner])]
    if test and twin.informative:
        how = "Each row is the twin with only that quantity as in the stock model."
        found += [Section("Gaps", [gaps(twin, test), Text(how)])]
        found += [Section("Log and prediction", _overlays(twin, test))]
    found.append(Section("Values", [*tables(twin), Text(LEGEND), *map(Text, fit.response)]))
    return found + [Section("For your trainer", _for_trainers(twin))] * twin.informative


def _overlays(twin: Twin, test: Replay) -> list[Block]:
    def line(values: np.ndarray) -> np.ndarray:
        """With a break after each stretch."""
        return np.pad(values[:, ::2], [(0, 0), (0, 1)], constant_values=np.nan).ravel()

    curves = {"log": test.log, "twin": test.twin, "stock model": test.stock}
    styles = (
        {"color": COLOURS[7], "width": 4},
        {"color": COLOURS[0], "width": 1.5},
        {"color": COLOURS[1], "width": 1.5, "dash": "dot"},
    )
    axes = {"xaxis": {"title": {"text": "s"}, "range": [0, _SHOWN_SECONDS]}}
    plots = [
        Figure(
            f"{name}, rad",
            [
                {"name": label, "x": line(test.times), "y": line(angles[..., joint])}
                | {"mode": "lines", "line": style}
                for (label, angles), style in zip(curves.items(), styles, strict=True)
            ],
            axes,
            "replay",
        )
        for joint, name in enumerate(SHORT_NAMES)
    ]
    where = "fixed in the air" if twin.hangs else "on a flat floor"
    return [
        Tiles(
            [(f"{test.error(curves[x]):.3f} rad", f"RMS error of the {x}") for x in [*curves][1:]]
        ),
        Text(
            f"The fit did not see this part. Both models get its commands, {where}, and start again"
            f" from the logged state every {PERIOD * test.times.shape[1]:g} s."
        ),
        *(Row(plots[leg : leg + 3]) for leg in range(0, 12, 3)),
    ]


def _for_trainers(twin: Twin) -> list[Block]:
    load = twin.settings().get("payload", 0.0)
    centre = np.array([each.value for each in twin.of("load at")] or TRUNK.centre)
    robot = Extremes(
        twin.of("delay")[0].high,
        min(each.low for each in twin.of("strength")),
        max(each.high for each in twin.of("strength")),
        max(each.high for each in twin.of("friction")),
        round(float(np.mean([each.value for each in twin.of("armature")])), 4),
        ((centre - TRUNK.centre) * load / (load + TRUNK.mass)).tolist(),
    )
    traits = ["delay", "strength", "joint friction", "armature"]
    keys = randomisation(traits + ["payload", "load's place"] * twin.carries, load, robot)
    how = (
        "Settings for the environment's config. Each range reaches a little past this robot. A *"
        " stands for every actuator, and delays count physics steps of 5 ms."
    )
    return [Text(how), *(Listing(TRAINERS[name], keys_text(each)) for name, each in keys.items())]
