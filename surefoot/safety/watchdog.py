"""The watch that another process keeps on the guard."""

from surefoot.safety.timing import Heartbeat, RunningTime

PERIOD = 0.004  # s between looks, and between damping commands once the guard is lost
TIMEOUT = 0.042  # s of running time: 21 missed ticks, and damping arrives within 60 ms


class Watchdog:
    def __init__(self, timeout: float = TIMEOUT, period: float = PERIOD) -> None:
        self._clock = RunningTime(period)
        self._heartbeat = Heartbeat(timeout)
        self._lost = False

    def guard_lost(self, guard_seq: int, now: float) -> bool:
        """Whether the guard, having started, has fallen silent. Once true, it stays true."""
        silent = self._heartbeat.lost(guard_seq, self._clock.advance(now))
        self._lost |= silent and guard_seq >= 0
        return self._lost
