"""A clock for simulators that send none."""

from surefoot.go2.layout import LOW_STATE
from surefoot.go2.state import TICK_BYTES, TICK_MODULUS


class Stamper:
    """Writes the time of arrival into the `tick` of a simulator that leaves it at zero.

    Unitree's Python simulator does. A real robot's states are never touched: there, a tick that
    stands still is a fault. So is one that has moved before.
    """

    def __init__(self, hardware: bool) -> None:
        self._clockless = not hardware

    def stamp(self, state: bytes, now: float) -> bytes:
        self._clockless = self._clockless and not any(state[TICK_BYTES])
        if not (self._clockless and LOW_STATE.matches(state)):
            return state
        tick = (round(1000 * now) % TICK_MODULUS).to_bytes(4, "little")
        return state[: TICK_BYTES.start] + tick + state[TICK_BYTES.stop :]
