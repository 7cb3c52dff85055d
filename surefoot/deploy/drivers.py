"""Who may drive a run, besides the remote, the keyboard and a script."""

from pydantic import Field

from surefoot.deploy.link.interfaces import interfaces
from surefoot.deploy.link.network import MAX_DOMAIN
from surefoot.deploy.route import Route
from surefoot.errors import InputError
from surefoot.files import validate
from surefoot.settings import Settings


class RosNetwork(Settings):
    """Where the ROS 2 topics are served."""

    domain: int = Field(ge=0, le=MAX_DOMAIN)  # as ROS_DOMAIN_ID
    interface: str | None = None  # None is loopback

    def __str__(self) -> str:
        return f"domain {self.domain} on {self.interface or 'loopback'}"


class Drivers(Settings):
    """The command sources that a run has only if they are asked for."""

    listen: bool = False  # for `surefoot.client`
    ros: RosNetwork | None = None
    route: Route | None = None
    gamepad: bool = False

    @property
    def programs(self) -> bool:
        return self.listen or self.ros is not None

    def require_possible(self, lockstep: bool, scripted: bool) -> None:
        if scripted and self.route:
            raise InputError("A run follows a script or waypoints, not both. Leave one out.")
        if lockstep and (self.ros or self.gamepad):
            raise InputError(
                "--ros and --gamepad need the wall clock, and this run is in lockstep. Run MuJoCo "
                "in real time, or use --listen."
            )
        if self.ros and self.ros.interface is not None:
            usable = {name: each for name, each in interfaces().items() if each.address}
            if self.ros.interface not in usable:
                listed = ", ".join(map(str, usable.values())) or "none but loopback, the default"
                raise InputError(
                    f"--ros-interface: no interface {self.ros.interface!r} has an IPv4 address. "
                    f"Those that do: {listed}."
                )


def ros_network(domain: int | None, interface: str | None) -> RosNetwork | None:
    if domain is None and interface is not None:
        raise InputError("--ros-interface needs --ros DOMAIN.")
    if domain is None:
        return None
    return validate(RosNetwork, {"domain": domain, "interface": interface}, "--ros")
