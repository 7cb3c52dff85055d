"""Take the motors from the robot's stock controller, and give them back."""

import json

from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, Link
from surefoot.deploy.link.helper import start_helper
from surefoot.deploy.link.listening import hears_commands
from surefoot.deploy.link.network import Network
from surefoot.errors import SurefootError


def release_stock_controller(network: Network) -> str:
    """Lay the robot down, release its mode and confirm that. Returns the mode, "" if none ran."""
    return _switch(network, "")


def restore_stock_controller(network: Network, name: str) -> None:
    """Start the mode that a release returned, once nothing writes commands. The robot may stand."""
    if name:
        _switch(network, name)


def require_silent_bus(link: Link) -> None:
    """Raise if the robot cannot be heard, or if another program is commanding it."""
    if hears_commands(link):
        raise SurefootError(
            f"Another program is writing {LOWCMD_TOPIC} on {link.network}, and two controllers "
            "would fight over the motors. End it, or restart the robot if it is the stock one."
        )


def _switch(network: Network, mode: str) -> str:
    with start_helper(f"{__package__}.handover_helper", network, mode) as helper:
        assert helper.stdout
        line = helper.stdout.readline()
    if not line:
        raise SurefootError(
            f"The hand-over process ended with status {helper.returncode} and no answer, so the "
            "stock controller may or may not be running. Run `surefoot doctor`."
        )
    reply: dict[str, str] = json.loads(line)
    if "error" in reply:
        raise SurefootError(reply["error"])
    return reply["mode"]
