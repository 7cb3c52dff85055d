"""The report that an experiment asks for."""

from surefoot.evaluation.experiments.reports.general import general_report
from surefoot.evaluation.experiments.reports.paper import paper_report
from surefoot.evaluation.experiments.reports.parts import Report
from surefoot.evaluation.experiments.results import Results


def make_report(results: Results, workers: int | None) -> Report:
    general = general_report(results)
    if results.experiment.report is None:
        return general
    if results.experiment.report == "paper":
        first, general = paper_report(results), general._replace(headlines=[])
    else:
        # Late: these bring scikit-learn and CasADi.
        from surefoot.evaluation.experiments.reports.terrain import terrain_report
        from surefoot.evaluation.experiments.terrain.study import run_terrain_study

        first = terrain_report(run_terrain_study(results.plan.seeds, workers))
    return Report(
        first.sections + general.sections,
        first.tables | general.tables,
        first.headlines + general.headlines,
        general.verdicts + first.verdicts,
    )
