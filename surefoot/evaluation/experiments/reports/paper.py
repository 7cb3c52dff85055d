"""Tables 11 to 16, Figures 11 to 13 and the claims of section 5, beside the paper's numbers."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.evaluation.experiments.metrics import heading_of, name_of, unit_of
from surefoot.evaluation.experiments.reports import published
from surefoot.evaluation.experiments.reports.parts import (
    RULE,
    Claim,
    Report,
    Spread,
    bars,
    claim_grid,
    claim_records,
    claim_tally,
    given,
    observed,
    paired,
    plus_minus,
)
from surefoot.evaluation.experiments.results import Results
from surefoot.go2.rig import TerrainKind
from surefoot.report.pages.blocks import Grid, Record, Row, Section, Text
from surefoot.supervisor.config import Controller
from surefoot.trials.statistics import mean_and_deviation

SPEEDS, PAYLOADS = (0.3, 0.5, 0.7), (0, 2, 5)
POLICY, MPC, GP = CONTROLLERS = Controller.POLICY, Controller.MPC, Controller.GP_MPC

SOURCES = ("paper", "true velocity", "estimator")
_ATTITUDE = ("roll_rmse", "pitch_rmse")
_LOADED = ("vx_rmse", *_ATTITUDE, "vx_residual", "supervisor_ms")


class Study:
    """Finds trials by their settings, so that a copy of the experiment may rename them."""

    def __init__(self, results: Results, policy: str, true_velocity: bool) -> None:
        self._results, self._policy = results, policy
        cells = results.plan.cells
        self._variants = {cell.config.controller: cell.variant for cell in reversed(cells)}
        self._conditions = {
            (cell.script.steps[0].vx, cell.config.sim.payload): cell.condition
            for cell in reversed(cells)
            if cell.config.sim.terrain == TerrainKind.ROUGH
            and cell.config.controller != POLICY
            and cell.config.true_velocity == true_velocity
        }

    def sample(
        self, metric: str, controller: Controller, speed: float = 0.5, payload: int = 0
    ) -> Array:
        """A value for each seed; all NaN if that was not run."""
        condition, variant = self._conditions.get((speed, payload)), self._variants.get(controller)
        if condition is None or variant is None:
            return np.full(len(self._results.plan.seeds), np.nan)
        return self._results.sample(self._policy, condition, variant, metric)

    def at_speeds(self, metric: str, controller: Controller) -> Array:
        """(speeds, seeds), without payload."""
        return np.array([self.sample(metric, controller, speed) for speed in SPEEDS])

    def degradation(self, controller: Controller) -> Array:
        return self.sample("vx_rmse", controller, payload=5) - self.sample("vx_rmse", controller)


def claims_of(study: Study) -> list[Claim]:
    return [*_tracking(study), *_side_effects(study), *_payload(study)]


def _tracking(study: Study) -> list[Claim]:
    alone, mpc, gp = (study.at_speeds("vx_rmse", controller) for controller in CONTROLLERS)
    gain = float(alone.mean() - gp.mean())
    share = float(alone.mean() - mpc.mean()) / gain if gain else np.nan
    gains = paired("GP-MPC changes the error by", "", gp.mean(axis=0), "lower", alone.mean(axis=0))
    earns = observed("The MPC earns most of the gain", "77%", share, share > 0.5, "{:.0%}")
    beats, adds = "GP-MPC tracks better than the policy at", "The GP adds"
    return [
        paired(f"{beats} 0.3 m/s", "-38.3%, p < 0.001", gp[0], "lower", alone[0]),
        paired(f"{beats} 0.5 m/s", "-21.3%, p < 0.001", gp[1], "lower", alone[1]),
        paired(f"{beats} 0.7 m/s", "-10.1%, p = 0.003", gp[2], "lower", alone[2]),
        paired(f"{adds} to the MPC at 0.3 m/s", "-10.4%, p = 0.017", gp[0], "lower", mpc[0]),
        paired(f"{adds} nothing clear at 0.5 m/s", "-1.5%, p = 0.475", gp[1], "same", mpc[1]),
        paired(f"{adds} nothing clear at 0.7 m/s", "-6.4%, p = 0.277", gp[2], "same", mpc[2]),
        given(gains, earns),
    ]


def _side_effects(study: Study) -> list[Claim]:
    def over_speeds(metric: str, controller: Controller) -> Array:
        mean: Array = study.at_speeds(metric, controller).mean(axis=0)
        return mean

    residual = study.at_speeds("vx_residual", GP)
    extra = float((over_speeds("supervisor_ms", GP) - over_speeds("supervisor_ms", MPC)).mean())
    return [
        *(
            paired(
                f"GP-MPC leaves {angle} no worse than the policy's",
                change,
                over_speeds(f"{angle}_rmse", GP),
                "not higher",
                over_speeds(f"{angle}_rmse", POLICY),
            )
            for angle, change in [("roll", "-8.7%"), ("pitch", "+1.2%")]
        ),
        paired(
            "GP-MPC moves the command more than the MPC",
            "+8.9%",
            over_speeds("command_rmse", GP),
            "higher",
            over_speeds("command_rmse", MPC),
        ),
        paired("The residual grows with speed", "+44.9%", residual[2], "higher", residual[0]),
        observed("The GP costs under 0.05 ms", "0.042 ms", extra, extra < 0.05, "{:.3f} ms"),
    ]


def _payload(study: Study) -> list[Claim]:
    loaded, unloaded = (study.sample("vx_residual", GP, payload=kg) for kg in (5, 0))
    return [
        paired("5 kg raises the residual", "+28.4%", loaded, "higher", unloaded),
        *(
            paired(
                f"At 5 kg the GP lowers {name}",
                change,
                study.sample(metric, GP, payload=5),
                "lower",
                study.sample(metric, MPC, payload=5),
            )
            for name, metric, change in [
                ("the speed error", "vx_rmse", "-29.0%, p = 0.024"),
                ("the residual", "vx_residual", "-26.0%"),
                ("roll", "roll_rmse", "-46.1%"),
                ("pitch", "pitch_rmse", "-9.9%"),
            ]
        ),
        _lessens_degradation(study),
    ]


def _lessens_degradation(study: Study) -> Claim:
    under_mpc = study.degradation(MPC)
    claim = paired(
        "The GP lessens the degradation from 0 to 5 kg",
        "-0.0365 m/s, p = 0.019",
        study.degradation(GP),
        "lower",
        under_mpc,
        "m/s",  # a share would mislead where the MPC hardly degrades
    )
    degrades = paired("the MPC degrades by", "", under_mpc, "higher", 0 * under_mpc, "m/s")
    return given(degrades, claim)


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
            Section(f"Tables: {policy}", [_grid(*table) for table in entries.values()]),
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


def _grid(title: str, entries: list[Entry]) -> Grid:
    rows = []
    for metric, group in itertools.groupby(entries, lambda entry: entry.metric):
        rows.append([heading_of(metric)])
        rows += [[f"{e.controller}, {e.setting}", *map(plus_minus, e.values)] for e in group]
    return Grid(["", *SOURCES], rows, title)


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
