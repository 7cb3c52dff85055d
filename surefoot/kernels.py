"""Numba's `njit`, with a cache that cannot keep a program from starting."""

import functools
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_PICKLE_END = b"\x94."  # how each of numba's files ends: memoize the last tuple, and stop


def njit(**options: Any) -> Callable[[Function], Function]:
    """Where no folder is writable, kernels are compiled anew in every process."""

    def compiled(function: Function) -> Function:
        kernel: Any
        try:
            kernel = numba.njit(**options)(function)
        except RuntimeError:  # "cannot cache function"
            uncached: dict[str, Any] = options | {"cache": False}
            kernel = numba.njit(**uncached)(function)
        if folder := getattr(kernel, "stats", None) and kernel.stats.cache_path:
            _remove_cut_files(folder)
        result: Function = kernel
        return result

    return compiled


@functools.cache
def _remove_cut_files(folder: str) -> None:
    """Numba never syncs, so a power cut leaves such files, and it would fail on them for ever."""
    for path in Path(folder).glob("*.nb[ci]"):
        with suppress(OSError), path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - len(_PICKLE_END), 0))
            if file.read() != _PICKLE_END:
                path.unlink()
