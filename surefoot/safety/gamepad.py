"""Checks on a USB gamepad, which may be unplugged at any moment."""

from surefoot.go2.remote import Remote
from surefoot.safety.faults import Fault
from surefoot.safety.remote_checks import DEAD_ZONE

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
