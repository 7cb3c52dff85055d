"""A claim of the paper's, and whether paired samples bear it out."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from typing import Literal, NamedTuple

from surefoot.arrays import Array
from surefoot.evaluation.experiments.reports.parts import p_value, percent
from surefoot.evaluation.experiments.results import Record
from surefoot.report.pages.blocks import Banner, Grid, Text, Tone
from surefoot.trials.statistics import FEWEST_PAIRS, compare

RULE = (
    "Yes: the difference has the paper's sign with p < 0.05, or is absent where the paper finds "
    "none. Unproven: it has the paper's sign, but could be chance. Sizes are not judged."
)


class Verdict(StrEnum):
    YES = "yes"
    UNPROVEN = "unproven"
    NO = "no"
    NOT_RUN = "not run"


_TONES: dict[str, Tone] = {Verdict.YES: "good", Verdict.UNPROVEN: "warn", Verdict.NO: "bad"}


class Claim(NamedTuple):
    claim: str
    paper: str  # its evidence
    verdict: Verdict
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
        return Claim(claim, paper, Verdict.NOT_RUN, needs, {})
    if expected in ("same", "not higher"):
        refuted = result.significant and (expected == "same" or result.difference > 0)
        verdict = Verdict.NO if refuted else Verdict.YES
    elif result.difference < 0 if expected == "lower" else result.difference > 0:
        verdict = Verdict.YES if result.significant else Verdict.UNPROVEN
    else:
        verdict = Verdict.NO
    size = f"{result.difference:+.4f} {unit}" if unit else percent(result.change)
    return Claim(claim, paper, verdict, f"{size}, {p_value(result.p)}", result._asdict())


def observed(claim: str, paper: str, value: float, holds: bool, form: str) -> Claim:
    """A claim about one figure, which `form` formats."""
    if value != value:
        return Claim(claim, paper, Verdict.NOT_RUN, "", {})
    return Claim(claim, paper, Verdict.YES if holds else Verdict.NO, form.format(value), {})


def claim_grid(title: str, columns: dict[str, list[Claim]]) -> Grid:
    """The same claims, judged under each of several settings."""
    rows: list[list[str | Text]] = [
        [same[0].claim, same[0].paper, *map(_cell, same)]
        for same in zip(*columns.values(), strict=True)
    ]
    return Grid(["Claim", "Paper", *columns], rows, title, numeric=False, csv="claims.csv")


def claim_tally(title: str, columns: dict[str, list[Claim]]) -> Banner:
    """How many of the claims hold under each setting."""
    lines = []
    for setting, claims in columns.items():
        count = Counter(claim.verdict for claim in claims)
        lines.append(
            f"With {setting}: {count[Verdict.YES]} of {len(claims)} hold, "
            f"{count[Verdict.UNPROVEN]} unproven, {count[Verdict.NO]} refuted, "
            f"{count[Verdict.NOT_RUN]} not run."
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
