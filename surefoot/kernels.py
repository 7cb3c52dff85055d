"""Python functions compiled by numba: `bind` for a control loop, and `njit` for the rest.

A kernel may call plain Python functions by name, which are compiled with it. Arithmetic follows
numpy, so 1 / 0 is infinite and raises nothing.

Numba's own cache notices a change only in the kernel's file. It would go on using a limit or a
helper that has since changed in another. So each kernel is cached in a folder named by the content
of all that it reaches, and an edit compiles again only the kernels that it can affect.
"""

import functools
import hashlib
import inspect
import linecache
import os
import sys
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from surefoot.cache import build_once, cache_folder

Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy"}
_BLAS = "scipy.linalg.cython_blas"
_SCALARS = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.bool_})
_callees: dict[bytes, Any] = {}  # numba's form of each, by its fingerprint


def bind(function: Callable[..., Result], *arrays: NDArray[Any]) -> Callable[..., Result]:
    """`functools.partial(function, *arrays)`, compiled now. Write into the arrays between calls.

    The other parameters are annotated as float, int or bool. No call can make it compile again.
    """
    import numba  # late: it takes half a second, and most readers of a log do without

    scalars = list(inspect.signature(function).parameters.values())[len(arrays) :]
    examples = *arrays, *(each.annotation() for each in scalars)
    return functools.partial(_compiled(function, tuple(map(numba.typeof, examples))), *arrays)


def preload() -> None:
    """Load numba now, which takes half a second, so that a later `bind` takes milliseconds.

    Numba would import scipy's BLAS just to see that it is there, for a third of that time. So it
    is hidden meanwhile. A kernel that uses it still finds it.
    """
    hidden = sys.modules.setdefault(_BLAS, cast(ModuleType, None)) is None
    try:
        bind(_nothing)
    finally:
        if hidden:
            del sys.modules[_BLAS]


def _nothing() -> None:
    pass


def njit(function: Function) -> Function:
    """A kernel that Python may call. It is compiled at the first call with each kind of arguments.

    So a control loop calls it once before the robot moves, or else uses `bind`.
    """
    by_kinds: dict[Hashable, Any] = {}

    @functools.wraps(function)
    def kernel(*arguments: Any) -> Any:
        kinds = _kinds(arguments)
        if (compiled := by_kinds.get(kinds)) is None:
            import numba

            compiled = by_kinds[kinds] = _compiled(function, tuple(map(numba.typeof, arguments)))
        return compiled(*arguments)

    return cast(Function, kernel)


def _kinds(values: tuple[Any, ...]) -> Hashable:
    """Equal only if numba's types are equal, and far quicker to find than `numba.typeof`."""
    kinds: list[Any] = [type(values)]
    for value in values:
        if isinstance(value, np.ndarray):
            kinds.append((value.dtype, value.ndim, value.flags.num))
        elif type(value) in _SCALARS:
            kinds.append(type(value))
        elif isinstance(value, tuple):
            kinds.append(_kinds(value))
        else:
            import numba

            kinds += map(numba.typeof, [value])
    return tuple(kinds)


@functools.cache
def _compiled(function: FunctionType, types: tuple[Any, ...]) -> Any:
    """Given the types, numba compiles or loads at once, and never again."""
    import numba

    function = inspect.unwrap(function)
    inputs = _fingerprint(function) + repr((types, _toolchain())).encode()
    folder = cache_folder("kernels", function.__name__.strip("_"), inputs)
    source = folder / "source.py"  # numba keeps its cache beside a function's file

    @functools.cache
    def load() -> Any:
        return numba.njit([types], cache=True, **_OPTIONS)(_linked(function, source))

    def build() -> None:
        source.write_text("".join(linecache.getlines(function.__code__.co_filename)), "utf-8")
        load()

    try:
        build_once(folder, build)
    except OSError:  # with no writable cache, each process compiles for itself
        return numba.njit([types], **_OPTIONS)(_linked(function))
    return load()


def _linked(function: FunctionType, source: Path | None = None) -> FunctionType:
    """A copy of `function` that calls numba's form of each helper, and claims to be in `source`."""
    import numba

    scope, code = dict(function.__globals__), function.__code__
    for name in _names(code):
        if callee := _helper(scope.get(name)):
            if (key := _fingerprint(callee)) not in _callees:
                _callees[key] = numba.njit(**_OPTIONS)(_linked(callee))
            scope[name] = _callees[key]
    if source:
        code = code.replace(co_filename=str(source))
    return FunctionType(code, scope, None, function.__defaults__, function.__closure__)


def _helper(value: object) -> FunctionType | None:
    """The Python function to compile for a name. Numba has its own versions of numpy's."""
    if isinstance(value, FunctionType) and value.__module__.partition(".")[0] != "numpy":
        return cast(FunctionType, inspect.unwrap(value))
    return None


def _names(code: CodeType) -> Iterator[str]:
    """Every global and attribute that the code names, in its comprehensions too."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _fingerprint(function: FunctionType) -> bytes:
    """Of all that compiling it reads: its code, and the value of everything that it names."""
    names = tuple(dict.fromkeys(_names(function.__code__)))
    named = [function.__globals__.get(name) for name in names]
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    own = function.__module__, function.__code__, function.__defaults__  # a load imports the module
    return _digest((*own, *named, *enclosed), names)


def _digest(value: Any, names: tuple[str, ...]) -> bytes:
    """Of a module or a class, only the attributes among `names` count."""
    if helper := _helper(value):
        return _fingerprint(helper)
    parts: list[Any]
    if isinstance(value, CodeType):
        shape = value.co_argcount, value.co_varnames, value.co_names, value.co_exceptiontable
        parts = [value.co_code, shape, _digest(value.co_consts, names)]
    elif isinstance(value, np.ndarray):
        parts = [value.dtype, value.shape, value.tobytes()]
    elif isinstance(value, tuple):
        parts = [getattr(value, "_fields", ()), *(_digest(each, names) for each in value)]
    elif str(getattr(value, "__module__", getattr(value, "__name__", ""))).split(".")[0] == "numpy":
        parts = [getattr(value, "__name__", value)]  # numpy's version stands for what it holds
    elif isinstance(value, ModuleType | type):
        parts = [value.__name__, getattr(value, "_fields", ())]
        for name in filter(vars(value).__contains__, names):
            others = tuple(other for other in names if other != name)  # modules may form a circle
            parts.append(_digest(getattr(value, name), others))
    else:
        parts = [value]
    return hashlib.sha256(repr(parts).encode()).digest()


@functools.cache
def _toolchain() -> tuple[object, ...]:
    """All else that shapes the machine code. Computers may share a home, and so a cache."""
    import llvmlite.binding
    import numba

    versions = numba.__version__, llvmlite.__version__, np.__version__
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    return versions, settings, _OPTIONS, llvmlite.binding.get_host_cpu_name()
