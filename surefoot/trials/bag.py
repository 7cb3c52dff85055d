"""Another program's ROS 2 bag of a Go2's LowState and LowCmd, read as a trial."""

import struct
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from mcap.exceptions import EndOfFile
from mcap.reader import NonSeekingReader

from surefoot.errors import InputError
from surefoot.go2.layout import LOW_CMD, LOW_STATE, Layout
from surefoot.trials.channels import GUARD, LOWCMD, LOWSTATE
from surefoot.trials.header import BAG, Header
from surefoot.trials.onlooker import Onlooker
from surefoot.trials.tables import TableFormat, schemas
from surefoot.trials.trial import Losses, Trial

_TYPES: dict[str, tuple[str, Layout]] = {
    "unitree_go/msg/LowState": (LOWSTATE, LOW_STATE),
    "unitree_go/msg/LowCmd": (LOWCMD, LOW_CMD),
}
_SLOW_COPY = "/lf/"  # the robot repeats its state there at a low rate
_PIECE = 13_000  # messages, about 13 s
# Between two messages, in ns. Any more, or a step back, and the computer's clock was set.
_LONGEST_PAUSE, _LONGEST_OVERTAKING = 3600 * 10**9, 10**9
_MOST_NAMED = 8  # topics in an error


class _Message(NamedTuple):
    topic: str
    kind: str
    stamp: int  # ns of Unix time, at which it reached the recorder
    data: bytes


def is_bag_folder(path: Path) -> bool:
    """One that `ros2 bag record` made and closed."""
    index = path / "metadata.yaml"
    return index.is_file() and b"rosbag2_bagfile_information" in index.read_bytes()


def read_bag(path: Path, topics: Collection[str] | None) -> Iterator[Trial]:
    """As `read_pieces`. `path` is a bag's folder, or one `.mcap` or `.db3` file."""
    bag = _Bag(path, topics)
    in_mcap = path.is_file() and path.suffix.lower() != ".db3"
    for message in bag.mcap_messages() if in_mcap else bag.stored_messages():
        if bag.take(message) >= _PIECE:
            yield bag.piece()
    yield bag.last_piece()


class _Bag:
    """One pass over one bag."""

    def __init__(self, path: Path, topics: Collection[str] | None) -> None:
        self._path, self._onlooker = path, Onlooker()
        self._header = Header(
            source=BAG, policy_name="unknown", observation_size=1, action_size=1, versions={}
        )
        self._formats = {
            topic: TableFormat(schema, schema) for topic, schema in schemas(self._header).items()
        }
        self._wanted = self._formats if topics is None else topics
        self._losses = Losses()
        self._kinds: dict[str, str] = {}  # of every topic that it holds
        self._names: dict[str, str] = {}  # the bag's, of ours
        self._held: dict[str, list[tuple[float, bytes]]] = {LOWSTATE: [], LOWCMD: []}
        self._counts = dict.fromkeys(self._held, 0)
        self._zero = self._latest = -1  # stamps

    def mcap_messages(self) -> Iterator[_Message]:
        """Front to back, so that a bag opens whose recorder lost power."""
        with self._path.open("rb") as file:
            reader = NonSeekingReader(file, validate_crcs=True)
            try:
                for schema, channel, message in reader.iter_messages(log_time_order=False):
                    kind = schema.name if schema else "no type"
                    yield _Message(channel.topic, kind, message.log_time, message.data)
            except (EndOfFile, struct.error):
                self._losses.cut = True
            except Exception:  # each compression fails in its own way
                self._losses.cut, self._losses.damaged_chunks = True, 1

    def stored_messages(self) -> Iterator[_Message]:
        from rosbags.rosbag2 import Reader  # the robot's bundle does without

        try:
            with Reader(self._path) as reader:
                self._kinds = {each.topic: each.msgtype for each in reader.connections}
                ours = [each for each in reader.connections if each.msgtype in _TYPES]
                for each, stamp, data in reader.messages(ours) if ours else ():
                    yield _Message(each.topic, each.msgtype, stamp, data)
        except Exception as error:  # the library passes on those of SQLite and the compressions
            raise InputError(f"cannot read the ROS 2 bag {self._path}: {error}") from None

    def take(self, message: _Message) -> int:
        """Returns how many messages are held."""
        name, kind, stamp, data = message
        self._kinds[name] = kind
        if kind not in _TYPES or _SLOW_COPY in name:
            return 0
        topic, layout = _TYPES[kind]
        if self._names.setdefault(topic, name) != name:
            raise InputError(
                f"{self._path} has {kind} on both {self._names[topic]} and {name}. Keep one "
                "robot's topics, with `ros2 bag convert`."
            )
        if not layout.matches(data):
            raise InputError(
                f"{self._path}: a message on {name} has {len(data)} bytes, and is not a Go2's "
                f"{layout.name}, which has {layout.size}. For a compressed bag, give its folder."
            )
        if self._zero < 0:
            self._zero = self._latest = stamp
            self._header = self._header.model_copy(update={"started": stamp / 1e9})
        if not -_LONGEST_OVERTAKING < stamp - self._latest < _LONGEST_PAUSE:
            self._zero += stamp - self._latest
            self._latest = stamp
        self._latest = max(self._latest, stamp)
        self._held[topic].append(((self._latest - self._zero) / 1e9, data))
        return len(self._held[LOWSTATE]) + len(self._held[LOWCMD])

    def piece(self) -> Trial:
        tables = {topic: np.zeros(0, form.dtype) for topic, form in self._formats.items()}
        states = [data for _, data in self._held[LOWSTATE]]
        for topic, held in self._held.items():
            form, first = self._formats[topic], self._counts[topic]
            self._counts[topic] += len(held)
            tables[topic] = form.decode(
                b"".join(data for _, data in held),
                np.arange(first, self._counts[topic]),
                [time for time, _ in held],
            )
            held.clear()
        if GUARD in self._wanted:
            tables[GUARD] = guard = np.zeros(len(states), self._formats[GUARD].dtype)
            self._onlooker.fill(guard, states, tables[LOWSTATE], tables[LOWCMD])
        tables |= {topic: tables[topic][:0] for topic in self._held if topic not in self._wanted}
        return Trial(self._header, tables, losses=self._losses)

    def last_piece(self) -> Trial:
        if LOWSTATE in self._names:
            return self.piece()
        topics = [f"{name} ({kind})" for name, kind in sorted(self._kinds.items())]
        listed = ", ".join(topics[:_MOST_NAMED]) + ", ..." * (len(topics) > _MOST_NAMED)
        raise InputError(
            f"{self._path} has no readable Surefoot header, and no message of a Go2 on /lowstate. "
            + (f"Its topics: {listed}. " if topics else "")
            + "Give the log of a `surefoot run`, or the bag of `ros2 bag record /lowstate /lowcmd`."
        )
