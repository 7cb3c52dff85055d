"""A report as a new folder: one page, and a CSV file for each table."""

import csv
import math
from pathlib import Path
from typing import Any

from surefoot.sim2real.experiments.reports.parts import Report
from surefoot.sim2real.experiments.results import Record, Results
from surefoot.trials.outputs import creating, unused_path
from surefoot.trials.pages.render import render_page

PAGE = "index.html"


def write_report(results: Results, report: Report, folder: Path) -> Path:
    """Returns the new folder within `folder`."""
    plan, experiment = results.plan, results.experiment
    simulators = sorted({cell.config.sim.backend.value for cell in plan.cells})
    subtitle = (
        f"{experiment.description or ''} Seeds {plan.seeds[0]} to {plan.seeds[-1]}, paired, in "
        f"lockstep on {' and '.join(simulators)}."
    )
    path = unused_path(str(folder), "report")
    with creating(path) as draft:
        draft.mkdir()
        page = render_page(experiment.title or plan.name, subtitle.strip(), report.sections)
        (draft / PAGE).write_text(page, "utf-8")
        for name, records in report.tables.items():
            if records:
                _write_csv(draft / f"{name}.csv", records)
    return path


def plain(records: list[Record]) -> list[Record]:
    """With None for what is not a number, as JSON and spreadsheets need."""
    return [
        {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in each.items()}
        for each in records
    ]


def _write_csv(path: Path, records: list[Record]) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for each in records for key in each)))
        writer.writeheader()
        writer.writerows({k: _inert(v) for k, v in each.items()} for each in plain(records))


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that begins like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
