"""A log as a folder of flat tables, one per topic."""

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from surefoot.go2.joints import JOINT_NAMES, LEGS
from surefoot.trials.disk import creating
from surefoot.trials.events import events_of
from surefoot.trials.reader import read_pieces
from surefoot.trials.signals import signals_of
from surefoot.trials.summary import summarise_signals
from surefoot.trials.tables import Table
from surefoot.trials.trial import Losses, Trial

_JOINTS = [name.removesuffix("_joint") for name in JOINT_NAMES]
_TWIST = ["vx", "vy", "vz", "wx", "wy", "wz"]
# What the elements of a vector are called. Other vectors' are numbered.
_ELEMENTS: dict[str, Sequence[str]] = {
    **dict.fromkeys(["motor_state", "motor_cmd", "targets", "kp", "kd"], _JOINTS),
    **dict.fromkeys(["contacts", "foot_force", "foot_force_est"], LEGS),
    **dict.fromkeys(["wanted", "applied", "command"], ("vx", "vy", "wz")),
    **dict.fromkeys(["measured", "residual", "gp_mean", "gp_deviation"], _TWIST),
    **dict.fromkeys(["position", "velocity", "angular_velocity"], "xyz"),
    **dict.fromkeys(["gyroscope", "accelerometer"], "xyz"),
    "quaternion": "wxyz",
    "rpy": ("roll", "pitch", "yaw"),
    "terrain": ("height", "incline_ahead", "incline_left", "roughness"),
}
_WRITERS: dict[str, Callable[[Any, Any], Any]] = {
    "csv": csv.CSVWriter,
    "parquet": lambda file, schema: parquet.ParquetWriter(
        file, schema, compression="zstd", use_dictionary=False
    ),
}


def export_log(log: Path, folder: Path, file_format: str) -> Losses:
    """Creates `folder`, with tables in `file_format` ("csv" or "parquet")."""
    with creating(folder) as draft, contextlib.ExitStack() as files:
        draft.mkdir()
        writers: dict[str, Any] = {}

        def append(name: str, table: Any) -> None:
            if name not in writers:
                file = files.enter_context((draft / f"{name}.{file_format}").open("wb"))
                writers[name] = files.enter_context(_WRITERS[file_format](file, table.schema))
            writers[name].write_table(table)

        def exported(pieces: Iterator[Trial]) -> Iterator[Trial]:
            for piece in pieces:
                for topic, table in piece.tables.items():
                    if len(table):
                        append(topic.lstrip("/"), _flat(table))
                yield piece
            (draft / "policy.onnx").write_bytes(piece.policy_file)
            if piece.errors:
                (draft / "errors.txt").write_text("\n\n".join(piece.errors) + "\n")

        signals = signals_of(exported(read_pieces(log)))
        events = [
            {"time": event.time, "level": event.level.name.lower(), "text": event.text}
            for event in events_of(signals.guard)
        ]
        if events:
            append("events", pa.Table.from_pylist(events))
        header = signals.header.model_dump(mode="json")
        for name, content in {"header": header, "summary": summarise_signals(signals)}.items():
            (draft / f"{name}.json").write_text(json.dumps(content, indent=2) + "\n")
    return signals.losses


def _flat(table: Table) -> Any:
    return pa.table({"time": table["time"]} | dict(_columns(table, ())))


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
        yield ".".join(path), np.ascontiguousarray(values)
