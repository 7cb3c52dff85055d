"""Damping a robot from outside its run, which may be alive, frozen or dead."""

from surefoot.deploy.ipc.latch import claimed_networks
from surefoot.deploy.link.endpoints import LOWSTATE_TOPIC, Link
from surefoot.deploy.link.network import Network
from surefoot.deploy.processes import undamped
from surefoot.deploy.processes.damping import NotDampedError, leave_damped
from surefoot.deploy.target import Target
from surefoot.errors import SurefootError


def stop_robot(network: Network, alive: bool, named: bool) -> str:
    """Returns what became of it, or raises NotDampedError.

    `alive` says that its run was, and `named` that the user asked for this very robot.
    """
    virtual = network.target != Target.REAL

    def left_with_its_run() -> bool:
        return virtual and alive and network not in claimed_networks() | undamped.noted()

    try:
        link = Link(network)
    except SurefootError:
        raise NotDampedError(network, "that interface is down or gone") from None
    with link:
        states = link.reader(LOWSTATE_TOPIC)
        try:
            # A note may be old, and the robot back under its stock controller since.
            damped = leave_damped(link, give_way=not (alive or named), enough=left_with_its_run)
        except NotDampedError:
            if not virtual or states.matched or network in claimed_networks():
                raise
            undamped.forget(network)
            if named and not alive:
                raise
            return f"The run on {network} has no virtual robot any more."
    if damped:
        return f"Damped the robot on {network}."
    return f"The run on {network} is dead, and another program now drives its robot."
