"""Checks on the remote and on a USB gamepad: the e-stop, impossible sticks, and presence."""

from surefoot.go2.remote import L2, B, Remote
from surefoot.safety.config import IdleRemote
from surefoot.safety.faults import Fault
from surefoot.safety.timing import Debounce

REMOTE_TIMEOUT = 0.5  # s. The command starts to fall at the first missing block.
STICK_LIMIT = 1.5  # sticks span -1 to 1
IDLE_PROOF = 1.0  # s of blocks from an untouched remote, after which it is known to send them
DEAD_ZONE = 0.1  # of a stick's travel

_UNTOUCHED = Remote()


class RemoteChecks:
    """The judge of the remote's block. After each step `remote` is what it holds, or None if lost.

    A lost remote reads as zeros, and on some robots so does an idle one. Zeros therefore mean a
    loss only once this remote is known to send while idle. Until then they mean hands off.
    """

    def __init__(self, idle: IdleRemote) -> None:
        self._learning = idle == IdleRemote.AUTO
        self._idling, self._absent = Debounce(IDLE_PROOF), Debounce(REMOTE_TIMEOUT)
        self.sends_when_idle = idle == IdleRemote.SENDS
        self.remote: Remote | None = None
        self._judged, (self._idle, self._possible, self._faults) = _UNTOUCHED, _judge(_UNTOUCHED)

    def step(self, remote: Remote | None, dt: float) -> int:
        """The faults, as bits, in the newest block. None is a block of zeros."""
        missing = remote is None and self.sends_when_idle
        lost = self._absent.exceeded(missing, dt)
        if remote is None:
            self._idling.exceeded(False, dt)
            self.remote = None if missing else _UNTOUCHED
            return 1 << Fault.REMOTE_LOST if lost else 0
        if remote is not self._judged:
            self._judged, (self._idle, self._possible, self._faults) = remote, _judge(remote)
        if self._learning:
            self.sends_when_idle = self._idling.exceeded(self._idle, dt)
            self._learning = not self.sends_when_idle
        self.remote = remote if self._possible else None
        return self._faults


def _judge(remote: Remote) -> tuple[bool, bool, int]:
    """Whether it is idle, whether its sticks are possible, and its faults."""
    idle = not remote.keys and max(map(abs, remote[1:])) <= DEAD_ZONE
    possible = all(abs(stick) <= STICK_LIMIT for stick in remote[1:])  # false for NaN
    faults = remote.holds(L2 | B) << Fault.REMOTE_ESTOP | (not possible) << Fault.INVALID_STATE
    return idle, possible, faults


GAMEPAD_LIFETIME = 0.25  # s for which a reading holds


class GamepadChecks:
    """The judge of a gamepad's readings. After each step `remote` is what counts, or None.

    One that has just been plugged in may report a stick at its end, so nothing counts until
    its sticks have been seen centred.
    """

    def __init__(self) -> None:
        self.remote: Remote | None = None

    def step(self, reading: Remote | None, age: float) -> int:
        """The faults, as bits. A reading of None is an unplugged gamepad."""
        if reading is None or not abs(age) < GAMEPAD_LIFETIME:
            self.remote = None
            return 1 << Fault.DRIVER_LOST
        limit = DEAD_ZONE if self.remote is None else 1.0
        self.remote = reading if all(abs(stick) <= limit for stick in reading[1:]) else None
        return 0
