"""`surefoot report`."""

from pathlib import Path
from typing import Annotated

import typer

from surefoot.errors import InputError


def report(
    logs: Annotated[
        list[Path],
        typer.Argument(
            metavar="LOG...", help="One log, up to 8 to compare, or a folder of up to 500."
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="A new HTML file, or a new folder. Default: under results/."
        ),
    ] = None,
    at: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Keep every sample around this time, not the stop."),
    ] = None,
) -> None:
    """Explain a trial, compare several, or list a folder of them, in HTML that works offline."""
    from surefoot.report.folder import folder_report
    from surefoot.report.page import trial_report
    from surefoot.trials.disk import creating, unused_path

    if any(log.is_dir() for log in logs):
        if len(logs) > 1 or at is not None:
            raise InputError("A folder's table takes no other log and no --at. Give it alone.")
        path = output or unused_path("results", logs[0].resolve().name or "trials")
        print(folder_report(logs[0], path))
        return
    ending = "_compared" if len(logs) > 1 else "" if at is None else f"_at_{at:g}"
    path = output or unused_path("results", logs[0].stem + ending, ".html")
    with creating(path) as draft:
        draft.write_text(trial_report(logs, at), "utf-8")
    print(path)
