"""`surefoot policy`: see how a policy is read, check that against its trainer, and export it."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Inspect, check or export a trained policy.", no_args_is_help=True)

PolicyPath = Annotated[
    Path,
    typer.Argument(
        metavar="PATH", help="A trainer's folder, a model, a policy YAML, or a bundled name."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


@app.command()
def show(path: PolicyPath, as_json: Json = False) -> None:
    """Show the observation term by term, the joint map, gains, ranges and any warnings."""
    from rich.console import Console

    from surefoot.policy_export.display import render
    from surefoot.policy_export.loading import import_policy
    from surefoot.policy_export.plausibility import policy_warnings

    policy, sources = import_policy(path)
    warnings = policy_warnings(policy)
    if as_json:
        shown = policy.description.model_dump(mode="json")
        for term, origin in zip(shown["observations"], policy.observer.origins, strict=True):
            term["origin"] = origin
        shown |= {"observation_size": policy.observation_size, "warnings": warnings}
        print(json.dumps(shown | {"sources": list(map(str, sources)), "refined": policy.lineage}))
        return
    print("Read from", *sources, sep="\n  ", end="\n\n")
    for each in policy.lineage:
        print(
            f"Refined in simulation from {each['name']} (SHA-256 {each['sha256']!s:.12}): "
            f"{each['trained']}, for {each['steps']} steps.\n"
        )
    Console(width=None if sys.stdout.isatty() else 160).print(render(policy))
    print("", *[f"Warning: {warning}" for warning in warnings] or ["No warnings."], sep="\n")


@app.command()
def check(
    path: PolicyPath,
    rollout: Annotated[
        Path, typer.Argument(metavar="ROLLOUT", help="An .npz file recorded in the trainer.")
    ],
    as_json: Json = False,
) -> None:
    """Compare the import with a rollout from the trainer, and name the first term that differs.

    docs/reference/rollout.md has the lines that record one. Exits 0 only if it agrees.
    """
    from surefoot.policy_export.checking import findings
    from surefoot.policy_export.checking.check import check_policy
    from surefoot.policy_export.checking.rollout import read_rollout
    from surefoot.policy_export.inference import blaming
    from surefoot.policy_export.loading import import_policy

    policy, sources = import_policy(path)
    recorded = read_rollout(rollout, policy)
    with blaming(rollout):
        outcome = check_policy(policy, recorded)
    if as_json:
        print(json.dumps(findings.as_json(outcome, policy.description)))
    else:
        ticks, robots = recorded.elapsed.shape
        print(f"Compared {ticks} ticks of {robots} robot{'s' * (robots > 1)}.\n")
        print(findings.as_text(outcome, policy.description, sources))
    if outcome.verdict != findings.Status.AGREES:
        raise typer.Exit(1)


@app.command()
def export(
    path: PolicyPath,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .onnx file to write.")],
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier export.")] = False,
) -> None:
    """Write one self-describing ONNX file. A TorchScript source is run, so trust it first."""
    from surefoot.errors import InputError
    from surefoot.policy_export.loading import import_policy
    from surefoot.policy_export.plausibility import policy_warnings
    from surefoot.policy_export.policy import save_policy

    if output.suffix.lower() != ".onnx":
        raise InputError(f"--output: {output} must end in .onnx.")
    policy, sources = import_policy(path, run_torchscript=True)
    if output.resolve() == sources[0].resolve():
        raise InputError(f"--output: {output} is the model being read. Choose another name.")
    save_policy(policy, output, overwrite=force)
    for warning in policy_warnings(policy):
        print(f"Warning: {warning}", file=sys.stderr)
    print(f"Wrote {output}: {policy.observation_size} observations, from {sources[0]}.")
