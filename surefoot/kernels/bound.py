"""A function compiled for fixed arrays, and kept as a shared library.

Numba takes a second and 100 MB to load, and checks every argument of every call. A bound kernel
needs it only the first time: afterwards it is a C function of its arrays' addresses.
"""

import copy
import ctypes
import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from surefoot.kernels.jit import source_of

Result = TypeVar("Result")
Shapes = tuple[tuple[str, tuple[int, ...]], ...]  # each array's dtype and shape

ENTRY = "kernel"  # the library's one symbol
_C_TYPES: dict[type | None, Any] = {
    float: ctypes.c_double,
    int: ctypes.c_int64,
    bool: ctypes.c_bool,
    None: None,
}


def bind(function: Callable[..., Result], *arrays: NDArray[Any]) -> Callable[..., Result]:
    """`functools.partial(function, *arrays)`, compiled now. Write into the arrays between calls.

    The other parameters and the result are annotated as float, int or bool, or the result as None.
    The function and those that it calls allocate no array and raise nothing: 1 / 0 is infinite.
    They do not recurse, and hold no nested function or comprehension.
    """
    if not all(array.flags.c_contiguous for array in arrays):
        raise ValueError(f"{function.__name__} can be bound only to contiguous arrays")
    shapes = tuple((array.dtype.name, array.shape) for array in arrays)
    addresses = (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))
    bound = _Bound(_entry(source_of(function), shapes), ctypes.cast(addresses, ctypes.c_void_p))
    bound.source = function, *arrays
    return bound


class _Bound(functools.partial[Any]):
    source: tuple[Any, ...]  # keeps the arrays alive

    def __deepcopy__(self, memo: dict[int, Any]) -> Callable[..., Any]:
        return bind(*copy.deepcopy(self.source, memo))


@functools.cache
def _entry(function: FunctionType, shapes: Shapes) -> Any:
    signature = inspect.signature(function)
    scalars = [each.annotation for each in signature.parameters.values()][len(shapes) :]
    result = signature.return_annotation
    # PYFUNCTYPE keeps the GIL. Dropping it for a microsecond costs far more beside a busy thread.
    prototype = ctypes.PYFUNCTYPE(
        _C_TYPES[result], ctypes.c_void_p, *(_C_TYPES[s] for s in scalars)
    )
    digest = hashlib.sha256(repr((_toolchain(), shapes, scalars, result)).encode())
    digest.update(_fingerprint(function))
    name = f"{function.__name__.strip('_')}-{digest.hexdigest()[:16]}.so"
    library = user_cache_path("surefoot") / "kernels" / name
    if _is_whole(library):
        return prototype((ENTRY, ctypes.PyDLL(str(library))))
    from surefoot.kernels.build import build  # late: it loads numba

    compiled = build(function, shapes, scalars, result, library, ENTRY)
    entry: Any = prototype(compiled.address)
    entry.owner = compiled
    return entry


@functools.cache
def _fingerprint(function: FunctionType) -> bytes:
    """Of all that compiling it would read, so that no change of a constant goes unnoticed."""
    code = function.__code__
    named = [function.__globals__.get(name) for name in code.co_names]
    parts = code.co_code, code.co_names, code.co_consts, function.__defaults__, *named
    return hashlib.sha256(b",".join(map(_contents, parts))).digest()


def _contents(value: Any) -> bytes:
    if isinstance(value := source_of(value), FunctionType):
        return _fingerprint(value)
    if isinstance(value, np.ndarray):
        return f"{value.dtype.str}{value.shape}".encode() + value.tobytes()
    return (value.__name__ if isinstance(value, ModuleType) else repr(value)).encode()


@functools.cache
def _toolchain() -> tuple[str, bytes]:
    """The processor's instruction sets, since a cache may be copied, and how we build."""
    with Path("/proc/cpuinfo").open() as lines:
        features = next(line for line in lines if line.startswith(("flags", "Features")))
    return features, hashlib.sha256(Path(__file__).with_name("build.py").read_bytes()).digest()


def _is_whole(library: Path) -> bool:
    """A power cut can leave a cut library, and loading one kills the process."""
    try:
        data = library.read_bytes()
    except OSError:
        return False
    return hashlib.sha256(data[:-32]).digest() == data[-32:]
