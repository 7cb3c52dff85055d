"""The stop latch: a few shared bytes that every writer of motor commands reads before it writes.

No file is involved, so there is none to delete, leave stale or find no room for. The bytes are
nameless memory, with one for each alarm, so that raising one is atomic. The run's name is a socket
in Linux's abstract namespace: it is unique within a network namespace, whoever the user, and lasts
exactly as long as some process of the run. `surefoot stop` sends it a datagram, which nobody ever
reads, so that even a frozen guard finds it on thawing.
"""

import errno
import fcntl
import mmap
import os
import re
import socket
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from surefoot.deploy.ipc.memory import memory_file
from surefoot.deploy.link.network import Network
from surefoot.errors import InputError
from surefoot.safety.faults import Fault, mask_of

_ALARMS = 63  # bytes, one for each possible fault; the next says that the run has ended
_QUIET = bytes(_ALARMS)
_NO_DATAGRAM = bytes(4)
_PREFIX = "surefoot/"


class Latch:
    """One process's view of the latch. It is shared by passing `fds`."""

    def __init__(self, memory: int, name: int) -> None:
        self.fds, self._name = (memory, name), name
        self._bytes = mmap.mmap(memory, _ALARMS + 1)

    def raise_alarm(self, fault: Fault) -> None:
        self._bytes[fault] = 1

    def set_warning(self, fault: Fault, active: bool) -> None:
        self._bytes[fault] = active

    @property
    def alarms(self) -> int:
        """The raised alarms, as bits."""
        waiting = bytearray(4)  # given bytes, ioctl would first raise and catch an error
        fcntl.ioctl(self._name, termios.FIONREAD, waiting)
        if waiting != _NO_DATAGRAM:
            self.raise_alarm(Fault.OPERATOR_STOP)
        raised = self._bytes[:_ALARMS]
        return 0 if raised == _QUIET else mask_of(*(fault for fault in Fault if raised[fault]))

    @property
    def ended(self) -> bool:
        return bool(self._bytes[_ALARMS])

    def end(self) -> None:
        """Tell every process that the run is over."""
        self._bytes[_ALARMS] = 1


@contextmanager
def claim(network: Network) -> Iterator[Latch]:
    """A fresh latch for a run on `network`. Processes that are given its `fds` keep the claim."""
    with _socket() as name, os.fdopen(memory_file("latch"), "wb") as memory:
        try:
            name.bind(_address(network))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            raise InputError(
                f"Another run is driving {network}. End it, or run `surefoot stop`."
            ) from None
        memory.truncate(_ALARMS + 1)
        yield Latch(memory.fileno(), name.fileno())


def claimed_networks() -> set[Network]:
    """Those on which a process of some run is alive, even if frozen."""
    sockets = Path("/proc/self/net/unix").read_text(errors="replace")
    return set(map(Network.of_key, re.findall(rf" @{_PREFIX}(\d+@\S*)$", sockets, re.MULTILINE)))


def request_stop(network: Network) -> None:
    """Raise the operator's stop in the run on `network`, if there is one."""
    with _socket() as sender, suppress(ConnectionError, BlockingIOError):  # none, or told already
        sender.sendto(b"stop", socket.MSG_DONTWAIT, _address(network))


def _socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)


def _address(network: Network) -> str:
    return f"\0{_PREFIX}{network.key}"
