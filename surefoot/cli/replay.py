"""`surefoot replay`: run a log's inputs through the stack again."""

import json
from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli import options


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
