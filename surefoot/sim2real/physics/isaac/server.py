"""Runs in Isaac Lab's environment and answers `client` until that end of the socket closes."""

import contextlib
import os
import sys
import threading
from multiprocessing.connection import Connection
from select import POLLHUP, poll
from typing import NoReturn


def _leave_the_network() -> None:
    """Move into an empty network namespace where the system allows it. Before any thread starts."""
    if sys.version_info >= (3, 12):
        with contextlib.suppress(OSError):
            os.unshare(os.CLONE_NEWNET | (os.CLONE_NEWUSER if os.geteuid() else 0))


def _exit_with_client(descriptor: int) -> NoReturn:
    """End at once, even in the middle of a compile. There is nothing to save."""
    hang_up = poll()
    hang_up.register(descriptor, POLLHUP)
    hang_up.poll()
    os._exit(0)


def main(descriptor: int) -> None:
    _leave_the_network()
    threading.Thread(target=_exit_with_client, args=[descriptor], daemon=True).start()
    from surefoot.sim2real.physics.isaac.world import isaac_world
    from surefoot.sim2real.sim_config import SimConfig

    connection = Connection(os.dup(descriptor))
    config, terrain, folder = connection.recv()
    with isaac_world(SimConfig.model_validate_json(config), terrain, folder) as world:
        while True:
            connection.send_bytes(world.readings.tobytes())
            method, *arguments = connection.recv()
            getattr(world, method)(*arguments)


if __name__ == "__main__":
    main(int(sys.argv[1]))
