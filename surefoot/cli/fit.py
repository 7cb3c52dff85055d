"""`surefoot fit`."""

from pathlib import Path
from typing import Annotated

import typer

from surefoot.errors import InputError


def fit(
    log: Annotated[
        Path,
        typer.Argument(
            metavar="LOG", help="A log, a ROS 2 bag, a joint-tracking CSV, or a folder of logs."
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A new config file. Default: results/LOG-fit.yaml."),
    ] = None,
    kp: Annotated[float | None, typer.Option(help="For a CSV: the stiffness it used.")] = None,
    kd: Annotated[float | None, typer.Option(help="For a CSV: the damping gain it used.")] = None,
    columns: Annotated[
        str | None, typer.Option(help="For a CSV: its names, as in 'q=angle*,target=wanted*'.")
    ] = None,
    rate: Annotated[
        float | None, typer.Option(metavar="HZ", help="For a CSV: its rows a second.")
    ] = None,
    legs: Annotated[
        str | None, typer.Option(help="For a CSV with numbered joints. [default: FR,FL,RR,RL]")
    ] = None,
) -> None:
    """Fit a twin of your robot to a recording, and name joints that are weak, bind or changed."""
    from surefoot.cli.terminal import print_banner, print_grid
    from surefoot.evaluation.twin import page, running, saving, trend
    from surefoot.sim2real.fitting.tracking_csv import CsvLayout
    from surefoot.trials.bag import is_bag_folder

    layout, files = CsvLayout(kp, kd, columns, rate, legs), saving.Files.of(log, output)
    left_out: dict[Path, str] | None = None
    if log.suffix.lower() in (".csv", ".tsv"):
        fits = [running.fit_csv(log, layout)]
    elif given := [f"--{name}" for name, value in layout._asdict().items() if value is not None]:
        raise InputError(f"{log}: only a CSV needs {' and '.join(given)}. Leave that out.")
    elif log.is_dir() and not is_bag_folder(log):
        fits, left_out = running.fit_folder(log)
    else:
        fits = [running.fit_log(log)]
    saving.save(files, fits, left_out)

    newest = fits[-1]
    print(page.scope(newest), end="\n\n")
    for grid in page.tables(newest.twin):
        print_grid(grid)
    print(page.LEGEND, *newest.response, "", sep="\n")
    print_banner(page.verdict(newest, files.config, files.script))
    if left_out is not None:
        print()
        print_grid(trend.table(fits))
        print(*(f"Left out {path}: {why}\n" for path, why in left_out.items()), sep="", end="")
        print_banner(trend.verdict(fits))
    print(f"Report: {files.page}")
    raise typer.Exit(0 if newest.twin.informative else 1)
