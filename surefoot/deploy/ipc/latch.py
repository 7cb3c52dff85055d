"""The stop latch: a few shared bytes that every writer of motor commands reads before it writes.

It is a file in memory, named after the run's network, so that `surefoot stop` can find it even
when the run's processes are dead. Each alarm has a byte to itself, so raising one is atomic.
"""

import fcntl
import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from surefoot.deploy.link.network import Network
from surefoot.errors import InputError, SurefootError
from surefoot.safety.faults import Fault, mask_of

_ALARMS = 63  # bytes, one for each possible fault; the next says that the run has ended
_QUIET = bytes(_ALARMS)


class Latch:
    def __init__(self, fd: int, path: Path) -> None:
        self.fd, self.path = fd, path
        self._bytes = mmap.mmap(fd, _ALARMS + 1)

    def raise_alarm(self, fault: Fault) -> None:
        self._bytes[fault] = 1

    def set_warning(self, fault: Fault, active: bool) -> None:
        self._bytes[fault] = active

    @property
    def alarms(self) -> int:
        """The raised alarms, as bits."""
        raised = self._bytes[:_ALARMS]
        return 0 if raised == _QUIET else mask_of(*(fault for fault in Fault if raised[fault]))

    @property
    def ended(self) -> bool:
        return bool(self._bytes[_ALARMS])

    @property
    def in_use(self) -> bool:
        """Whether a process of the run is still alive."""
        return not _try_lock(self.fd)

    def end(self) -> None:
        """Tell every process that the robot is down and the run is over."""
        if not self.ended:
            self._bytes[_ALARMS] = 1
            self.path.unlink(missing_ok=True)


@contextmanager
def claim(network: Network) -> Iterator[Latch]:
    """A fresh latch for a run on `network`. Processes that inherit its `fd` keep the claim."""
    path = _folder() / f"{network.domain}@{network.interface or ''}"
    fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if not _try_lock(fd):
            raise InputError(f"Another run is driving {network}. End it, or run `surefoot stop`.")
        os.pwrite(fd, bytes(_ALARMS + 1), 0)
        yield Latch(fd, path)
    finally:
        os.close(fd)


def open_latches() -> dict[Network, Latch]:
    """The latches of this user's runs, including those that died without ending."""
    latches = {}
    for path in _folder().iterdir():
        domain, _, interface = path.name.partition("@")
        try:
            latch = Latch(os.open(path, os.O_RDWR), path)
        except (FileNotFoundError, ValueError):  # its run is just ending, or just beginning
            continue
        latches[Network(int(domain), interface or None)] = latch
    return latches


def _folder() -> Path:
    # In memory, so that no write waits for a disk. A domain or an interface name means
    # something only within one network namespace.
    namespace = Path("/proc/self/ns/net").stat().st_ino
    folder = Path(f"/dev/shm/surefoot-{os.getuid()}-{namespace}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise SurefootError(f"{folder} belongs to another user. Have it removed.")
    return folder


def _try_lock(fd: int) -> bool:
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
