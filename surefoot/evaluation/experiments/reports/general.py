"""The report that any experiment gets."""

import math

from surefoot.evaluation.experiments.reports.names import heading_of, name_of, unit_of
from surefoot.evaluation.experiments.reports.parts import Report, bars, p_value, percent, spread
from surefoot.evaluation.experiments.reports.winner import winner
from surefoot.evaluation.experiments.results import Record, Results
from surefoot.report.pages.blocks import Block, Grid, Section, Text, Tone, number
from surefoot.trials.statistics import SIGNIFICANCE, mean_and_deviation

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
    return Grid(
        columns,
        rows,
        "Ratio to the baseline over the conditions; under 1 is better",
        csv="overall.csv",
    )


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
    title = "Success: no fall, no safety stop, and at least half the distance asked for"
    return Grid(["Condition", *results.variants], rows, title, csv="summary.csv")


def _outcome(summary: Record) -> Text:
    text = f"{summary['success_rate']:.0%}"
    if summary["falls"] or summary["stops"]:
        text += " ({falls} fell, {stops} stopped)".format(**summary)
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
        Grid(columns, rows, heading, csv="summary.csv"),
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
    return Grid(columns, rows, f"Paired tests of the {name_of(metric)}", csv="comparisons.csv")


def _change(comparison: Record) -> Text:
    tone: Tone = "good" if comparison["difference"] < 0 else "bad"
    text = f"{percent(comparison['change'])}, {p_value(comparison['p'])}"
    return Text(text, tone if comparison["p"] < SIGNIFICANCE else "")
