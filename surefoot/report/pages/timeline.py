"""The samples behind a page's time charts, which share one time axis and one cursor."""

import base64
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.go2 import body

Span = tuple[float, float]  # s
Samples = tuple[Array, Array]  # times and values

_TIME_STEP = 2.0**-20  # s. Rounding to a microsecond leaves zeros that take no room.


class Series(NamedTuple):
    """One signal."""

    thinned: Samples | None  # some of its samples, over the whole recording
    full: Samples | None  # all of them, within `PlottedLog.detail`
    silence: float  # s between thinned samples beyond which the log has a gap


class PlottedLog(NamedTuple):
    """One log. Times are on its own clock."""

    name: str  # empty if it is alone
    command: str  # that makes its page, to which `--at` can be added
    origin: float  # s: its time at zero on the page's axis
    end: float
    walks: Sequence[Span]
    stops: Sequence[float]
    catches: Sequence[Span]
    detail: Sequence[Span]
    series: Mapping[str, Series]
    colour: str


class Timeline(NamedTuple):
    """The recordings of a page, and where on its axis the page opens."""

    recordings: Sequence[PlottedLog]
    axis: str
    view: Span
    cursor: float

    def portable(self) -> dict[str, Any]:
        """As `samples.js` reads it."""
        store = _Store()
        recordings = [
            each._asdict()
            | {"series": {name: store.series(series) for name, series in each.series.items()}}
            for each in self.recordings
        ]
        shape = {
            "hips": body.HIP_POSITIONS.tolist(),
            "lengths": [body.HIP_LENGTH, body.THIGH_LENGTH, body.CALF_LENGTH],
            "foot": body.FOOT_RADIUS,
        }
        return self._asdict() | {"recordings": recordings, "body": shape, "packed": store.packed()}


class _Store:
    """Arrays as one deflated stream. Each is split into planes of bytes, which pack better."""

    def __init__(self) -> None:
        self._deflate = zlib.compressobj(1, strategy=zlib.Z_RLE)
        self._chunks: list[bytes] = []
        self._size = 0
        self._places: dict[int, list[int]] = {}  # by identity: series share clocks and values

    def series(self, series: Series) -> dict[str, Any]:
        parts = {"thinned": series.thinned, "full": series.full}
        return {
            name: [self._place(part[0], _as_times), self._place(part[1], np.float32)]
            for name, part in parts.items()
            if part
        } | {"silence": series.silence}

    def packed(self) -> str:
        return base64.b64encode(b"".join([*self._chunks, self._deflate.flush()])).decode()

    def _place(self, array: Array, stored: Callable[[Array], Any]) -> list[int]:
        if id(array) not in self._places:
            self._places[id(array)] = self._add(np.ascontiguousarray(stored(array)))
        return self._places[id(array)]

    def _add(self, array: np.ndarray) -> list[int]:
        """Returns its offset, its length and the bytes of each number."""
        planes = array.view(np.uint8).reshape(-1, array.itemsize).T
        self._chunks.append(self._deflate.compress(planes.tobytes()))
        self._size += array.nbytes
        return [self._size - array.nbytes, len(array), array.itemsize]


def _as_times(time: Array) -> Array:
    return np.round(time / _TIME_STEP) * _TIME_STEP
