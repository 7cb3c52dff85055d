import csv
import re
from pathlib import Path

import numpy as np
import pytest

from surefoot.evaluation.experiments.description import find_experiment
from surefoot.evaluation.experiments.metrics import METRICS
from surefoot.evaluation.experiments.plan import make_plan
from surefoot.evaluation.experiments.reports import published
from surefoot.evaluation.experiments.reports.parts import paired
from surefoot.evaluation.experiments.reports.terrain import terrain_report
from surefoot.evaluation.experiments.reports.writing import make_report, write_report
from surefoot.evaluation.experiments.results import Results
from surefoot.evaluation.experiments.terrain.study import run_terrain_study
from surefoot.report.pages.render import render_page
from surefoot.trials.endings import ending_of
from tests.trials.pages import Page


def results_of(plan, metrics_of):
    """Made-up scores, so that what the report should say is known."""
    scores = {}
    for walk in plan.walks():
        usual = dict.fromkeys([*METRICS, "vx_bias", "estimate_vx_bias"], 0.1)
        outcome = {"success": True, "fell": False, "stop_reason": None}
        outcome |= {"distance": 3.0, "catches": 0}
        score = usual | outcome | metrics_of(walk)
        scores[walk.key] = score | {"ending": ending_of(score)}
    return Results(plan, scores)


def as_published(walk):
    config = walk.cell.config
    place = config.controller, walk.cell.script.steps[0].vx, config.sim.payload
    if place not in published.WALKS:
        return {}
    spread = 1 + (walk.seed - 2) / 100
    return {name: spread * published.walk(name, *place)[0] for name in published.WALK_METRICS}


def test_the_papers_numbers_come_back_as_the_papers_percentages(tmp_path):
    plan = make_plan(find_experiment("paper"), [Path("default")], 5, ["rough"])
    results = results_of(plan, as_published)
    report = make_report(results, 1)
    for claim in report.tables["claims"]:
        ours, theirs = (float(re.match(r"[-+\d.]+", claim[k])[0]) for k in ("measured", "paper"))
        assert ours == pytest.approx(theirs, rel=0.012), claim["claim"]  # it rounds its tables
    for number in 11, 12, 13, 14, 15, 16:
        for row in report.tables[f"table_{number}"]:
            expected = pytest.approx(row["paper"], abs=5e-5, nan_ok=True)
            assert (row["true_velocity"], row["estimator"]) == (expected, expected)
    folder = write_report(results, report, tmp_path)
    page = (folder / "index.html").read_text()
    assert all(f"Figure {n}" in page for n in (11, 12, 13)) and "0.0666 ± 0.0248" in page
    assert write_report(results, report, tmp_path) != folder


def test_the_gp_cannot_lessen_a_degradation_that_is_not_there():
    def lighter_is_worse(walk):
        config = walk.cell.config
        gain = config.sim.payload * (0.002 if config.controller == "gp-mpc" else 0.001)
        return {"vx_rmse": 0.05 - gain * (1 + walk.seed / 100)}

    plan = make_plan(find_experiment("paper"), [Path("default")], 5, ["rough"])
    claims = make_report(results_of(plan, lighter_is_worse), 1).tables["claims"]
    assert {each["verdict"] for each in claims if "degradation" in each["claim"]} == {"no"}


def test_noise_refutes_no_claim():
    def noise(walk):
        config = walk.cell.config
        effect = config.sim.payload + len(set(config.controller)) + walk.cell.script.steps[0].vx
        return dict.fromkeys(METRICS, 0.05 + 0.001 * effect * (walk.seed - 1.99))

    plan = make_plan(find_experiment("paper"), [Path("default")], 5, ["rough"])
    report = make_report(results_of(plan, noise), 1)
    assert {each["verdict"] for each in report.tables["claims"]} == {"yes", "unproven"}
    assert all(" 0 refuted" in line for line in report.verdicts[-1].lines)


def test_a_variant_that_does_too_little_does_not_win(tmp_path):
    (tmp_path / "e.yaml").write_text(
        "command: [0.5, 0, 1]\nseeds: 3\nvariants: {turns: {}, straight: {controller: mpc}}"
    )

    def metrics_of(walk):
        turns = walk.cell.variant == "turns"
        return {"vx_rmse": (1 + turns) * (1 + walk.seed / 99), "success": turns}

    report = make_report(results_of(make_plan(tmp_path / "e.yaml"), metrics_of), 1)
    assert report.verdicts[0].title.endswith("but it succeeds less often than turns")
    assert "0% (3 did too little)" in Page(render_page("", "", report.sections)).text


