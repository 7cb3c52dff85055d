"""Runs in Isaac Lab's environment and answers `client` until that end of the socket closes.

It is sent a config to start with, and then any number of worlds: for each a config and a terrain,
calls of its methods, and None.
"""

import contextlib
import os
import sys
from multiprocessing.connection import Connection

from surefoot.deploy.processes.child import exit_with_parent


def _leave_the_network() -> None:
    """Move into an empty network namespace where the system allows it. Before any thread starts."""
    if sys.version_info >= (3, 12):
        with contextlib.suppress(OSError):
            os.unshare(os.CLONE_NEWNET | (os.CLONE_NEWUSER if os.geteuid() else 0))


def main(connection: Connection) -> None:
    _leave_the_network()
    exit_with_parent(connection)  # even in the middle of a compile
    from surefoot.sim2real.physics.isaac.world import isaac_app, isaac_world
    from surefoot.sim2real.sim_config import SimConfig

    with isaac_app(SimConfig.model_validate_json(connection.recv())):
        while True:
            config, terrain = connection.recv()
            with isaac_world(SimConfig.model_validate_json(config), terrain) as world:
                connection.send_bytes(world.readings.tobytes())
                for method, *arguments in iter(connection.recv, None):
                    getattr(world, method)(*arguments)
                    connection.send_bytes(world.readings.tobytes())
            del world
