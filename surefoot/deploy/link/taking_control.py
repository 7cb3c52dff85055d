"""Clearing a robot's bus before our first motor command, and telling the operator."""

import sys

from surefoot.deploy.link.endpoints import Link
from surefoot.deploy.link.handover import release_stock_controller, require_silent_bus
from surefoot.deploy.link.listening import hears_commands
from surefoot.deploy.target import Target
from surefoot.errors import SurefootError


def take_control(link: Link) -> str:
    """Returns the stock mode that was switched off, or "" if none ran."""
    hardware = link.network.target == Target.REAL
    # A real robot is always asked: its stock controller may be running and silent.
    if not hears_commands(link) and not hardware:
        return ""
    print("Taking over from the stock controller: the robot will lie down.", file=sys.stderr)
    mode = release_stock_controller(link.network)
    try:
        require_silent_bus(link)
    except SurefootError as error:
        raise SurefootError(f"{error} The stock controller is now off.") from None
    if hardware:
        print("Press L2+B on the remote once, to prove the e-stop.", file=sys.stderr)
    return mode
