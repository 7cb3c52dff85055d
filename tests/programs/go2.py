"""A virtual Go2 that a test can reach into: `go2 DOMAIN|INTERFACE [--stock]`.

Each line of input is run as Python between two steps, and its value is printed.
"""

import queue
import sys
import threading
from contextlib import nullcontext

from surefoot.deploy.link.endpoints import Link
from surefoot.go2 import remote
from surefoot.go2.command import DQ, KP, TAU
from surefoot.sim2real.robot.serving import serve_robot
from surefoot.sim2real.sim_config import SimConfig
from surefoot.sim2real.stock_controller import StockController
from surefoot.sim2real.virtual_go2 import VirtualGo2
from tests.programs.where import network_named

network = network_named(sys.argv[1])
robot = VirtualGo2(SimConfig())
lines = queue.SimpleQueue()


def hold(*keys):
    robot.remote = remote.Remote(sum(getattr(remote, key) for key in keys))


def height():
    return float(robot.truth().position[2])


def damped():
    """Whether the command that the motors hold only brakes."""
    return not robot._command[[DQ, TAU, KP]].any()


def read_lines():
    for line in sys.stdin:
        lines.put(line)
    lines.put("sys.exit()")


threading.Thread(target=read_lines, daemon=True).start()
with (
    Link(network) as link,
    StockController(network) if "--stock" in sys.argv else nullcontext() as stock,
):
    for _ in serve_robot(robot, link):
        if not lines.empty():
            print(eval(lines.get()), flush=True)
