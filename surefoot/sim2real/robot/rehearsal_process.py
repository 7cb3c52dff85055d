"""The process behind `RehearsalRobot`: a virtual Go2 that can be hung, put down and shoved."""

from multiprocessing.connection import Connection
from typing import Any

from surefoot.deploy.link.endpoints import Link
from surefoot.deploy.processes import realtime
from surefoot.deploy.processes.child import exit_with_parent
from surefoot.deploy.processes.realtime import realtime_link
from surefoot.go2.state import TICK_MODULUS
from surefoot.sim2real.robot.serving import serve_robot
from surefoot.sim2real.sim_config import SimConfig
from surefoot.sim2real.virtual_go2 import VirtualGo2

BINDS_KERNELS = True
_STEPS_PER_MESSAGE = 10  # so that even the briefest press of a button is in 20 ms of states


def main(connection: Connection) -> None:
    exit_with_parent(connection)
    network, config = connection.recv()
    robot = VirtualGo2(config)  # a first one compiles, which must not have real-time priority
    with realtime_link(network, realtime.VIRTUAL_ROBOT) as link:
        while True:
            connection.send(None)
            with robot:
                config = _serve(robot, link, connection)
            tick = (robot.config.first_tick + round(1000 * robot.time)) % TICK_MODULUS
            robot = VirtualGo2(config.model_copy(update={"first_tick": tick}))


def _serve(robot: VirtualGo2, link: Link, connection: Connection) -> SimConfig:
    """Until the robot is to be placed anew. Returns where."""
    steps = enumerate(serve_robot(robot, link))
    while True:
        if next(steps)[0] % _STEPS_PER_MESSAGE or not connection.poll():
            continue
        value: Any
        request, value = connection.recv()
        if request == "remote":
            robot.remote = value
        elif request == "push":
            robot.push(*value)
        elif request == "truth":
            connection.send(robot.truth())
        else:
            placed: SimConfig = value
            return placed
