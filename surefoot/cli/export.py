"""`surefoot export`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    CSV = "csv"
    PARQUET = "parquet"


def export(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="The log of a run.")],
    file_format: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="Of the tables.")
    ] = Format.CSV,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new folder. Default: results/LOG.")
    ] = None,
) -> None:
    """Write a log's channels as CSV or Parquet tables, with its config, summary and policy."""
    from surefoot.trials.disk import unused_path
    from surefoot.trials.export import export_log

    folder = output or unused_path("results", log.stem)
    for warning in export_log(log, folder, file_format).warnings():
        print(f"surefoot: {warning}", file=sys.stderr)
    print(folder)
