"""The short-lived process that speaks to the robot's services. `handover` starts it."""

import time
from collections.abc import Callable
from multiprocessing.connection import Connection

from surefoot.deploy.link.endpoints import LOWSTATE_TOPIC
from surefoot.deploy.link.handover import require_silent_bus
from surefoot.deploy.link.listening import wait_for_state
from surefoot.deploy.link.network import Network
from surefoot.deploy.link.sdk import join_with_sdk
from surefoot.deploy.link.switching import CALL_TIMEOUT_S, Switching
from surefoot.deploy.processes.child import exit_with_parent
from surefoot.errors import SurefootError


def switch(network: Network, mode: str, interrupted: Callable[[], bool]) -> str:
    """Restore `mode`, or release if it is empty. Returns the mode concerned."""
    with join_with_sdk(network) as link:
        from unitree_sdk2py.comm.motion_switcher.motion_switcher_client import MotionSwitcherClient
        from unitree_sdk2py.go2.sport.sport_client import SportClient

        states = link.reader(LOWSTATE_TOPIC)
        wait_for_state(link, states)
        switcher, sport = MotionSwitcherClient(), SportClient()
        for client in (switcher, sport):
            client.SetTimeout(CALL_TIMEOUT_S)
            client.Init()
        switching = Switching(switcher, sport, lambda: wait_for_state(link, states).q, time.sleep)
        if not mode:
            return switching.release(interrupted)
        require_silent_bus(link)
        switching.restore(mode)
        return mode


def main(connection: Connection) -> None:
    exit_with_parent(connection)
    try:
        network, mode = connection.recv()
        connection.send(switch(network, mode, connection.poll))
    except SurefootError as error:
        connection.send(error)
