"""`surefoot sim`: a virtual Go2 alone, on loopback."""

import math
import sys
from contextlib import ExitStack, closing
from typing import Annotated

import typer

from surefoot.cli import options
from surefoot.errors import InputError


def sim(
    domain: Annotated[int, typer.Option(metavar="N", help="The DDS domain, on loopback.")] = 1,
    duration: Annotated[
        float | None, typer.Option(metavar="S", help="[default: until Ctrl-C]")
    ] = None,
    config: options.ConfigFile = None,
    simulator: options.Simulator = None,
    terrain: options.Terrain = None,
    scene: options.Scene = None,
    scene_scale: options.SceneScale = None,
    start: options.Start = None,
    payload: options.Payload = None,
    seed: options.Seed = None,
    variation: options.Variation = None,
    fault: options.Faults = None,
    model: options.Model = None,
    suspended: options.Suspended = False,
    viewer: options.Viewer = False,
    gamepad: Annotated[
        bool, typer.Option("--gamepad", help="Play its remote with a gamepad, not the keyboard.")
    ] = False,
    stock: Annotated[
        bool, typer.Option("--stock", help="Play the stock controller too, to rehearse hand-over.")
    ] = False,
) -> None:
    """Serve a virtual Go2, for `run --attach` or any program on Unitree's SDK.

    Fault times count from the start of the simulation.
    """
    from surefoot.deploy.link.network import Network
    from surefoot.deploy.processes import realtime
    from surefoot.deploy.processes.realtime import realtime_link
    from surefoot.deploy.processes.session import signals_as_alarms
    from surefoot.sim2real.injection import FaultSchedule
    from surefoot.sim2real.physics.backends import require_backend
    from surefoot.sim2real.robot.faults import ROBOT_FAULTS, inject
    from surefoot.sim2real.robot.serving import handset, serve_robot
    from surefoot.sim2real.stock_controller import StockController
    from surefoot.sim2real.viewing import Viewer
    from surefoot.sim2real.virtual_go2 import VirtualGo2

    network = Network.loopback(domain)
    if duration is not None and not duration > 0:
        raise InputError(f"--duration: give a time above 0 s, not {duration}.")
    virtual = {"terrain": terrain, "seed": seed, "variation": variation, "model": model}
    virtual |= {"scene": scene, "scene_scale": scene_scale, "start": start}
    settings = options.settings_of(config, dict(virtual, backend=simulator, payload=payload), fault)
    settings = settings.suspended() if suspended else settings
    schedule = FaultSchedule(settings.faults, origin=0.0)
    for timed in settings.faults:
        if timed.name not in ROBOT_FAULTS:
            raise InputError(f"--fault: only `surefoot run --sim` can inject {timed.name}.")
    require_backend(settings.sim)

    with ExitStack() as stack:
        signals: list[int] = []
        stack.enter_context(signals_as_alarms(signals.append))
        robot = stack.enter_context(VirtualGo2(settings.sim))
        window = stack.enter_context(closing(Viewer(robot))) if viewer else None
        hands = stack.enter_context(handset(robot, gamepad))
        if stock:
            stack.enter_context(StockController(network))
        link = stack.enter_context(realtime_link(network, realtime.VIRTUAL_ROBOT))
        print(f"A virtual Go2 is up. Join it: surefoot run --attach {domain}", file=sys.stderr)
        for _ in serve_robot(robot, link):
            for name in schedule.due(None, robot.time):
                inject(robot, name)
            hands.sync()
            if window:
                window.sync()
            if signals or robot.time >= (duration or math.inf):
                break
