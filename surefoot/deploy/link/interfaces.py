"""This computer's network interfaces, as Linux reports them."""

import fcntl
import socket
import struct
from ipaddress import IPv4Address, IPv4Network
from typing import NamedTuple

ROBOT_SUBNET = IPv4Network("192.168.123.0/24")

# From linux/sockios.h and linux/if.h. An ifreq is a 16-byte name and a 24-byte union.
_GET_FLAGS, _GET_ADDRESS = 0x8913, 0x8915
_LOOPBACK, _RUNNING = 0x8, 0x40


class Interface(NamedTuple):
    name: str
    address: IPv4Address | None
    connected: bool  # up, with a live cable

    @property
    def on_robot_subnet(self) -> bool:
        return self.address is not None and self.address in ROBOT_SUBNET

    def __str__(self) -> str:
        state = "" if self.connected else ", not connected"
        return f"{self.name} ({self.address or 'no IPv4 address'}{state})"


def interfaces() -> dict[str, Interface]:
    """Every interface but loopback, by name."""
    found = {}
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        for _, name in socket.if_nameindex():
            request = struct.pack("16s24x", name.encode())
            (flags,) = struct.unpack_from("H", fcntl.ioctl(probe, _GET_FLAGS, request), 16)
            try:
                address = IPv4Address(fcntl.ioctl(probe, _GET_ADDRESS, request)[20:24])
            except OSError:
                address = None
            if not flags & _LOOPBACK:
                found[name] = Interface(name, address, bool(flags & _RUNNING))
    return found
