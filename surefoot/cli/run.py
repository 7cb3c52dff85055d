"""`surefoot run`: walk a policy on a virtual or a real Go2."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from surefoot.cli import options
from surefoot.errors import InputError

if TYPE_CHECKING:
    from surefoot.deploy.link.network import Network
    from surefoot.deploy.script import Script
    from surefoot.policy_export.policy import Policy

DEFAULT_DURATION = 10.0  # s, of a --command


def run(
    context: typer.Context,
    policies: options.PolicyPaths = None,
    catch: options.Catch = None,
    config: options.ConfigFile = None,
    controller: options.ControllerName = None,
    sim: options.Simulator = None,
    lockstep: Annotated[
        bool, typer.Option("--lockstep", help="Use a virtual clock: fast and repeatable.")
    ] = False,
    attach: options.Attach = None,
    robot: options.Robot = None,
    command: options.Command = None,
    script: options.ScriptFile = None,
    waypoints: options.Waypoints = None,
    loop: Annotated[
        bool, typer.Option("--loop", help="Go on from the last waypoint to the first.")
    ] = False,
    listen: options.Listen = False,
    ros: Annotated[
        int | None, typer.Option(metavar="DOMAIN", help="Serve cmd_vel, odom and more to ROS 2.")
    ] = None,
    ros_interface: Annotated[
        str | None, typer.Option(metavar="NAME", help="Serve --ros there, and not on loopback.")
    ] = None,
    ros_namespace: Annotated[
        str | None, typer.Option(metavar="NAME", help="Put the ROS 2 topics under this name.")
    ] = None,
    ros_frame: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="Rename a frame; repeatable.")
    ] = None,
    ros_frame_prefix: Annotated[
        str | None, typer.Option(metavar="NAME", help="Call the frames NAME/odom and so on.")
    ] = None,
    ros_no_model: Annotated[
        bool, typer.Option("--ros-no-model", help="Leave the URDF and the legs' frames to you.")
    ] = False,
    gamepad: Annotated[bool, typer.Option("--gamepad", help="Use a USB gamepad.")] = False,
    duration: options.WalkDuration = None,
    log: options.LogFile = None,
    note: Annotated[str, typer.Option(metavar="TEXT", help="Stored in the log.")] = "",
    as_json: options.Json = False,
    terrain: options.Terrain = None,
    scene: options.Scene = None,
    scene_scale: options.SceneScale = None,
    start: options.Start = None,
    outside: options.OutsideSource = None,
    payload: options.Payload = None,
    seed: options.Seed = None,
    variation: options.Variation = None,
    fault: options.Faults = None,
    model: options.Model = None,
    suspended: options.Suspended = False,
    viewer: options.Viewer = False,
    restore: Annotated[
        bool, typer.Option("--restore", help="Restart the stock controller after a normal end.")
    ] = False,
    skip_preflight: options.SkipPreflight = False,
) -> None:
    """Stand the robot up, walk it under a policy, lay it down, and leave a log.

    With a command, script, waypoints or program, a virtual robot does so unattended. Otherwise, and
    always on a real robot, a person is in charge. Fault times count from the start of the walk.
    """
    from surefoot.deploy.processes.child import CONTROLLER, GUARD, LISTENER, ROS_BRIDGE, head_start
    from surefoot.sim2real import SIMULATOR

    if not viewer:  # or MuJoCo would start a process to look for GLFW
        os.environ.setdefault("MUJOCO_GL", "disable")
    modules = [GUARD, CONTROLLER] + [SIMULATOR] * (attach is None and robot is None)
    modules += [LISTENER] * listen + [ROS_BRIDGE] * (ros is not None)
    started = {} if lockstep else context.with_resource(head_start(*modules))

    from surefoot.cli.outcome import conclude
    from surefoot.deploy.gate.admission import Clearance
    from surefoot.deploy.gate.folder import config_for
    from surefoot.deploy.mission import Drivers
    from surefoot.deploy.ros.settings import ros_settings
    from surefoot.deploy.route import read_route
    from surefoot.sim2real.physics.backends import keeps_real_time
    from surefoot.sim2real.running import Run
    from surefoot.trials.recorder import new_log_path

    named = options.by_name(policies)
    (policy_name, policy), *others = named.items()
    options.one_of(command=command, script=script, waypoints=waypoints)
    options.one_of(suspended=suspended, controller=controller)
    virtual = {"terrain": terrain, "seed": seed, "variation": variation, "model": model}
    virtual |= {"scene": scene, "scene_scale": scene_scale, "start": start}
    for name, value in dict(
        virtual, sim=sim, lockstep=lockstep, fault=fault, viewer=viewer
    ).items():
        options.one_of(attach=attach, robot=robot, **{name: value})
    network = options.network_of(robot, attach)
    stored, world = config_for(policy, config), dict(virtual, backend=sim, payload=payload)
    declared = options.settings_of(stored, world, fault, controller, catch, outside)
    settings = declared.suspended() if suspended else declared
    steps = script_of(command, script, duration)
    if loop and not waypoints:
        raise InputError("--loop needs --waypoints FILE.")
    route = read_route(waypoints, loop) if waypoints else None
    served = ros_settings(
        ros, ros_interface, ros_namespace, ros_frame or (), ros_frame_prefix, ros_no_model
    )
    if served and (mismatch := served.unseen_by_this_shell()):
        print(f"warning: {mismatch}", file=sys.stderr)
    drivers = Drivers(listen=listen, ros=served, route=route, gamepad=gamepad)
    loaded = load_policies(named)
    if network is None and not lockstep and not keeps_real_time(settings.sim):
        print("This physics may not keep real time, so the run is in lockstep.", file=sys.stderr)
        lockstep = True

    trial = Run(
        policy=loaded.pop(policy_name),
        policy_name=policy_name,
        others=loaded,
        config=settings,
        log=log or new_log_path(),
        script=steps,
        script_name=str(script or "--command"),
        duration=duration,
        network=network,
        lockstep=lockstep,
        viewer=viewer,
        notes=note,
        started=started,
        drivers=drivers,
        clearance=Clearance(policy, config, declared, skip_preflight, [path for _, path in others]),
    )
    if listen and lockstep:
        print("The run's clock waits for a program on surefoot.client.", file=sys.stderr)
    outcome = trial.execute()
    conclude(outcome, as_json)
    offer_restore(network, trial.released_mode, restore and outcome.passed)
    raise typer.Exit(0 if outcome.passed else 1)


def load_policies(named: dict[str, Path]) -> "dict[str, Policy]":
    """Prints what looks wrong with each."""
    from surefoot.policy_export.loading import load_policy
    from surefoot.policy_export.plausibility import policy_warnings

    loaded = {name: load_policy(path) for name, path in named.items()}
    for name, each in loaded.items():
        for warning in policy_warnings(each):
            print(f"warning: {f'{name}: ' if len(named) > 1 else ''}{warning}", file=sys.stderr)
    return loaded


def script_of(command: str | None, path: Path | None, duration: float | None) -> "Script | None":
    from surefoot.deploy.script import MAX_DURATION, Script, read_script

    if duration is not None and not 0 < duration <= MAX_DURATION:
        raise InputError(f"--duration: give above 0 and up to {MAX_DURATION:g} s, not {duration}.")
    if command is None:
        return read_script(path) if path else None
    velocity = options.numbers("--command", command, 3, "three numbers, such as 0.5,0,0")
    return Script.constant(velocity, duration or DEFAULT_DURATION)


def offer_restore(network: "Network | None", released_mode: str, agreed: bool) -> None:
    if not released_mode or network is None:
        return
    from surefoot.deploy.link.handover import restore_stock_controller
    from surefoot.deploy.operator.keyboard import has_keyboard

    question = f"Restart the stock controller ({released_mode})? The robot may stand up"
    if agreed or (has_keyboard() and typer.confirm(question, default=False, err=True)):
        restore_stock_controller(network, released_mode)
    else:
        print("The stock controller stays off until the robot is restarted.", file=sys.stderr)
