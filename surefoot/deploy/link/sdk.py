"""Unitree's Python SDK, made safe to put on the robot's network.

It alters the cyclonedds package, starts threads that never end and prints on standard output,
so only helper processes load it.
"""

from cyclonedds.idl import types

from surefoot.deploy.link.endpoints import Link
from surefoot.deploy.link.network import Network
from surefoot.deploy.link.types import require_robot_types


def load_sdk() -> None:
    """Import the SDK so that its types are the robot's, and check that they are."""
    types.uint8 = types.byte  # works only before the SDK's first import
    from unitree_sdk2py.idl.unitree_api.msg.dds_ import Request_, Response_

    require_robot_types(Request_, Response_)


def join_with_sdk(network: Network) -> Link:
    """A link whose network the SDK's clients and servers then share. Keep it open."""
    load_sdk()
    from unitree_sdk2py.core import channel

    link = Link(network)
    # The SDK would create the domain anew, with multicast and a log at a fixed path in /tmp.
    channel.Domain = lambda *_: None
    channel.ChannelFactoryInitialize(network.domain)
    return link
