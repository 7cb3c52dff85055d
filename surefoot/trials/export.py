"""A log as a folder of flat tables, one per topic."""

import io
import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from arro3.core import Array, DataType, RecordBatch, RecordBatchReader
from arro3.io import write_csv, write_parquet

from surefoot.go2.joints import LEGS, SHORT_NAMES
from surefoot.trials.disk import creating
from surefoot.trials.events import events_of
from surefoot.trials.reader import read_pieces
from surefoot.trials.signals import signals_of
from surefoot.trials.summary import summarise_signals
from surefoot.trials.tables import Table
from surefoot.trials.trial import Losses, Trial

_TWIST = ["vx", "vy", "vz", "wx", "wy", "wz"]
# What the elements of a vector are called. Other vectors' are numbered.
_ELEMENTS: dict[str, Sequence[str]] = {
    **dict.fromkeys(["motor_state", "motor_cmd", "targets", "kp", "kd"], SHORT_NAMES),
    **dict.fromkeys(["contacts", "foot_force", "foot_force_est"], LEGS),
    **dict.fromkeys(["wanted", "applied", "command"], ("vx", "vy", "wz")),
    **dict.fromkeys(["measured", "residual", "gp_mean", "gp_deviation"], _TWIST),
    **dict.fromkeys(["position", "velocity", "angular_velocity"], "xyz"),
    **dict.fromkeys(["gyroscope", "accelerometer"], "xyz"),
    "quaternion": "wxyz",
    "rpy": ("roll", "pitch", "yaw"),
    "terrain": ("height", "incline_ahead", "incline_left", "roughness"),
}
_WRITERS: dict[str, Callable[[Any, Any], None]] = {
    "csv": write_csv,
    # A row group is held in memory until it is full.
    "parquet": partial(
        write_parquet, compression="zstd(1)", dictionary_enabled=False, max_row_group_size=1 << 14
    ),
}


class _File(io.FileIO):
    """A file that raises a failure to write when it is closed. The Parquet writer would panic."""

    _failure: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return len(data) if self._failure else super().write(data)
        except OSError as error:
            self._failure = error
            return len(data)

    def __exit__(self, *_: object) -> None:
        self.close()
        if self._failure:
            raise self._failure


def export_log(log: Path, folder: Path, file_format: str) -> Losses:
    """Creates `folder`, with tables in `file_format` ("csv" or "parquet")."""
    topics: set[str] = set()
    with creating(folder) as draft:
        draft.mkdir()

        def write(name: str, table: Any) -> None:
            with _File(draft / f"{name}.{file_format}", "w") as file:
                _WRITERS[file_format](table, file)

        def exported(pieces: Iterator[Trial]) -> Iterator[Trial]:
            for piece in pieces:
                topics.update(topic for topic, table in piece.tables.items() if len(table))
                yield piece
            if piece.policy_file:
                (draft / "policy.onnx").write_bytes(piece.policy_file)
            if piece.errors:
                (draft / "errors.txt").write_text("\n\n".join(piece.errors) + "\n")

        signals = signals_of(exported(read_pieces(log)))
        for topic in topics:
            write(topic.lstrip("/"), _stream(log, topic))
        if events := list(events_of(signals.guard)):
            columns: dict[str, Any] = {
                "time": Array([event.time for event in events], DataType.float64()),
                "level": Array([event.level.name.lower() for event in events], DataType.string()),
                "text": Array([event.text for event in events], DataType.string()),
            }
            write("events", RecordBatch.from_pydict(columns))
        header = signals.header.model_dump(mode="json")
        for name, content in {"header": header, "summary": summarise_signals(signals)}.items():
            (draft / f"{name}.json").write_text(json.dumps(content, indent=2) + "\n")
    return signals.losses


def _stream(log: Path, topic: str) -> RecordBatchReader:
    """One topic's table, a piece at a time, so that a log of any length fits in memory."""
    tables = (piece.tables[topic] for piece in read_pieces(log, [topic]))
    batches = (_flat(table) for table in tables if len(table))
    first = next(batches)
    return RecordBatchReader.from_batches(first.schema, itertools.chain([first], batches))


def _flat(table: Table) -> RecordBatch:
    columns = {"time": table["time"]} | dict(_columns(table, ()))
    arrays = {name: Array.from_numpy(np.ascontiguousarray(each)) for name, each in columns.items()}
    return RecordBatch.from_pydict({**arrays})


def _columns(values: Table, path: tuple[str, ...]) -> Iterator[tuple[str, Table]]:
    """One column per number, such as `motor_state.FR_hip.q`. The spare motor slots are left out."""
    if values.ndim > 1:
        names = _ELEMENTS.get(path[-1]) or [str(n) for n in range(values.shape[1])]
        for index, name in enumerate(names):
            yield from _columns(values[:, index], (*path, name))
    elif values.dtype.names:
        for name in values.dtype.names:
            yield from _columns(values[name], (*path, name))
    else:
        yield ".".join(path), values
