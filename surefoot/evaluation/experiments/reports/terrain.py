"""Tables 6, 7, 8 and 10 and the claims of section 4, beside the paper's own numbers."""

import itertools
from functools import partial

import numpy as np

from surefoot.evaluation.experiments.metrics import heading_of
from surefoot.evaluation.experiments.reports import published
from surefoot.evaluation.experiments.reports.parts import (
    RULE,
    Claim,
    Report,
    bars,
    claim_grid,
    claim_records,
    claim_tally,
    observed,
    paired,
    spread,
)
from surefoot.evaluation.experiments.terrain import body_problem, ground
from surefoot.evaluation.experiments.terrain.ground import COMPONENTS, INPUT_LIMITS
from surefoot.evaluation.experiments.terrain.study import (
    HELD_OUT,
    HORIZON,
    SPEED,
    STEPS,
    TRANSIENT,
    Method,
    TerrainStudy,
    ground_of,
)
from surefoot.report.pages.blocks import Block, Figure, Grid, Record, Row, Section, Text, number
from surefoot.trials.statistics import mean_and_deviation

CONTACTS = {"random contact": True, "central contact": False}
_OURS = (
    "The paper gives no terrain force, weights, input bounds or terrain-blind GP, so ours stand "
    "in: compare rankings, and not sizes. The ground pushes at a point that is drawn anew at "
    "each step, as in the residual set, or at the centre, which makes its push predictable."
)


def terrain_report(study: TerrainStudy) -> Report:
    claims = {name: _claims(study, contact) for name, contact in CONTACTS.items()}
    headline = claim_grid("Section 4", claims)
    tables = {
        "claims": [r for name, each in claims.items() for r in claim_records(each, plant=name)],
        "table_6": _geometry(study),
        "table_7": _residuals(study),
        "table_10": _performance(study),
        "rollouts": [job._asdict() | score for job, score in study.rollouts.items()],
    }
    samples = f"{len(study.residuals):,} residuals in m/s and rad/s, {HELD_OUT:.0%} held out"
    ground_blocks: list[Block] = [
        Row([_map(severity, study.seeds[0]) for severity in ground.SEVERITIES]),
        _grid("Table 6, from which our smoothing was inferred: m and degrees", tables["table_6"]),
        _grid(f"Table 7, and the GPs' error: {samples}", tables["table_7"]),
    ]
    errors = Row([_errors(study, name) for name in CONTACTS])
    sections = [
        Section("Claims", [Text(_OURS), Text(RULE), headline]),
        Section("Terrains and residuals", ground_blocks),
        Section("Rollouts", [errors, _table_10(study), _table_8()]),
    ]
    return Report(sections, tables, [headline], [claim_tally("The claims of section 4", claims)])


def _claims(study: TerrainStudy, random_contact: bool) -> list[Claim]:
    sample = partial(study.sample, random_contact=random_contact)
    mpc, blind, seeing = Method
    speed = partial(sample, "vx_rmse")
    within = min(
        sample("tolerance_rate", *each).mean()
        for each in itertools.product(ground.SEVERITIES, (blind, seeing))
    )
    comparisons = [
        ("Severe: the descriptor beats the MPC on speed", "-67.5%", "vx_rmse", "severe", mpc),
        ("Mild: it beats the blind GP on speed", "-0.9%", "vx_rmse", "mild", blind),
        ("Medium: it beats the blind GP on speed", "-4.1%", "vx_rmse", "medium", blind),
        ("Severe: it beats the blind GP on speed", "-10.4%", "vx_rmse", "severe", blind),
        ("Severe: it is smoother than the MPC", "-98.5%", "smoothness", "severe", mpc),
        ("Severe: it is smoother than the blind GP", "-86.3%", "smoothness", "severe", blind),
    ]
    worse = "The MPC's speed error grows with severity"
    return [
        paired(worse, "+170%", speed("severe", mpc), "higher", speed("mild", mpc)),
        *(
            paired(text, paper, sample(metric, on, seeing), "lower", sample(metric, on, other))
            for text, paper, metric, on, other in comparisons
        ),
        *(
            paired(
                f"Severe: the blind GP holds {angle} better",
                paper,
                sample(f"{angle}_rmse", "severe", blind),
                "lower",
                sample(f"{angle}_rmse", "severe", seeing),
            )
            for angle, paper in [("roll", "-21.5%"), ("pitch", "-15.7%")]
        ),
        observed("Both GPs always stay within 0.1 m/s", "100%", within, within == 1, "{:.1%}"),
    ]


