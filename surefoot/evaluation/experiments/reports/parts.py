"""What the experiments' pages share: figures, bars, and the judging of the paper's claims."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Literal, NamedTuple

from surefoot.arrays import Array
from surefoot.report.pages.blocks import (
    COLOURS,
    Banner,
    Figure,
    Grid,
    Record,
    Section,
    Text,
    Tone,
    number,
)
from surefoot.trials.statistics import FEWEST_PAIRS, compare, mean_and_deviation

Spread = tuple[float, float]  # mean and standard deviation

RULE = (
    "Yes: the difference has the paper's sign with p < 0.05, or is absent where the paper finds "
    "none. No: it has the other sign with p < 0.05, or is that clear where the paper finds none. "
    "Unproven: it could be chance, whatever its sign. Sizes are not judged."
)
_BARS = "Each bar is a mean over the seeds. Its whiskers are one standard deviation either way."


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
    return Figure(title, data, layout, caption=_BARS)


def _plotted(value: float) -> float | None:
    return value if math.isfinite(value) else None


class Support(StrEnum):
    YES = "yes"
    UNPROVEN = "unproven"
    NO = "no"
    NOT_RUN = "not run"


_TONES: dict[str, Tone] = {Support.YES: "good", Support.UNPROVEN: "warn", Support.NO: "bad"}


class Claim(NamedTuple):
    claim: str
    paper: str  # its evidence
    verdict: Support
    measured: str
    statistics: Record


def paired(
    claim: str,
    paper: str,
    sample: Array,
    expected: Literal["lower", "higher", "same", "not higher"],
    baseline: Array,
    unit: str = "",
) -> Claim:
    """The difference is shown in `unit`, or else as a share of the baseline."""
    result = compare(sample, baseline)
    if result.pairs < FEWEST_PAIRS:
        needs = f"a test needs {FEWEST_PAIRS} seeds" if result.pairs else ""
        return Claim(claim, paper, Support.NOT_RUN, needs, {})
    if expected in ("same", "not higher"):
        refuted = result.significant and (expected == "same" or result.difference > 0)
        verdict = Support.NO if refuted else Support.YES
    elif not result.significant:
        verdict = Support.UNPROVEN
    else:
        verdict = Support.YES if (result.difference < 0) == (expected == "lower") else Support.NO
    size = f"{result.difference:+.4f} {unit}" if unit else percent(result.change)
    return Claim(claim, paper, verdict, f"{size}, {p_value(result.p)}", result._asdict())


def observed(claim: str, paper: str, value: float, holds: bool, form: str) -> Claim:
    """A claim about one figure, which `form` formats."""
    if value != value:
        return Claim(claim, paper, Support.NOT_RUN, "", {})
    return Claim(claim, paper, Support.YES if holds else Support.NO, form.format(value), {})


def given(premise: Claim, claim: Claim) -> Claim:
    """A claim that means nothing unless `premise` holds. Otherwise it shares that one's verdict."""
    if claim.verdict == Support.NOT_RUN or premise.verdict == Support.YES:
        return claim
    if premise.verdict == Support.NOT_RUN:
        return claim._replace(verdict=premise.verdict, measured=premise.measured)
    return claim._replace(verdict=premise.verdict, measured=f"{premise.claim} {premise.measured}")


def claim_grid(title: str, columns: dict[str, list[Claim]]) -> Grid:
    """The same claims, judged under each of several settings."""
    rows: list[list[str | Text]] = [
        [same[0].claim, same[0].paper, *map(_cell, same)]
        for same in zip(*columns.values(), strict=True)
    ]
    return Grid(["Claim", "Paper", *columns], rows, title, numeric=False)


def claim_tally(title: str, columns: dict[str, list[Claim]]) -> Banner:
    """How many of the claims hold under each setting."""
    lines = []
    for setting, claims in columns.items():
        count = Counter(claim.verdict for claim in claims)
        lines.append(
            f"With {setting}: {count[Support.YES]} of {len(claims)} hold, "
            f"{count[Support.UNPROVEN]} unproven, {count[Support.NO]} refuted, "
            f"{count[Support.NOT_RUN]} not run."
        )
    return Banner("", title, lines)


def claim_records(claims: Sequence[Claim], **names: str) -> list[Record]:
    return [
        names | dict(zip(Claim._fields[:4], each, strict=False)) | each.statistics
        for each in claims
    ]


def _cell(claim: Claim) -> Text:
    text = f"{claim.verdict}: {claim.measured}" if claim.measured else claim.verdict
    return Text(text, _TONES.get(claim.verdict, ""))
