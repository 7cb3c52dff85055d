"""Numba's `njit`, loaded late, and with a cache that cannot keep a program from starting."""

import functools
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_PICKLE_END = b"\x94."  # how each of numba's files ends: memoize the last tuple, and stop


class _Deferred:
    """A function that goes to numba when Python or other compiled code first calls it."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        functools.update_wrapper(self, function)
        self.function, self._options = function, options

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)

    @property
    def _numba_type_(self) -> Any:
        return self.dispatcher._numba_type_

    @functools.cached_property
    def dispatcher(self) -> Any:
        import numba

        kernel: Any
        try:
            kernel = numba.njit(**self._options)(self.function)
        except RuntimeError:  # "cannot cache function"
            uncached: dict[str, Any] = self._options | {"cache": False}
            kernel = numba.njit(**uncached)(self.function)
        if folder := getattr(kernel, "stats", None) and kernel.stats.cache_path:
            _remove_cut_files(folder)
        return kernel


def njit(**options: Any) -> Callable[[Function], Function]:
    """Where no folder is writable, kernels are compiled anew in every process."""

    def deferred(function: Function) -> Function:
        return cast(Function, _Deferred(function, options))

    return deferred


def source_of(value: Any) -> Any:
    """The Python function behind an `njit`. Anything else is its own source."""
    return value.function if isinstance(value, _Deferred) else value


@functools.cache
def _remove_cut_files(folder: str) -> None:
    """Numba never syncs, so a power cut leaves such files, and it would fail on them for ever."""
    for path in Path(folder).glob("*.nb[ci]"):
        with suppress(OSError), path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - len(_PICKLE_END), 0))
            if file.read() != _PICKLE_END:
                path.unlink()
