"""Tables 11 to 16 and Figures 11 to 13, beside the paper's own numbers."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from surefoot.evaluation.experiments.reports import published
from surefoot.evaluation.experiments.reports.claims import (
    RULE,
    claim_grid,
    claim_records,
    claim_tally,
)
from surefoot.evaluation.experiments.reports.names import heading_of, name_of, unit_of
from surefoot.evaluation.experiments.reports.paper_study import (
    CONTROLLERS,
    GP,
    MPC,
    PAYLOADS,
    SPEEDS,
    Study,
    claims_of,
)
from surefoot.evaluation.experiments.reports.parts import Report, Spread, bars, plus_minus
from surefoot.evaluation.experiments.results import Record, Results
from surefoot.report.pages.blocks import Grid, Row, Section, Text
from surefoot.supervisor.config import Controller
from surefoot.trials.statistics import mean_and_deviation

SOURCES = ("paper", "true velocity", "estimator")
_ATTITUDE = ("roll_rmse", "pitch_rmse")
_LOADED = ("vx_rmse", *_ATTITUDE, "vx_residual", "supervisor_ms")


class Entry(NamedTuple):
    metric: str
    controller: str
    setting: str
    values: Sequence[Spread]  # one for each of SOURCES


def paper_report(results: Results) -> Report:
    sections, headlines, verdicts = [], [], []
    tables: dict[str, list[Record]] = defaultdict(list)
    for policy in results.policies:
        studies = [Study(results, policy, true_velocity) for true_velocity in (True, False)]
        claims = dict(zip(SOURCES[1:], map(claims_of, studies), strict=True))
        headlines.append(claim_grid(f"Section 5 with the policy {policy}", claims))
        verdicts.append(claim_tally(f"The paper's claims, with the policy {policy}", claims))
        for feedback, judged in claims.items():
            tables["claims"] += claim_records(judged, policy=policy, feedback=feedback)
        entries = _tables(studies)
        for name, (_, rows) in entries.items():
            tables[name] += [_record(policy, entry) for entry in rows]
        at_half = [entry for entry in entries["table_13"][1] if entry.setting == "0.5 m/s"]
        loaded = [entry for entry in entries["table_15"][1] if entry.metric == "vx_rmse"]
        figures = [
            _figure("Figure 11: speed error", entries["table_11"][1]),
            _figure(
                "Figure 12: attitude",
                [each._replace(setting=name_of(each.metric)) for each in at_half],
            ),
            _figure("Figure 13: payload", loaded),
        ]
        sections += [
            Section(f"Claims: {policy}", [Text(RULE), headlines[-1]]),
            Section(f"Figures: {policy}", figures),
            Section(f"Tables: {policy}", [_grid(name, *table) for name, table in entries.items()]),
        ]
    return Report(sections, dict(tables), headlines, verdicts)


def _tables(studies: list[Study]) -> dict[str, tuple[str, list[Entry]]]:
    def entries(
        metrics: Iterable[str], controllers: Iterable[Controller], by_payload: bool = False
    ) -> list[Entry]:
        places = [(0.5, kg) for kg in PAYLOADS] if by_payload else [(v, 0) for v in SPEEDS]
        return [
            Entry(
                metric,
                controller,
                f"{payload} kg" if by_payload else f"{speed} m/s",
                [published.walk(metric, controller, speed, payload)]
                + [
                    mean_and_deviation(study.sample(metric, controller, speed, payload))
                    for study in studies
                ],
            )
            for metric, controller, (speed, payload) in itertools.product(
                metrics, controllers, places
            )
        ]

    degradation, compute = [], []
    for controller in MPC, GP:
        ours = [mean_and_deviation(study.degradation(controller)) for study in studies]
        theirs = published.DEGRADATION[controller]
        degradation.append(Entry("vx_rmse", controller, "5 kg less 0 kg", [theirs, *ours]))
        ours = [mean_and_deviation(s.at_speeds("supervisor_ms", controller)) for s in studies]
        theirs = published.COMPUTE[controller]
        compute.append(Entry("supervisor_ms", controller, "all speeds", [theirs, *ours]))
    correction = ("command_rmse", "vx_residual", "supervisor_ms")
    return {
        "table_11": ("Table 11: speed error on rough ground", entries(["vx_rmse"], CONTROLLERS)),
        "table_12": ("Table 12: correction and residual", entries(correction, CONTROLLERS)),
        "table_13": ("Table 13: attitude", entries(_ATTITUDE, CONTROLLERS)),
        "table_14": ("Table 14: GP-MPC under payload", entries(_LOADED, [GP], by_payload=True)),
        "table_15": ("Table 15: both under payload", entries(_LOADED, [MPC, GP], by_payload=True)),
        "degradation": ("Payload degradation", degradation),
        "table_16": ("Table 16: time for one update, on different computers", compute),
    }


def _record(policy: str, entry: Entry) -> Record:
    record: Record = {"policy": policy, **dict(zip(Entry._fields[:3], entry, strict=False))}
    for source, (mean, deviation) in zip(SOURCES, entry.values, strict=True):
        column = source.replace(" ", "_")
        record[column], record[f"{column}_sd"] = mean, deviation
    return record


def _grid(name: str, title: str, entries: list[Entry]) -> Grid:
    rows = []
    for metric, group in itertools.groupby(entries, lambda entry: entry.metric):
        rows.append([heading_of(metric)])
        rows += [[f"{e.controller}, {e.setting}", *map(plus_minus, e.values)] for e in group]
    return Grid(["", *SOURCES], rows, title, csv=f"{name}.csv")


def _figure(title: str, entries: list[Entry]) -> Row:
    """A panel for each source, on one scale."""
    groups = list(dict.fromkeys(entry.setting for entry in entries))
    top = 1.05 * np.nansum([entry.values for entry in entries], axis=-1).max()
    panels = []
    for index, source in enumerate(SOURCES):
        series = defaultdict(list)
        for entry in entries:
            series[entry.controller].append(entry.values[index])
        panel = bars(f"{title}, {source}", groups, series, unit_of(entries[0].metric), CONTROLLERS)
        panel.layout["yaxis"]["range"] = [0, top]
        panels.append(panel._replace(zoom_group=title))
    return Row(panels)
