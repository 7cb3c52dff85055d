"""The stop latch: a few shared bytes that every writer of motor commands reads before it writes.

It is a file in memory, named after the run's network, so that `surefoot stop` can find it even
when the run's processes are dead. Each alarm has a byte to itself, so raising one is atomic.
"""

import fcntl
import mmap
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from surefoot.deploy.link.network import Network
from surefoot.errors import InputError, SurefootError
from surefoot.safety.faults import Fault, mask_of

_ALARMS = 63  # bytes, one for each possible fault; the next says that the run has ended
_QUIET = bytes(_ALARMS)
SIGNAL_ALARMS = {
    signal.SIGINT: Fault.OPERATOR_STOP,
    signal.SIGQUIT: Fault.OPERATOR_STOP,
    signal.SIGTSTP: Fault.OPERATOR_STOP,
    signal.SIGTERM: Fault.HANG_UP,
    signal.SIGHUP: Fault.HANG_UP,
}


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

    def catching_signals(self) -> AbstractContextManager[None]:
        """Turn the signals that would end or suspend this process into alarms."""
        return handling(lambda number: self.raise_alarm(SIGNAL_ALARMS[number]))


@contextmanager
def handling(handler: Callable[[signal.Signals], None]) -> Iterator[None]:
    """Call `handler` for each of `SIGNAL_ALARMS`, in place of what they usually do."""
    before = {
        number: signal.signal(number, lambda got, _: handler(signal.Signals(got)))
        for number in SIGNAL_ALARMS
    }
    try:
        yield
    finally:
        for number, usual in before.items():
            signal.signal(number, usual)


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