def _geometry(study: TerrainStudy) -> list[Record]:
    records = []
    for severity, theirs in published.GEOMETRY.items():
        maps = [ground_of(severity, seed).geometry() for seed in study.seeds]
        record: Record = {"terrain": severity}
        for name, value in zip(maps[0], theirs, strict=True):
            record[name], record[f"paper_{name}"] = float(np.mean([m[name] for m in maps])), value
        records.append(record)
    return records


def _residuals(study: TerrainStudy) -> list[Record]:
    return [
        {
            "component": name,
            "mean": float(study.residuals[:, index].mean()),
            "paper_mean": published.RESIDUALS[index][0],
            "sd": float(study.residuals[:, index].std()),
            "paper_sd": published.RESIDUALS[index][1],
            "held_out_rmse": float(study.held_out_rmse[index]),
            "best_possible_rmse": float(study.best_rmse[index]),
        }
        for index, name in enumerate(COMPONENTS)
    ]


def _performance(study: TerrainStudy) -> list[Record]:
    records = []
    for severity, rows in published.ROLLOUTS.items():
        for method, theirs in zip(Method, rows, strict=True):
            for metric, value in zip(published.ROLLOUT_METRICS, theirs, strict=True):
                record = {"terrain": severity, "method": method, "metric": metric, "paper": value}
                for name, contact in CONTACTS.items():
                    column = name.replace(" ", "_")
                    sample = study.sample(metric, severity, method, contact)
                    record[column], record[f"{column}_sd"] = mean_and_deviation(sample)
                records.append(record)
    return records


def _table_10(study: TerrainStudy) -> Grid:
    rows = []
    for index, metric in enumerate(published.ROLLOUT_METRICS):
        rows.append([heading_of(metric)])
        for severity, by_method in published.ROLLOUTS.items():
            for method, theirs in zip(Method, by_method, strict=True):
                ours = [study.sample(metric, severity, method, each) for each in CONTACTS.values()]
                rows.append([f"{severity}, {method}", number(theirs[index], 4), *map(spread, ours)])
    return Grid(["", "paper", *CONTACTS], rows, "Table 10")


def _table_8() -> Grid:
    rows = [
        ["Model", "A rigid body: 12 states, 6 inputs"],
        ["Horizon", f"{HORIZON} steps of {ground.BODY_PERIOD} s"],
        ["Solver", "acados SQP-RTI with partial condensing and HPIPM, generated by CasADi"],
        ["State weights (ours)", ", ".join(map(str, body_problem.STATE_WEIGHTS))],
        ["Input limits (ours)", ", ".join(f"{limit:g}" for limit in INPUT_LIMITS)],
        ["Rollout", f"{STEPS} steps from rest to {SPEED} m/s, the first {TRANSIENT} not scored"],
    ]
    return Grid(["Setting", "Value"], rows, "Table 8", numeric=False)


def _grid(title: str, records: list[Record]) -> Grid:
    rows = [[v if isinstance(v, str) else f"{v:.3g}" for v in each.values()] for each in records]
    return Grid([name.replace("_", " ") for name in records[0]], rows, title)


def _map(severity: str, seed: int) -> Figure:
    reach, step = 3 * max(ground.SEVERITIES.values()), 4
    heights = ground_of(severity, seed).heights[::step, ::step].T.round(4)
    cell = step * ground.CELL
    trace = {"type": "heatmap", "z": heights, "dx": cell, "dy": cell, "zmin": -reach, "zmax": reach}
    layout = {"height": 300, "yaxis": {"scaleanchor": "x"}, "xaxis": {"constrain": "domain"}}
    return Figure(f"Figure 8: {severity}, m", [trace | {"zsmooth": "best"}], layout)


def _errors(study: TerrainStudy, contact: str) -> Figure:
    series = {
        str(method): [
            mean_and_deviation(study.sample("vx_rmse", severity, method, CONTACTS[contact]))
            for severity in ground.SEVERITIES
        ]
        for method in Method
    }
    figure = bars(f"Speed error, {contact}", list(ground.SEVERITIES), series, "m/s", list(series))
    return figure._replace(zoom_group="severities")
