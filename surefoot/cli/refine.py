"""`surefoot refine`."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from surefoot.cli import options
from surefoot.cli.train import require_training
from surefoot.errors import InputError, SurefootError

_CPU_MINUTES, _LEAST_MINUTES = 5.0, 2.0  # of the usual budget
_LONGEST = 24 * 60  # minutes


def refine(
    policy: options.PolicyPath,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FOLDER", help="[default: results/refined/NAME]"),
    ] = None,
    config: options.ConfigFile = None,
    payload: options.Payload = None,
    seed: options.Seed = None,
    minutes: Annotated[
        float | None,
        typer.Option(
            metavar="M", help="On the clock, at most.  [default: 5 / workers, and at least 2]"
        ),
    ] = None,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Train a sturdier version of a policy, with the same inputs, outputs and gait.

    Exits 0 only if the result is better. The same command resumes an interrupted run.
    """
    from surefoot.deploy.gate.folder import config_for
    from surefoot.evaluation.preflight.candidate import Candidate
    from surefoot.evaluation.preflight.page import REFINED
    from surefoot.policy_export.loading import load_policy
    from surefoot.workers import cores

    workers = workers or cores()
    if minutes is None:
        minutes = max(_CPU_MINUTES / workers, _LEAST_MINUTES)
    if not 0 < minutes <= _LONGEST:
        raise InputError(f"--minutes: should be above 0, and at most {_LONGEST}.")
    settings = options.settings_of(config_for(policy, config), {"payload": payload, "seed": seed})
    name = policy.resolve().name.removesuffix(".onnx")
    candidate = Candidate(name, load_policy(policy), settings)
    require_training()
    try:
        from surefoot.training.refining import running

        folder = output or Path(REFINED, candidate.name)
        result = running.refine(candidate, folder, 60 * minutes, workers)
    except KeyboardInterrupt:
        raise SurefootError("Interrupted. The same command goes on from here.") from None
    if as_json:
        print(json.dumps(result))
    else:
        given = {"--policy": result["policy"], "--config": config, "--payload": payload}
        words = [str(each) for pair in given.items() if pair[1] is not None for each in pair]
        _show(result, shlex.join(["surefoot", "preflight", *words]))
    raise typer.Exit(0 if result["improved"] else 1)


def _show(result: dict[str, Any], preflight: str) -> None:
    origin = result["origin"]
    print(
        f"Trained {origin['trained']} for {origin['cpu_seconds'] / 60:.1f} CPU-minutes, until "
        f"{origin['stopped']}.\n\n{'On robots that it never met':34}{'before':>8}{'after':>8}"
    )
    for each in result["changes"]:
        label = f"{each['name']} ({each['unit']})"
        before, after = (f"{float(f'{each[key]:.3g}'):g}" for key in ("before", "after"))
        print(f"{label:34}{before:>8}{after:>8}  {each['trend']}")
    print(f"\nIts joint targets moved by {origin['shift']:.3f} rad RMS.")
    print("All this was shown in simulation only.")
    if result["improved"]:
        print(f"The new policy needs its own pass: {preflight}")
    else:
        print("The result is no better than the original, so no policy was written.")
