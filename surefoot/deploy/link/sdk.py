"""Unitree's Python SDK, made safe to put on the robot's network.

It starts threads that never end and prints on standard output, so only helper processes join
a network with it.
"""

from cyclonedds.idl import types

from surefoot.deploy.link.endpoints import Link
from surefoot.deploy.link.network import Network
from surefoot.deploy.link.types import byte, require_robot_types


def load_sdk() -> None:
    """Import the SDK so that its types are the robot's, and check that they are."""
    uint8, types.uint8 = types.uint8, byte  # has effect only on the SDK's first import
    try:
        from unitree_sdk2py.idl.unitree_api.msg.dds_ import Request_, Response_
    finally:
        types.uint8 = uint8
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
