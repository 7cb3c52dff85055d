"""Feeds a log's inputs through today's guard, estimator, supervisor and policy.

Each recorded tick names the samples that it consumed, so the order in which real-time processes
happened to run is reproduced exactly. The robot's states are the recorded ones: with another
policy or config, replay shows what would have been commanded, not how the robot would have moved.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from surefoot.deploy.catch.lineup import Lineup
from surefoot.deploy.ipc import channels
from surefoot.deploy.loops.builder import controller_loops
from surefoot.deploy.loops.guard import GuardLoop
from surefoot.deploy.mission import Mission
from surefoot.estimation.estimate import Estimate
from surefoot.go2.command import decode_command
from surefoot.trials.header import Header
from surefoot.trials.reader import read_pieces

TOLERANCE = 1e-5  # in each signal's own unit
_HISTORY = 2000  # values kept for ticks that consumed an old one
_CONSUMED = {
    written: [(t, f"{t.name}_seq") for t in channels.TOPICS if f"{t.name}_seq" in record._fields]
    for written, record in channels.RECORD_TYPES.items()
}


class Divergence(NamedTuple):
    time: float
    signal: str
    recorded: list[float]
    replayed: list[float]


@dataclass
class Comparison:
    seconds: float = 0.0  # replayed
    largest: dict[str, float] = field(default_factory=dict)  # difference, by signal
    first: dict[str, Divergence] = field(default_factory=dict)  # by signal
    complete: bool = True  # otherwise the log lacks an input, and replay ended there

    def add(self, time: float, signal: str, recorded: Any, replayed: Any) -> None:
        if np.asarray(recorded).tobytes() == np.asarray(replayed).tobytes():  # the usual case
            self.largest.setdefault(signal, 0.0)
            return
        difference = np.abs(recorded - replayed).max()
        if np.isnan(difference):
            same = np.array_equal(recorded, replayed, equal_nan=True)
            difference = 0.0 if same else np.finfo(float).max
        self.largest[signal] = max(self.largest.get(signal, 0.0), float(difference))
        if difference > TOLERANCE and signal not in self.first:
            values = np.ravel(recorded).tolist(), np.ravel(replayed).tolist()
            self.first[signal] = Divergence(time, signal, *values)


class _MissingInputError(Exception):
    """The log was cut or lost messages."""


class _Track:
    """A channel that advances through its recorded messages, as far as a consumer asks."""

    def __init__(self, messages: Iterator[tuple[int, float, bytes]], produce: Callable[..., Any]):
        self._messages, self._produce = messages, produce
        self._values: dict[int, Any] = {}
        self._made = self._selected = -1

    def advance(self) -> bool:
        """Produce the next value, if there is one."""
        sequence, _, message = next(self._messages, (None, 0.0, b""))
        if sequence is None:
            return False
        if sequence != self._made + 1:
            raise _MissingInputError
        self._values[sequence] = self._produce(message)
        self._values.pop(sequence - _HISTORY, None)
        self._made = sequence
        return True

    def select(self, sequence: int) -> None:
        self.at(sequence)
        self._selected = sequence

    def latest(self) -> tuple[int, Any]:
        return self._selected, self._values.get(self._selected)

    def at(self, sequence: int) -> Any:
        while self._made < sequence:
            if not self.advance():
                raise _MissingInputError
        return self._values.get(sequence)


class Replay:
    """The loops, driven by a log. What no loop writes is read back as it was recorded."""

    def __init__(self, log: Path, header: Header, mission: Mission, lineup: Lineup) -> None:
        self._codecs = channels.codecs(
            header.observation_size, header.action_size, header.outside_size
        )
        producers: dict[str, Callable[[bytes], Any]] = {
            **{topic: topic.carries for topic in channels.TOPICS if topic.wire},
            **{topic: codec.decode for topic, codec in self._codecs.items()},
            channels.GUARD: self._guard_tick,
            channels.POLICY: self._policy_tick,
            channels.SUPERVISOR: self._supervisor_tick,
        }
        self._comparison = Comparison()
        self._tracks = {t: _Track(self._messages(log, t), make) for t, make in producers.items()}
        self._commands = self._messages(log, channels.LOWCMD)
        self._command = next(self._commands, None)
        amend = self._logged if mission.config.true_velocity else None
        self._guard = GuardLoop(mission, self._tracks, amend)
        self._loops = controller_loops(mission, self._tracks, lineup, self._logged_terrain)

    def run(self) -> Comparison:
        try:
            for topic in (channels.GUARD, channels.POLICY, channels.SUPERVISOR):
                while self._tracks[topic].advance():
                    pass
        except _MissingInputError:
            self._comparison.complete = False
        return self._comparison

    def _recorded(self, written: str, message: bytes) -> Any:
        """The tick in `message`, with the bus set to what that tick consumed."""
        tick = self._codecs[written].decode(message)
        consumed = [(topic, getattr(tick, name)) for topic, name in _CONSUMED[written]]
        # Producing one input selects inputs of its own, so all are produced before any is chosen.
        for topic, sequence in consumed:
            self._tracks[topic].at(sequence)
        for topic, sequence in consumed:
            self._tracks[topic].select(sequence)
        return tick

    def _guard_tick(self, message: bytes) -> Any:
        self._guarded = then = self._recorded(channels.GUARD, message)
        command = self._guard.command(then.time, then.alarms)
        now, compare = self._guard.report(), self._comparison.add
        compare(then.time, "estimate", then.velocity, now.velocity)
        if then.pose_covariance.any():  # logs of format 1 have no odometry
            compare(then.time, "odometry", then.pose, now.pose)
        compare(then.time, "mode", then.mode, now.mode)
        compare(then.time, "stop reason", then.stop_reason, now.stop_reason)
        while self._command is not None and self._command[1] < then.time + 1e-7:
            _, sent_at, sent = self._command
            # A command between two ticks is the stop latch's, which overruled the first of them.
            if sent_at > then.time - 1e-7 and command is not None:
                pair = (0, 0) if sent == command else map(decode_command, (sent, command))
                compare(then.time, "motor command", *pair)
            self._command = next(self._commands, None)
        self._comparison.seconds = then.time
        return now

    def _policy_tick(self, message: bytes) -> Any:
        then = self._recorded(channels.POLICY, message)
        now = self._loops[channels.POLICY].step(then.time)
        assert now is not None
        self._comparison.add(then.time, "applied command", then.applied, now.applied)
        if then.driver or now.driver:
            self._comparison.add(then.time, "driver", then.driver, now.driver)
        self._comparison.add(then.time, "targets", then.targets, now.targets)
        return now

    def _supervisor_tick(self, message: bytes) -> Any:
        self._supervised = then = self._recorded(channels.SUPERVISOR, message)
        loop = self._loops.get(channels.SUPERVISOR)
        now = loop.step(then.time) if loop else None
        if now:
            self._comparison.add(then.time, "supervisor command", then.command, now.command)
        return now

    def _logged_terrain(self) -> Any:
        return self._supervised.terrain

    def _logged(self, estimate: Estimate) -> Estimate:
        tick = self._guarded
        return estimate._replace(velocity=tick.velocity, health=tick.estimate_health)

    def _messages(self, log: Path, topic: str) -> Iterator[tuple[int, float, bytes]]:
        for piece in read_pieces(log, [topic]):
            table = piece.tables[topic]
            sequences, times = table["sequence"].tolist(), table["time"].tolist()
            yield from zip(sequences, times, piece.messages(topic), strict=True)
        self._comparison.complete &= not piece.losses.signals
