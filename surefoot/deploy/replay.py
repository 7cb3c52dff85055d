"""Feeds a log's inputs through today's guard, estimator, supervisor and policy.

Each recorded tick names the samples that it consumed, so the order in which real-time processes
happened to run is reproduced exactly. The robot's states are the recorded ones: with another
policy or config, replay shows what would have been commanded, not how the robot would have moved.
"""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from surefoot.deploy.catch.lineup import Lineup
from surefoot.deploy.loops.builder import Assemble
from surefoot.deploy.loops.guard import GuardLoop
from surefoot.deploy.mission import Mission
from surefoot.estimation.estimate import Estimate
from surefoot.go2.command import decode_command
from surefoot.trials import channels
from surefoot.trials.reader import read_pieces
from surefoot.trials.trial import Trial

TOLERANCE = 1e-5  # in each signal's own unit
_HISTORY = 2000  # values kept for ticks that consumed an old one
_LOOK_AHEAD = 5.0  # s of the log in which a tick's motor command is sought
_CONSUMED = {
    written: [topic for topic in channels.TOPICS if f"{topic.name}_seq" in record._fields]
    for written, record in channels.RECORD_TYPES.items()
}
Message = tuple[int, float, Any]  # sequence, time, and the record or the robot's bytes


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
        is_array = isinstance(recorded, np.ndarray)
        if recorded.tobytes() == replayed.tobytes() if is_array else recorded == replayed:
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


class _Messages:
    """The messages of every topic, from one pass over the log that is made as they are needed."""

    def __init__(self, log: Path) -> None:
        self._topics = [topic for topic in channels.TOPICS if topic is not channels.TRUTH]
        self._pieces = read_pieces(log, self._topics)
        self._waiting: dict[str, deque[Iterator[Message]]] = defaultdict(deque)
        self._read_until = -math.inf  # s
        self.whole = True

    def next(self, topic: str, until: float = math.inf) -> Message | None:
        """None if the topic has no more before `until`."""
        waiting = self._waiting[topic]
        while waiting or (self._read_until < until and self._read_piece()):
            if waiting and (message := next(waiting[0], None)):
                return message
            if waiting:
                waiting.popleft()
        return None

    def _read_piece(self) -> bool:
        if (piece := next(self._pieces, None)) is None:
            return False
        self.whole, self._read_until = not piece.losses.signals, piece.guard["time"].max(initial=0)
        for topic in self._topics:
            if len(piece.tables[topic]):  # alone, so that a slow topic holds no other in memory
                alone = Trial(piece.header, {topic: piece.tables[topic]})
                self._waiting[topic].append(_messages_in(alone, topic))
        return True


def _messages_in(piece: Trial, topic: channels.Topic[Any]) -> Iterator[Message]:
    table, record = piece.tables[topic], topic.carries
    if topic.wire:
        values = piece.messages(topic)
    else:
        values = map(record._make, table[list(record._fields)].tolist())
    yield from zip(table["sequence"].tolist(), table["time"].tolist(), values, strict=True)


class _Track:
    """A channel that advances through its recorded messages, as far as a consumer asks."""

    def __init__(self, messages: _Messages, topic: str, produce: Callable[[Any], Any]) -> None:
        self._messages, self._topic, self._produce = messages, topic, produce
        self._values: dict[int, Any] = {}
        self._made = self.selected = -1

    def advance(self) -> bool:
        """Produce the next value, if there is one."""
        if (found := self._messages.next(self._topic)) is None:
            return False
        sequence, _, message = found
        if sequence != self._made + 1:
            raise _MissingInputError
        self._values[sequence] = self._produce(message)
        self._values.pop(sequence - _HISTORY, None)
        self._made = sequence
        return True

    def latest(self) -> tuple[int, Any]:
        return self.selected, self._values.get(self.selected)

    def at(self, sequence: int) -> Any:
        while self._made < sequence:
            if not self.advance():
                raise _MissingInputError
        return self._values.get(sequence)


class Replay:
    """The loops, driven by a log. What no loop writes is read back as it was recorded."""

    def __init__(self, log: Path, mission: Mission, lineup: Lineup, assemble: Assemble) -> None:
        producers: dict[str, Callable[[Any], Any]] = {
            **{topic: topic.carries if topic.wire else lambda r: r for topic in channels.TOPICS},
            channels.GUARD: self._guard_tick,
            channels.POLICY: self._policy_tick,
            channels.SUPERVISOR: self._supervisor_tick,
        }
        self._comparison, self._messages = Comparison(), _Messages(log)
        self._tracks = {t: _Track(self._messages, t, make) for t, make in producers.items()}
        self._inputs = {
            written: ([self._tracks[t] for t in read], attrgetter(*(f"{t.name}_seq" for t in read)))
            for written, read in _CONSUMED.items()
            if read
        }
        self._command: Message | None = None
        amend = self._logged if mission.config.true_velocity else None
        self._guard = GuardLoop(mission, self._tracks, amend)
        self._loops = assemble(mission, self._tracks, lineup, self._logged_terrain)

    def run(self) -> Comparison:
        try:
            for topic in (channels.GUARD, channels.POLICY, channels.SUPERVISOR):
                while self._tracks[topic].advance():
                    pass
        except _MissingInputError:
            self._comparison.complete = False
        self._comparison.complete &= self._messages.whole
        return self._comparison

    def _select_inputs(self, written: str, tick: Any) -> None:
        """Set the bus to what `tick` consumed."""
        tracks, sequences_of = self._inputs[written]
        consumed = list(zip(tracks, sequences_of(tick), strict=True))
        # Producing one input selects inputs of its own, so all are produced before any is chosen.
        for track, sequence in consumed:
            if sequence != track.selected:
                track.at(sequence)
        for track, sequence in consumed:
            track.selected = sequence

    def _guard_tick(self, then: Any) -> Any:
        self._select_inputs(channels.GUARD, then)
        self._guarded = then
        command = self._guard.command(then.time, then.alarms)
        now, compare = self._guard.report(), self._comparison.add
        compare(then.time, "estimate", then.velocity, now.velocity)
        if then.pose_covariance.item(0):  # logs of format 1 have no odometry
            compare(then.time, "odometry", then.pose, now.pose)
        compare(then.time, "mode", then.mode, now.mode)
        compare(then.time, "stop reason", then.stop_reason, now.stop_reason)
        while found := self._command or self._messages.next(
            channels.LOWCMD, then.time + _LOOK_AHEAD
        ):
            _, sent_at, sent = self._command = found
            if sent_at >= then.time + 1e-7:
                break
            # A command between two ticks is the stop latch's, which overruled the first of them.
            if sent_at > then.time - 1e-7 and command is not None:
                pair = (0, 0) if sent == command else map(decode_command, (sent, command))
                compare(then.time, "motor command", *pair)
            self._command = None
        self._comparison.seconds = then.time
        return now

    def _policy_tick(self, then: Any) -> Any:
        self._select_inputs(channels.POLICY, then)
        now = self._loops[channels.POLICY].step(then.time)
        assert now is not None
        self._comparison.add(then.time, "applied command", then.applied, now.applied)
        if then.driver or now.driver:
            self._comparison.add(then.time, "driver", then.driver, now.driver)
        self._comparison.add(then.time, "targets", then.targets, now.targets)
        return now

    def _supervisor_tick(self, then: Any) -> Any:
        self._select_inputs(channels.SUPERVISOR, then)
        self._supervised = then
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
