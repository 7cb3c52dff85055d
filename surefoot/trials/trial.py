"""A run as numpy arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from surefoot.arrays import Array
from surefoot.trials import channels
from surefoot.trials.header import Header
from surefoot.trials.tables import Table, TableFormat, schemas


@dataclass
class Losses:
    """What a log lacks."""

    cut: bool = False  # it was never closed, or its end is gone
    damaged_chunks: int = 0  # failed their checksum and were skipped
    dropped: int = 0  # messages missing between the first and the last, or counted by the recorder
    policy: bool = False  # its copy of the policy is damaged
    models: tuple[str, ...] = ()  # damaged copies of the catcher, its risk model or other policies

    @property
    def signals(self) -> bool:
        """Whether something may have happened that the log does not show."""
        return bool(self.cut or self.damaged_chunks or self.dropped)

    def warnings(self) -> list[str]:
        sentences = {
            "The log was never closed: the run was killed, lost power or filled its disk, or the "
            "file was cut. Whatever followed is unknown.": self.cut,
            f"Damaged stretches of the log, skipped: {self.damaged_chunks}.": self.damaged_chunks,
            f"Messages missing from the log: {self.dropped}.": self.dropped,
            "The log's copy of the policy is damaged.": self.policy,
            f"Damaged copies of the run's other models: {', '.join(self.models)}.": self.models,
        }
        return [sentence for sentence, applies in sentences.items() if applies]


@dataclass(frozen=True)
class Trial:
    """One run: a table for each topic, empty where nothing was recorded.

    Every table has `time` (s on the run's clock) and `sequence`. The other fields are those of
    `surefoot.trials.records`, or Unitree's for `lowstate` and `lowcmd`.
    """

    header: Header
    tables: dict[str, Table] = field(repr=False)
    policy_file: bytes = field(default=b"", repr=False)  # the self-describing ONNX
    losses: Losses = field(default_factory=Losses)
    errors: tuple[str, ...] = ()  # as the user was told them, with any traceback
    attachments: dict[str, bytes] = field(default_factory=dict, repr=False)  # the other models

    @property
    def guard(self) -> Table:
        return self.tables[channels.GUARD]

    @property
    def policy(self) -> Table:
        return self.tables[channels.POLICY]

    @property
    def supervisor(self) -> Table:
        return self.tables[channels.SUPERVISOR]

    @property
    def operator(self) -> Table:
        return self.tables[channels.OPERATOR]

    @property
    def truth(self) -> Table:
        return self.tables[channels.TRUTH]

    @property
    def lowstate(self) -> Table:
        return self.tables[channels.LOWSTATE]

    @property
    def lowcmd(self) -> Table:
        return self.tables[channels.LOWCMD]

    @property
    def true_velocity(self) -> Array:
        """(n, 3): vx, vy and wz, at each of the truth's samples."""
        truth = self.truth
        return np.column_stack([truth["velocity"][:, :2], truth["angular_velocity"][:, 2]])

    def messages(self, topic: str) -> Iterator[bytes]:
        """The bytes of each row of a topic's table, as this release would write them."""
        schema = schemas(self.header)[topic]
        return TableFormat(schema, schema).encode(self.tables[topic])


class MemorySink:
    """Keeps a run in memory, for simulations that need its score and no file."""

    def __init__(self, header: Header) -> None:
        self._header = header
        self._schemas = schemas(header)
        self._topics: dict[str, tuple[bytearray, list[int], list[float]]] = {
            topic: (bytearray(), [], []) for topic in self._schemas
        }

    def write(self, topic: str, sequence: int, time: float, data: bytes) -> None:
        messages, sequences, times = self._topics[topic]
        messages += data
        sequences.append(sequence)
        times.append(time)

    def trial(self) -> Trial:
        tables = {}
        for topic, (messages, sequences, times) in self._topics.items():
            form = TableFormat(self._schemas[topic], self._schemas[topic])
            tables[topic] = form.decode(messages, sequences, times)
        return Trial(self._header, tables)
