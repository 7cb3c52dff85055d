"""`surefoot report`."""

from pathlib import Path
from typing import Annotated

import typer


def report(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="One log, or up to 8.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A new HTML file. Default: results/LOG.html."),
    ] = None,
) -> None:
    """Explain a trial, or compare several, in one HTML page that works offline."""
    from surefoot.trials.outputs import creating, unused_path
    from surefoot.trials.report.page import trial_report

    stem = logs[0].stem if len(logs) == 1 else f"{logs[0].stem}_compared"
    path = output or unused_path("results", stem, ".html")
    with creating(path) as draft:
        draft.write_text(trial_report(logs), "utf-8")
    print(path)
