"""The report that any experiment gets, and which variant won."""

import itertools
import math

import numpy as np

from surefoot.evaluation.experiments.metrics import heading_of, name_of, unit_of
from surefoot.evaluation.experiments.reports.parts import Report, bars, p_value, percent, spread
from surefoot.evaluation.experiments.results import Results
from surefoot.report.pages.blocks import Banner, Block, Grid, Record, Section, Text, Tone, number
from surefoot.trials.endings import Ending
from surefoot.trials.statistics import SIGNIFICANCE, compare, mean_and_deviation

_READING = (
    "Means and standard deviations over the seeds. A change is against the named baseline on the "
    "same seeds, and is coloured where p < 0.05, uncorrected for the number of tests. A walk that "
    "was cut short is scored to its planned end as if the robot stood still."
)
_SYMBOLS = {"t": ("t = ", "dz = "), "wilcoxon": ("Wilcoxon W = ", "r = "), "none": ("", "")}


def general_report(results: Results) -> Report:
    overall = [_overall(results)] if results.experiment.pairs else []
    sections = [Section("Walks overall", [grid]) for grid in overall]
    for policy in results.policies:
        blocks: list[Block] = [Text(_READING), _outcomes(results, policy)]
        for metric in results.experiment.metrics:
            blocks += _metric(results, policy, metric)
        if results.experiment.pairs:
            blocks.append(_tests(results, policy, results.experiment.metrics[0]))
        sections.append(Section(f"Walks: {policy}", blocks))
    return Report(sections, results.tables, overall, [winner(results)] if overall else [])


def _overall(results: Results) -> Grid:
    rows: list[list[str]] = []
    heading = ""
    for each in results.tables["overall"]:
        title = "{policy}: {variant} against {baseline}, {falls} falls against {baseline_falls}"
        if heading != (heading := title.format(**each)):
            rows.append([heading])
        ratios = [number(each[f"{kind}_ratio"], 2) for kind in ("geometric_mean", "mean", "worst")]
        if math.isfinite(each["mean_ratio"]):
            rows.append([heading_of(each["metric"]), *ratios, each["worst_condition"]])
    columns = ["Metric", "Geometric mean", "Mean", "Worst", "Worst condition"]
    return Grid(columns, rows, "Ratio to the baseline over the conditions; under 1 is better")


def _outcomes(results: Results, policy: str) -> Grid:
    cells = {
        (each["condition"], each["variant"]): _outcome(each)
        for each in results.tables["summary"]
        if each["policy"] == policy
    }
    rows: list[list[str | Text]] = [
        [condition, *(cells[condition, variant] for variant in results.variants)]
        for condition in results.conditions
    ]
    title = "Success: the walk finished, with at least half of each move and turn asked for"
    return Grid(["Condition", *results.variants], rows, title)


def _outcome(summary: Record) -> Text:
    text = f"{summary['success_rate']:.0%}"
    others = [f"{summary[e]} {e}" for e in Ending if e is not Ending.FINISHED and summary[e]]
    if short := summary[Ending.FINISHED] - round(summary["success_rate"] * summary["trials"]):
        others.append(f"{short} did too little")
    if others:
        text += f" ({', '.join(others)})"
    return Text(text, "bad" if summary["falls"] else "warn" if summary["success_rate"] < 1 else "")


def _metric(results: Results, policy: str, metric: str) -> list[Block]:
    conditions, variants, pairs = results.conditions, results.variants, results.experiment.pairs
    samples = {
        variant: [results.sample(policy, condition, variant, metric) for condition in conditions]
        for variant in variants
    }
    changes = {
        (each["condition"], each["variant"], each["baseline"]): _change(each)
        for each in results.tables["comparisons"]
        if (each["policy"], each["metric"]) == (policy, metric)
    }
    rows: list[list[str | Text]] = [
        [
            condition,
            *(spread(samples[variant][index]) for variant in variants),
            *(changes[condition, *pair] for pair in pairs),
        ]
        for index, condition in enumerate(conditions)
    ]
    series = {name: list(map(mean_and_deviation, values)) for name, values in samples.items()}
    columns = ["Condition", *variants, *(f"{a} against {b}" for a, b in pairs)]
    heading = heading_of(metric)
    figure = bars(heading, conditions, series, unit_of(metric), variants)
    return [
        figure._replace(zoom_group="conditions"),
        Grid(columns, rows, heading),
    ]


