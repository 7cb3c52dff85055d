"""The report that an experiment asks for, as a new folder: a page and its CSV files."""

from pathlib import Path

from surefoot.evaluation.experiments.reports.general import general_report
from surefoot.evaluation.experiments.reports.paper import paper_report
from surefoot.evaluation.experiments.reports.parts import Report
from surefoot.evaluation.experiments.results import Results
from surefoot.report.pages.blocks import FileLink, Grid, Section
from surefoot.report.pages.render import render_page, write_csv
from surefoot.trials.disk import creating, unused_path

PAGE = "index.html"


def make_report(results: Results, workers: int | None) -> Report:
    general = general_report(results)
    if results.experiment.report is None:
        return general
    if results.experiment.report == "paper":
        first, general = paper_report(results), general._replace(headlines=[])
    else:
        # Late: these bring CasADi.
        from surefoot.evaluation.experiments.reports.terrain import terrain_report
        from surefoot.evaluation.experiments.terrain.study import run_terrain_study

        first = terrain_report(run_terrain_study(results.plan.seeds, workers))
    return Report(
        first.sections + general.sections,
        first.tables | general.tables,
        first.headlines + general.headlines,
        general.verdicts + first.verdicts,
    )


def write_report(results: Results, report: Report, folder: Path) -> Path:
    """Returns the new folder within `folder`."""
    plan, experiment = results.plan, results.experiment
    simulators = sorted({cell.config.sim.backend.value for cell in plan.cells})
    subtitle = (
        f"{experiment.description or ''} Seeds {plan.seeds[0]} to {plan.seeds[-1]}, paired, in "
        f"lockstep on {' and '.join(simulators)}."
    )
    opening = [Section("Result", report.verdicts)] if report.verdicts else []
    files = {f"{name}.csv": records for name, records in report.tables.items() if records}
    links = [(FileLink(name, name), str(len(records))) for name, records in files.items()]
    raw = Section("Raw data", [Grid(("File", "Rows"), links, numeric=False)])
    path = unused_path(str(folder), "report")
    with creating(path) as draft:
        draft.mkdir()
        page = render_page(
            experiment.title or plan.name, subtitle.strip(), [*opening, *report.sections, raw]
        )
        (draft / PAGE).write_text(page, "utf-8")
        for name, records in files.items():
            write_csv(draft / name, records)
    return path
