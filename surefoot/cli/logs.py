"""The commands that read a log: `replay`, `report`, `view` and `export`."""

import json
import os
import sys
import time
from contextlib import closing, suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli import options
from surefoot.errors import InputError

LOOPBACK = "127.0.0.1"
FRAME_PERIOD = 0.05  # s
NICENESS = 10  # so that control loops on the same computer come first


def replay(
    log: Annotated[Path, typer.Argument(metavar="LOG")],
    policy: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Try this policy in place of the log's.")
    ] = None,
    config: options.ConfigFile = None,
    controller: Annotated[
        str | None, typer.Option(metavar="NAME", help="Try this controller in place of the log's.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Recompute a run from its recorded inputs, and name the first divergence.

    Exits 1 if there is one. --config changes only the settings that it names.
    """
    from surefoot.policy_export.loading import load_policy
    from surefoot.sim2real.replaying import replay_log

    result = replay_log(log, load_policy(policy) if policy else None, config, controller)
    first = min(result.first.values(), key=lambda each: each.time, default=None)
    if as_json:
        report = {
            "seconds": result.seconds,
            "complete": result.complete,
            "largest_difference": result.largest,
            "divergence": first and first._asdict(),
        }
        print(json.dumps(report))
        raise typer.Exit(1 if first else 0)

    ending = "" if result.complete else ", up to where the log is cut, damaged or lost messages"
    print(f"Replayed {result.seconds:.1f} s{ending}.\n")
    print(f"{'signal':20}{'largest difference':>18}   first differs at")
    for signal, largest in result.largest.items():
        when = f"{result.first[signal].time:.3f} s" if signal in result.first else "-"
        print(f"{signal:20}{largest:18.3g}   {when}")
    if first is None:
        print("\nNo divergence." if result.complete else "\nNo divergence in what the log holds.")
        return
    print(f"\nFirst divergence: {first.signal} at {first.time:.3f} s")
    for name, values in (("recorded", first.recorded), ("replayed", first.replayed)):
        print(f"  {name} " + " ".join(f"{value:8.5f}" for value in values[:12]))
    raise typer.Exit(1)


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
    from surefoot.trials.bag import is_bag_folder
    from surefoot.trials.disk import creating, unused_path

    if any(log.is_dir() and not is_bag_folder(log) for log in logs):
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


def view(
    log: Annotated[
        Path | None, typer.Argument(metavar="[LOG]", help="Without one, this user's live run.")
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Whoever can reach this address can watch.")
    ] = LOOPBACK,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="[default: 8080, or the next free one]")
    ] = None,
) -> None:
    """Show the robot in 3D in a browser, live or from a log. The page cannot command it."""
    os.nice(NICENESS)
    from surefoot.report.viewer.following import Following
    from surefoot.report.viewer.playback import Playback, read_film
    from surefoot.report.viewer.window import Window

    film = read_film(log) if log else None
    with closing(Window(host, port)) as window, suppress(KeyboardInterrupt):
        source = Playback(window, film) if film else Following(window)
        print(f"http://{f'[{host}]' if ':' in host else host}:{window.port}", flush=True)
        if host == LOOPBACK and "SSH_CONNECTION" in os.environ:
            tunnel = f"ssh -N -L {window.port}:{LOOPBACK}:{window.port} USER@THIS_COMPUTER"
            print(f"To open it on your own computer, first run there: {tunnel}", flush=True)
        while True:
            due = time.monotonic() + FRAME_PERIOD
            source.step()
            time.sleep(max(due - time.monotonic(), 0.0))


class Format(StrEnum):
    CSV = "csv"
    PARQUET = "parquet"


def export(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="The log of a run.")],
    file_format: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="The tables' format.")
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
