"""Timeouts that survive a pause of the whole computer."""


class RunningTime:
    """The time for which a loop has actually been running.

    When the host stalls, every process stalls, and a wall-clock timeout would blame the others.
    So no gap between two ticks counts for more than two periods.
    """

    def __init__(self, period: float) -> None:
        self._longest_gap = 2 * period
        self._last: float | None = None

    def advance(self, now: float) -> float:
        """Count a tick at `now` and return the running time since the one before."""
        gap = 0.0 if self._last is None else min(now - self._last, self._longest_gap)
        self._last = now
        return gap


class Debounce:
    """Tells when a condition has held without a break for longer than `seconds`."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._held = 0.0

    def exceeded(self, condition: bool, dt: float) -> bool:
        self._held = self._held + dt if condition else 0.0
        return self._held > self._seconds


class Heartbeat:
    """Watches a counter that another loop advances."""

    def __init__(self, timeout: float) -> None:
        self._silence = Debounce(timeout)
        self._last: int | None = None

    def lost(self, counter: int, dt: float) -> bool:
        unchanged, self._last = counter == self._last, counter
        return self._silence.exceeded(unchanged, dt)
