"""Runs in Isaac Lab's environment and answers `client` until that end of the socket closes."""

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
    from surefoot.sim2real.physics.isaac.world import isaac_world
    from surefoot.sim2real.sim_config import SimConfig

    config, terrain, folder = connection.recv()
    with isaac_world(SimConfig.model_validate_json(config), terrain, folder) as world:
        while True:
            connection.send_bytes(world.readings.tobytes())
            method, *arguments = connection.recv()
            getattr(world, method)(*arguments)
