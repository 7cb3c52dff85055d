"""Carrying messages from the rings to the log, on a thread that nothing waits for."""

import threading
from collections.abc import Sequence
from typing import NamedTuple, Self

from surefoot.deploy.ipc.exchange import Exchange
from surefoot.errors import SurefootError
from surefoot.trials.recorder import Recorder
from surefoot.trials.records import GuardTick

INTERVAL = 0.5  # s between flushes, and so about the most that a crash can lose


class RunEnd(NamedTuple):
    """What is known of a run's end even if its log could not be written."""

    last_tick: GuardTick | None
    dropped: int  # messages that are not in the log
    errors: Sequence[SurefootError] = ()  # that arose after the start


class Recording:
    """The thread that empties the rings into a recorder, which it closes at the end."""

    def __init__(self, exchange: Exchange, recorder: Recorder) -> None:
        self._rings = exchange.rings
        self._recorder = recorder
        self._expected = dict.fromkeys(self._rings, 0)
        self.errors: list[SurefootError] = []  # for the end of the log
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()
        self._drain()
        for error in self.errors:
            self._recorder.note_error(str(error))
        self._recorder.close()

    def _run(self) -> None:
        while not self._stopping.wait(INTERVAL):
            self._drain()
            self._recorder.flush()

    def _drain(self) -> None:
        for topic, ring in self._rings.items():
            for sequence, time, message in ring.drain():
                if missed := sequence - self._expected[topic]:
                    self._recorder.note_dropped(topic, missed)
                self._expected[topic] = sequence + 1
                self._recorder.write(topic, sequence, time, message)
