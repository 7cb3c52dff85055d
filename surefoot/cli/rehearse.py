"""`surefoot rehearse`: `bringup` and `run --robot`, on a virtual robot."""

import os
import sys
from contextlib import closing, redirect_stdout
from typing import Annotated

import typer

from surefoot.cli import options
from surefoot.cli.run import DEFAULT_DURATION, load_policies, script_of


def rehearse(
    context: typer.Context,
    policies: options.PolicyPaths = None,
    catch: options.Catch = None,
    config: options.ConfigFile = None,
    controller: options.ControllerName = None,
    payload: options.Payload = None,
    outside: options.OutsideSource = None,
    command: options.Command = None,
    script: options.ScriptFile = None,
    waypoints: options.Waypoints = None,
    listen: options.Listen = False,
    duration: options.WalkDuration = None,
    log: options.LogFile = None,
    as_json: options.Json = False,
    terrain: options.Terrain = None,
    seed: options.Seed = None,
    variation: options.Variation = None,
    skip_preflight: options.SkipPreflight = False,
    skip_bringup: Annotated[
        bool, typer.Option("--skip-bringup", help="Rehearse only the run.")
    ] = False,
) -> None:
    """Play all of bring-up, and then a run, on a virtual robot under a real one's rules.

    A simulated operator handles the robot and its remote. Nothing leaves this computer, and what
    bring-up learns is thrown away at the end.
    """
    os.environ.setdefault("MUJOCO_GL", "disable")  # or MuJoCo would look for GLFW

    from surefoot.cli.outcome import conclude
    from surefoot.deploy.gate.admission import Clearance, required_pass
    from surefoot.deploy.gate.folder import config_for
    from surefoot.deploy.link.handover import restore_stock_controller
    from surefoot.deploy.mission import Drivers
    from surefoot.deploy.route import read_route
    from surefoot.evaluation.bringup import Bringup
    from surefoot.sim2real import rehearsal
    from surefoot.sim2real.physics.backends import require_backend
    from surefoot.sim2real.running import Run
    from surefoot.trials.recorder import new_log_path

    named = options.by_name(policies)
    (name, policy), *others = named.items()
    options.one_of(command=command, script=script, waypoints=waypoints)
    world = {"terrain": terrain, "seed": seed, "variation": variation, "payload": payload}
    world["backend"] = "mujoco"  # which keeps real time
    stored = config_for(policy, config)
    settings = options.settings_of(stored, world, None, controller, catch, outside)
    require_backend(settings.sim)
    steps, loaded = script_of(command, script, duration), load_policies(named)
    allowed = settings  # the gate's refusals come now, and not after minutes of bring-up
    for each, path in () if skip_preflight else named.items():
        allowed = required_pass(loaded[each], settings, path, config).enforced_on(allowed)
    network = context.with_resource(rehearsal.rehearsal_network())
    run = Run(
        policy=loaded.pop(name),
        policy_name=name,
        others=loaded,
        config=allowed,
        log=log or new_log_path(),
        script=steps,
        script_name=str(script or "--command"),
        duration=duration or (None if steps or waypoints or listen else DEFAULT_DURATION),
        network=network,
        drivers=Drivers(listen=listen, route=read_route(waypoints) if waypoints else None),
        clearance=Clearance(policy, config, settings, skip_preflight, [path for _, path in others]),
    )
    run.check()

    print(f"This is a rehearsal, with a virtual Go2 on {network}.", file=sys.stderr)
    ground = settings.virtual_robot()
    first = ground if skip_bringup else rehearsal.bringup_floor(settings)
    robot = context.with_resource(closing(rehearsal.RehearsalRobot(network, first)))
    operator = rehearsal.SimulatedOperator(robot, settings)
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        if not skip_bringup:
            bringup = Bringup(network, settings, policy, config, skip_preflight, operator.look)
            bringup.lead(operator)
            print("\nBring-up is complete. The stock controller starts again.", flush=True)
            robot.place(ground)
            restore_stock_controller(network, bringup.released_mode)
            robot.wait(rehearsal.STOCK_MOVE)
        print("\nThe run, as with `surefoot run --robot`:", flush=True)
    operator.ready_for(run.mission)
    run.log = log or new_log_path()  # named for when it begins
    run.onlooker = operator.look
    outcome = run.execute()
    conclude(outcome, as_json)
    if outcome.passed:
        restore_stock_controller(network, run.released_mode)
    raise typer.Exit(0 if outcome.passed else 1)
