"""The report that an experiment asks for."""

from surefoot.sim2real.experiments.reports.general import general_report, overall_grid
from surefoot.sim2real.experiments.reports.parts import Report
from surefoot.sim2real.experiments.results import Results
from surefoot.trials.pages.blocks import Grid


def make_report(results: Results, workers: int | None) -> tuple[Report, list[Grid]]:
    """The report, and the grids of it that are worth showing in a terminal."""
    return general_report(results), [overall_grid(results)]
