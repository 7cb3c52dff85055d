"""A report as a new folder: one page, and a CSV file for each table."""

from pathlib import Path

from surefoot.evaluation.experiments.reports.parts import Report
from surefoot.evaluation.experiments.results import Results
from surefoot.report.pages.blocks import Section
from surefoot.report.pages.render import render_page
from surefoot.report.pages.spreadsheet import write_csv
from surefoot.trials.outputs import creating, unused_path

PAGE = "index.html"


def write_report(results: Results, report: Report, folder: Path) -> Path:
    """Returns the new folder within `folder`."""
    plan, experiment = results.plan, results.experiment
    simulators = sorted({cell.config.sim.backend.value for cell in plan.cells})
    subtitle = (
        f"{experiment.description or ''} Seeds {plan.seeds[0]} to {plan.seeds[-1]}, paired, in "
        f"lockstep on {' and '.join(simulators)}."
    )
    opening = [Section("Result", report.verdicts)] if report.verdicts else []
    path = unused_path(str(folder), "report")
    with creating(path) as draft:
        draft.mkdir()
        page = render_page(
            experiment.title or plan.name, subtitle.strip(), opening + report.sections
        )
        (draft / PAGE).write_text(page, "utf-8")
        for name, records in report.tables.items():
            if records:
                write_csv(draft / f"{name}.csv", records)
    return path