def _tests(results: Results, policy: str, metric: str) -> Grid:
    rows, heading = [], ""
    for each in results.tables["comparisons"]:
        if (each["policy"], each["metric"]) != (policy, metric):
            continue
        if heading != (heading := each["condition"]):
            rows.append([heading])
        low, difference, high = (number(each[key], 4) for key in ("low", "difference", "high"))
        statistic, effect = _SYMBOLS[each["test"]]
        rows.append(
            [
                "{variant} against {baseline}".format(**each),
                "{lower} of {pairs}".format(**each),
                f"{difference} ({low} to {high})",
                p_value(each["shapiro_p"]),
                statistic + number(each["statistic"], 2),
                p_value(each["p"]),
                effect + number(each["effect_size"], 2),
            ]
        )
    columns = ["", "Lower in", "Difference (95%)", "Shapiro-Wilk", "Test", "Result", "Effect size"]
    return Grid(columns, rows, f"Paired tests of the {name_of(metric)}")


def _change(comparison: Record) -> Text:
    tone: Tone = "good" if comparison["difference"] < 0 else "bad"
    text = f"{percent(comparison['change'])}, {p_value(comparison['p'])}"
    return Text(text, tone if comparison["p"] < SIGNIFICANCE else "")


def winner(results: Results) -> Banner:
    """By the first metric, averaged over the policies and conditions and paired by seed.

    A variant that falls more often than another, or succeeds less often, is not called the winner.
    """
    metric = results.experiment.metrics[0]
    places = list(itertools.product(results.policies, results.conditions))

    def samples(variant: str, key: str) -> np.ndarray:
        return np.array([results.sample(*place, variant, key) for place in places])

    by_seed = {
        variant: np.array([mean_and_deviation(seed)[0] for seed in samples(variant, metric).T])
        for variant in results.variants
    }
    means = {variant: mean_and_deviation(sample)[0] for variant, sample in by_seed.items()}
    falls = {variant: int(np.nansum(samples(variant, "fell"))) for variant in results.variants}
    ranked = sorted((each for each in means if np.isfinite(means[each])), key=means.__getitem__)
    walks = len(places) * len(results.plan.seeds)
    lines = [
        f"{variant}: {means[variant]:.3g} {unit_of(metric)}".rstrip()
        + (f", against which {ranked[0]} is {_lower(means[ranked[0]], means[variant])}" * (n > 0))
        + f". It fell in {falls[variant]} of {walks} walks."
        for n, variant in enumerate(ranked)
    ]
    if len(ranked) < 2:
        return Banner("", f"No winner: under two variants have a {name_of(metric)}", lines)
    best, second = ranked[:2]
    test = compare(by_seed[best], by_seed[second])
    lines.append(
        f"Means over all conditions and policies. {best} beat {second} on {test.lower} of "
        f"{test.pairs} seeds, {p_value(test.p)}."
    )
    lead = f"{name_of(metric)} is {_lower(means[best], means[second])} than with {second}"
    if means[best] == means[second]:
        return Banner("", f"A tie: {best} and {second} have the same {name_of(metric)}", lines)
    if falls[best] > falls[safest := min(ranked, key=falls.__getitem__)]:
        title = f"No clear winner: with {best} the {lead}, but it falls more often than {safest}"
        return Banner("warn", title, lines)
    successes = {variant: samples(variant, "success").sum() for variant in ranked}
    if successes[best] < successes[surest := max(ranked, key=successes.__getitem__)]:
        title = f"No clear winner: with {best} the {lead}, but it succeeds less often than {surest}"
        return Banner("warn", title, lines)
    if not test.significant:
        return Banner("warn", f"No clear winner: with {best} the {lead}, perhaps by chance", lines)
    return Banner("good", f"{best} wins: the {lead}", lines)


def _lower(value: float, other: float) -> str:
    share = 1 - value / other if other else 0.0
    return f"{share:.{0 if share >= 0.1 else 1}%} lower"
