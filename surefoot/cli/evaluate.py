"""`surefoot evaluate`."""

import json
import re
from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli import options
from surefoot.errors import InputError, SurefootError


def evaluate(
    experiment: Annotated[
        str,
        typer.Argument(
            metavar="EXPERIMENT", help="A YAML file, or paper, terrain, tracking, ablation."
        ),
    ],
    policy: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="In place of the experiment's policies; repeatable."),
    ] = None,
    sim: options.Simulator = None,
    model: options.Model = None,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=5000, help="How many paired seeds.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="Only conditions with this in their name; repeatable."),
    ] = None,
    workers: options.Workers = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Run share I of N, from 1, and no report.")
    ] = None,
    merge: Annotated[
        list[Path] | None,
        typer.Option(metavar="FOLDER", help="Run nothing: report on these shards; repeatable."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FOLDER", help="[default: results/EXPERIMENT]"),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Run a paired, seeded experiment and write its report. Run it again to resume."""
    share = _share(shard)
    if shard and merge:
        raise InputError("--shard runs trials and --merge gathers them. Give one.")
    from surefoot.evaluation.experiments.description import find_experiment
    from surefoot.evaluation.experiments.plan import make_plan
    from surefoot.evaluation.experiments.running import merge_walks, run_walks

    overrides = {"sim": {"backend": sim, "model": model}}
    plan = make_plan(find_experiment(experiment), policy or (), seeds, only or (), overrides)
    folder, walks = output or Path("results", plan.name), plan.walks()[share]
    try:
        scores, ran = (
            (merge_walks(plan, merge), 0) if merge else run_walks(plan, walks, folder, workers)
        )
    except KeyboardInterrupt:
        raise SurefootError("Interrupted. The same command carries on from here.") from None
    outcome = {
        "experiment": plan.name,
        "trial_count": len(walks),
        "ran": ran,
        "folder": str(folder),
    }
    done = f"{len(walks)} trials in {folder}, {ran} of them run just now."
    if shard:
        print(json.dumps(outcome) if as_json else done)
        return

    from surefoot.cli.terminal import print_grid
    from surefoot.evaluation.experiments.reports.writing import PAGE, make_report, write_report
    from surefoot.evaluation.experiments.results import Results
    from surefoot.report.pages.render import plain

    results = Results(plan, scores)
    report = make_report(results, workers)
    page = write_report(results, report, folder) / PAGE
    if as_json:
        tables = {name: plain(records) for name, records in report.tables.items()}
        print(json.dumps(outcome | {"report": str(page)} | tables))
        return
    for grid in report.headlines:
        print_grid(grid)
    for verdict in report.verdicts:
        print(verdict.title, *verdict.lines, sep="\n  ", end="\n\n")
    print(f"{done}\nReport, with CSV files beside it: {page}")


def _share(shard: str | None) -> slice:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", shard or "1/1")
    if match is None or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard: '{shard}' should be I/N with I from 1 to N, such as 2/8.")
    return slice(int(match[1]) - 1, None, int(match[2]))