def test_what_was_not_run_gets_no_verdict():
    plan = make_plan(find_experiment("paper"), [Path("default")], 3, ["flat 0.3"])
    report = make_report(results_of(plan, lambda walk: {}), 1)
    assert {claim["verdict"] for claim in report.tables["claims"]} == {"not run"}


@pytest.mark.parametrize(
    ("shift", "verdicts"),
    [
        (-1.0, ["yes", "no", "no", "yes"]),
        (-0.01, ["unproven", "unproven", "yes", "yes"]),
        (0.01, ["unproven", "unproven", "yes", "yes"]),
        (1.0, ["no", "yes", "no", "no"]),
    ],
)
def test_verdicts(shift, verdicts):
    baseline, noise = np.full(9, 5.0), np.linspace(-0.3, 0.3, 9)
    sample, expected = baseline + noise + shift, ["lower", "higher", "same", "not higher"]
    assert [paired("", "", sample, each, baseline).verdict for each in expected] == verdicts


def test_overall_ratios_and_names_that_look_like_code(tmp_path):
    (tmp_path / "e.yaml").write_text(
        "command: [0.5, 0, 0]\nseeds: 2\nmetrics: [vx_rmse]\n"
        "conditions: {'=1+1': {sim: {payload: 1}}, <b>heavy</b>: {sim: {payload: 4}}}\n"
        "variants: {old: {controller: policy}, new: {controller: mpc}}"
    )

    def metrics_of(walk):
        new = walk.cell.variant == "new"
        return {"vx_rmse": walk.cell.config.sim.payload / 2 if new else 1.0, "fell": new}

    results = results_of(make_plan(tmp_path / "e.yaml"), metrics_of)
    [overall] = results.tables["overall"]
    assert [overall[f"{k}_ratio"] for k in ("geometric_mean", "mean", "worst")] == [1, 1.25, 2]
    assert (overall["worst_condition"], overall["falls"]) == ("<b>heavy</b>", 4)
    folder = write_report(results, make_report(results, 1), tmp_path)
    assert "<b>heavy" not in (folder / "index.html").read_text()
    with (folder / "summary.csv").open() as file:
        assert next(csv.DictReader(file))["condition"] == "'=1+1"


@pytest.mark.parametrize(
    ("error", "noise", "fell", "opening"),
    [
        (0.6, 0.01, False, "new wins: the forward speed error is 40% lower than with old"),
        (1.25, 0.01, False, "old wins: the forward speed error is 20% lower than with new"),
        (0.98, 0.2, False, "2.0% lower than with old, perhaps by chance"),
        (0.6, 0.01, True, "but it falls more often than old"),
    ],
)
def test_opens_with_the_winner_and_links_its_tables(tmp_path, error, noise, fell, opening):
    (tmp_path / "e.yaml").write_text(
        "command: [0.5, 0, 0]\nseeds: 5\n"
        "variants: {old: {controller: policy}, new: {controller: mpc}}"
    )

    def metrics_of(walk):
        new = {"vx_rmse": error + noise * (walk.seed - 2), "fell": fell}
        return new if walk.cell.variant == "new" else {"vx_rmse": 1.0}

    results = results_of(make_plan(tmp_path / "e.yaml"), metrics_of)
    folder = write_report(results, make_report(results, 1), tmp_path)
    page = Page((folder / "index.html").read_text())
    assert opening in page.text[:1500]
    assert "Forward speed error, m/s RMS" in page.text
    assert "rmse" not in page.text
    files = {link for link in page.links if not link.startswith("#")}
    assert files == {each.name for each in folder.glob("*.csv")} >= {"trials.csv", "summary.csv"}
    assert page.links.count("summary.csv") == 1


def test_section_4_on_a_small_residual_set():
    study = run_terrain_study([0], workers=1, samples=100)
    assert (study.held_out_rmse[:3] < 0.1 * study.residuals.std(axis=0)[:3]).all()
    report = terrain_report(study)
    error = {
        (row["terrain"], row["method"]): row["central_contact"]
        for row in report.tables["table_10"]
        if row["metric"] == "vx_rmse"
    }
    assert error["mild", "MPC"] < error["severe", "MPC"]
    assert error["severe", "Terrain-conditioned GP-MPC"] < 0.3 * error["severe", "MPC"]
    assert not any(row["solver_failures"] for row in report.tables["rollouts"])
    assert "Table 10" in render_page("", "", report.sections)
