"""The time that messages spend between the computer and the motors."""

from collections import deque
from typing import Generic, TypeVar

import numpy as np

from surefoot.go2.state import PERIOD

Message = TypeVar("Message")
_DWELL = 25  # steps for which one draw of the jitter holds


class DelayLine(Generic[Message]):
    """One direction of a link. Messages keep their order, and the newest that is due wins."""

    def __init__(self, delay: float, jitter: float, random: np.random.Generator) -> None:
        """A message takes `delay` seconds, give or take up to `jitter`."""
        self._mean, self._jitter = round(delay / PERIOD), round(jitter / PERIOD)
        self._delay, self._redraw_at, self._random = self._mean, _DWELL, random
        self._in_flight: deque[tuple[int, Message]] = deque()

    def put(self, step: int, message: Message) -> None:
        if self._jitter and step >= self._redraw_at:
            reach = min(self._jitter, self._mean)
            self._delay = self._mean + int(self._random.integers(-reach, reach, endpoint=True))
            self._redraw_at = step + _DWELL
        self._in_flight.append((step + self._delay, message))

    def take(self, step: int) -> Message | None:
        message = None
        while self._in_flight and self._in_flight[0][0] <= step:
            message = self._in_flight.popleft()[1]
        return message
