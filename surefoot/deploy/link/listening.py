"""What can be learnt about a network without writing to it."""

from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, LOWSTATE_TOPIC, Link, Reader
from surefoot.deploy.link.interfaces import ROBOT_SUBNET, interfaces
from surefoot.errors import SurefootError
from surefoot.go2.layout import LOW_STATE
from surefoot.go2.state import RobotState

DISCOVERY_S = 3.0  # three announcements; one is enough unless it is lost
SILENCE_S = 0.5  # 250 commands of a controller at the usual rate


def wait_for_state(link: Link, states: Reader, timeout_s: float = DISCOVERY_S) -> RobotState:
    """The next state from `states`, a reader of `link`, or an error that says why none came."""
    data = states.take(timeout_s)
    if data is None:
        raise SurefootError(_why_no_state(link, states))
    if not LOW_STATE.matches(data):
        raise SurefootError(
            f"Wrong data: {LOWSTATE_TOPIC} on {link.network} carries {len(data)} bytes in encoding "
            f"{data[:2].hex()}, where a Go2 sends {LOW_STATE.size} in 0001 (little-endian XCDR1)."
        )
    return RobotState(data)


def hears_commands(link: Link) -> bool:
    """Whether another program is writing motor commands."""
    commands = link.reader(LOWCMD_TOPIC)
    wait_for_state(link, link.reader(LOWSTATE_TOPIC))  # before discovery, any bus seems silent
    return commands.take(SILENCE_S) is not None


def _why_no_state(link: Link, states: Reader) -> str:
    network = link.network
    if states.matched:
        return (
            f"No data: {LOWSTATE_TOPIC} is offered on {network}, but no message arrives. "
            "Restart the robot, and let UDP through any firewall on this computer."
        )
    if network.interface is None:
        return (
            f"No peer: no virtual Go2 is on {network}. "
            f"Start one with `surefoot sim --domain {network.domain}`."
        )
    on_subnet = [each.name for each in interfaces().values() if each.on_robot_subnet]
    if network.interface not in on_subnet:
        fix = (
            f"Use --robot {on_subnet[0]}, which has."
            if on_subnet
            else "Give the interface that is cabled to the robot one, such as .99."
        )
        return (
            f"Wrong interface: no robot is heard on {network}, "
            f"and it has no address in the robot's subnet, {ROBOT_SUBNET}. {fix}"
        )
    if link.peers:
        return (
            f"No data: DDS programs answer on {network}, but none offers {LOWSTATE_TOPIC}. "
            "Wait for the robot to finish starting. Low-level control needs the EDU model."
        )
    return (
        f"No peer: nothing answers on {network}. Check that the robot is on and joined by cable, "
        "not Wi-Fi, and that no firewall drops UDP multicast. "
        "Low-level control needs the EDU model."
    )
