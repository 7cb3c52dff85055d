"""Take the motors from the robot's stock controller, and give them back."""

import sys
from collections.abc import Callable

from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, Link
from surefoot.deploy.link.listening import hears_commands
from surefoot.deploy.link.network import Network
from surefoot.deploy.processes.child import Child
from surefoot.deploy.target import Target
from surefoot.errors import SurefootError

_POLL = 0.02  # s
_DOUBT = "The stock controller may or may not be running. Run `surefoot doctor`."


def take_control(link: Link, interrupted: Callable[[], bool]) -> str:
    """Clear the bus before our first command. Returns the stock mode switched off, or ""."""
    hardware = link.network.target == Target.REAL
    # A real robot is always asked: its stock controller may be running and silent.
    if hears_commands(link):
        print("Taking over from the stock controller: the robot will lie down.", file=sys.stderr)
    elif hardware:
        print(
            "Checking for the stock controller. If it runs, the robot will lie down.",
            file=sys.stderr,
        )
    else:
        return ""
    mode = release_stock_controller(link.network, interrupted)
    print("The stock controller is off.", file=sys.stderr)
    require_silent_bus(link)
    if hardware and not interrupted():
        print("Press L2+B on the remote once, to prove the e-stop.", file=sys.stderr)
    return mode


def release_stock_controller(network: Network, interrupted: Callable[[], bool] = bool) -> str:
    """Lay the robot down, release its mode and confirm that. Returns the mode, "" if none ran.

    Once `interrupted`, it asks for nothing more, but sees through a release that it has asked for.
    """
    return _switch(network, "", interrupted)


def restore_stock_controller(network: Network, name: str) -> None:
    """Start the mode that a release returned, once nothing writes commands. The robot may stand."""
    if name:
        _switch(network, name, bool)


def require_silent_bus(link: Link) -> None:
    """Raise if the robot cannot be heard, or if another program is commanding it."""
    if hears_commands(link):
        raise SurefootError(
            f"Another program is writing {LOWCMD_TOPIC} on {link.network}, and two controllers "
            "would fight over the motors. End it, or restart the robot if it is the stock one."
        )


def _switch(network: Network, mode: str, interrupted: Callable[[], bool]) -> str:
    helper = Child(f"{__package__}.handover_process")
    try:
        helper.send((network, mode))
        while not helper.connection.poll(_POLL):
            if interrupted():
                helper.send("give up")
                break
        return str(helper.answer(_DOUBT))
    except KeyboardInterrupt:
        raise SurefootError(f"Interrupted. {_DOUBT}") from None
    finally:
        helper.end(grace=0.0)  # the SDK's threads cannot be stopped
