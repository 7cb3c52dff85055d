"""`surefoot preflight`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from surefoot.cli import options
from surefoot.errors import InputError, SurefootError

BOTH = "both"
_STYLES = {"good": "green", "bad": "bold red", "warn": "yellow", "": "dim"}


def preflight(
    policies: Annotated[
        list[Path] | None,
        typer.Option("--policy", metavar="PATH", help=f"{options.POLICY}  [default: default]"),
    ] = None,
    catch: options.Catch = None,
    config: options.ConfigFile = None,
    controller: options.ControllerName = None,
    suite: Annotated[
        str, typer.Option(metavar="default|field|FILE", help="What the policy must do.")
    ] = "default",
    sim: Annotated[
        str | None,
        typer.Option(
            metavar="mujoco|isaaclab|both",
            help="With both, it must pass in each.  [default: mujoco]",
        ),
    ] = None,
    model: options.Model = None,
    scene: options.Scene = None,
    scene_scale: options.SceneScale = None,
    start: options.Start = None,
    goal: Annotated[
        str | None,
        typer.Option(metavar="X,Y", help="Where on the scene to walk.  [default: straight across]"),
    ] = None,
    waypoints: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A path over the scene, as for run.")
    ] = None,
    outside: options.OutsideSource = None,
    payload: options.Payload = None,
    seed: options.Seed = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FOLDER", help="[default: results/preflight/NAME]"),
    ] = None,
    workers: options.Workers = None,
    fail_fast: Annotated[
        bool, typer.Option("--fail-fast", help="End at the first failed check.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Say go, limited or no-go for a policy, and leave the folder that `run --robot` takes."""
    from surefoot.deploy.gate.folder import RESULTS, config_for
    from surefoot.deploy.gate.suite import find_suite, read_suite
    from surefoot.deploy.route import read_route
    from surefoot.evaluation.preflight.candidate import Candidate
    from surefoot.evaluation.preflight.crossing import route_to
    from surefoot.evaluation.preflight.examination import add_real_time, examine, usual_workers
    from surefoot.evaluation.preflight.saving import save
    from surefoot.policy_export.loading import load_policy
    from surefoot.policy_export.policy import Policy
    from surefoot.sim2real.physics.backends import require_backend
    from surefoot.sim2real.sim_config import Backend
    from surefoot.trials.disk import check_destination
    from surefoot.workers import Workers

    policy, *others = policies or [options.DEFAULT_POLICY]
    if others:
        raise InputError("--policy: each policy of a run has its own pass. Give one at a time.")
    options.one_of(goal=goal, waypoints=waypoints)
    suite_path = find_suite(suite)
    demands = read_suite(suite_path)
    every = [backend.value for backend in Backend]
    if sim and sim.lower() not in (*every, BOTH):
        raise InputError(f"--sim: '{sim}' should be {', '.join(every)} or {BOTH}.")
    world: dict[str, object] = {"payload": payload, "seed": seed, "model": model}
    world |= {"scene": scene, "scene_scale": scene_scale, "start": start}
    stored = config_for(policy, config)
    settings = options.settings_of(stored, world, None, controller, catch, outside)
    chosen = sim.lower() if sim else settings.sim.backend.value
    simulators = every if chosen == BOTH else [chosen]
    name = policy.resolve().name.removesuffix(".onnx")
    route = read_route(waypoints) if waypoints else None
    if goal is not None:
        place = options.numbers("--goal", goal, 2, "two numbers in metres, such as 6,0")
        route = route_to(place, settings.sim)
    exported = Policy.from_bytes(load_policy(policy).to_bytes())  # test the bytes that will travel
    candidate = Candidate(name, exported, settings, suite_path.parent, route)
    for each in map(candidate.within, simulators):
        require_backend(each.config.sim)
        each.check(demands)
    check_destination(output, RESULTS)
    try:
        with Workers(workers or usual_workers(simulators)) as pool:
            examination = examine(candidate, demands, pool, fail_fast, simulators)
        if not examination.failures:
            print("Pre-flight: a short run in real time", file=sys.stderr)
            add_real_time(examination)
    except KeyboardInterrupt:
        raise SurefootError("Interrupted. Nothing was saved.") from None
    result = save(examination, suite_path, output, policy, config)
    if as_json:
        print(json.dumps(result))
    else:
        _show(result)
    raise typer.Exit(0 if result["passed"] else 1)


def _show(result: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from surefoot.evaluation.preflight.page import disagreement_grid, scope, table_rows, verdict

    console = Console(width=None if sys.stdout.isatty() else 160, markup=False, emoji=False)
    table = Table(box=None, show_header=False, pad_edge=False)
    for name, status, detail in table_rows(result):
        table.add_row(Text(name), Text(status.text, _STYLES[status.tone]), Text(detail))
    banner = verdict(result)
    if result["diagnosis"]:  # the cause comes first, and again under the table
        console.print(Text(banner.title, _STYLES[banner.tone]), soft_wrap=True)
    print(f"{result['policy']}: {scope(result)}\n")
    with console.capture() as captured:
        console.print(table)
        if grid := disagreement_grid(result):
            console.print(f"\n{grid.title}{':' if grid.rows else '.'}")
            differences = Table(*grid.columns, box=None, pad_edge=False)
            for row in grid.rows:
                differences.add_row(*(Text(str(cell)) for cell in row))
            if grid.rows:
                console.print(differences)
    print(*map(str.rstrip, captured.get().splitlines()), sep="\n")
    console.print(Text(f"\n{banner.title}", _STYLES[banner.tone]), soft_wrap=True)
    print(*banner.lines, f"Report: {result['report']}", sep="\n")
