"""`surefoot compare`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from surefoot.cli import options
from surefoot.errors import InputError, SurefootError


def compare(
    policies: Annotated[
        list[Path],
        typer.Argument(metavar="POLICY...", help="Policies, or a trainer's folder of checkpoints."),
    ],
    config: options.ConfigFile = None,
    payload: options.Payload = None,
    seed: options.Seed = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FOLDER", help="[default: in results/compare]"),
    ] = None,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Rank policies or checkpoints on the same robots, and name a winner or a tie."""
    from surefoot.evaluation.comparison import page, running
    from surefoot.evaluation.comparison.entrants import find_policies
    from surefoot.sim2real.sim_config import Backend
    from surefoot.trials.disk import check_destination
    from surefoot.workers import Workers

    settings = options.settings_of(config, {"payload": payload, "seed": seed})
    if (sim := settings.sim).model or sim.scene or sim.backend != Backend.MUJOCO:
        raise InputError(
            f"{config}: a comparison runs in MuJoCo, on Surefoot's own model and grounds. "
            "Remove sim.model, sim.scene and sim.backend."
        )
    sources = find_policies(policies)
    check_destination(output, page.RESULTS)
    try:
        with Workers(workers) as pool:
            result = page.save(running.compare(sources, policies, settings, pool), output)
    except KeyboardInterrupt:
        raise SurefootError("Interrupted. The same command goes on from here.") from None
    for why in result["unread"].values():
        print(f"Left out: {why}", file=sys.stderr)
    if as_json:
        print(json.dumps(result))
    else:
        _show(result)
    raise typer.Exit(0 if result["decided_by"] else 1)


def _show(result: dict[str, Any]) -> None:
    from surefoot.evaluation.comparison.page import scope, table, verdict

    grid, banner = table(result), verdict(result)
    # A heading's unit goes under it, to keep the table narrow.
    headings = zip(*(f"{each} ".split(" ")[:2] for each in grid.columns), strict=True)
    rows = [*headings, *([getattr(cell, "text", cell) for cell in row] for row in grid.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print(scope(result), end="\n\n")
    for row in rows:
        cells = zip(row, "<<" + ">" * len(row), widths, strict=False)
        print(" ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip())
    print(f"\n{banner.title}", *banner.lines, f"Report: {result['report']}", sep="\n")
