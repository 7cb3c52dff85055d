"""Compile a function for `bind`, and store it as a shared library that ends in its SHA-256."""

import hashlib
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import binding as llvm

from surefoot.kernels.jit import source_of

_numba: Any = numba  # its stubs leave out the calls that are made here
_TYPES: dict[type | None, Any] = {
    float: numba.float64,
    int: numba.int64,
    bool: numba.boolean,
    None: numba.void,
}
# Without its runtime (NRT) or exceptions, numba's code needs nothing but the C library.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_compiled: dict[FunctionType, Any] = {}


def build(
    function: FunctionType,
    shapes: Sequence[tuple[str, tuple[int, ...]]],
    scalars: Sequence[type],
    result: type | None,
    library: Path,
    symbol: str,
) -> Any:
    """Numba's `cfunc` of the arrays' addresses and the scalars.

    Without a C compiler or a writable cache it is not stored, and every process compiles it.
    """
    names = [f"scalar{index}" for index in range(len(scalars))]
    arrays = [
        f"carray(addresses[{index}], {shape}, np.dtype('{dtype}'))"
        for index, (dtype, shape) in enumerate(shapes)
    ]
    entry = eval(  # numba needs a parameter list that is spelt out
        f"lambda {', '.join(['addresses', *names])}: function({', '.join(arrays + names)})",
        {"function": _with_callees(function), "carray": _numba.carray, "np": np},
    )
    parameters = _numba.types.CPointer(numba.types.voidptr), *(_TYPES[each] for each in scalars)
    compiled = numba.cfunc(_TYPES[result](*parameters), error_model="numpy")(entry)
    with suppress(OSError):
        _store(compiled, library, symbol)
    return compiled


def _with_callees(function: FunctionType) -> Any:
    """Numba's form of `function`, in which each function that it calls is compiled too."""
    if function not in _compiled:
        scope = dict(function.__globals__)
        for name in function.__code__.co_names:
            if isinstance(callee := source_of(scope.get(name)), FunctionType):
                scope[name] = _with_callees(callee)
        twin = FunctionType(function.__code__, scope, argdefs=function.__defaults__)
        _compiled[function] = _numba.njit(no_cpython_wrapper=True, **_OPTIONS)(twin)
    return _compiled[function]


def _store(compiled: Any, library: Path, symbol: str) -> None:
    module = llvm.parse_assembly(compiled.inspect_llvm())
    for each in *module.functions, *module.global_variables:
        if each.name == compiled.native_name:
            each.name = symbol
        elif not each.is_declaration:
            each.linkage = "internal"
    machine = llvm.Target.from_default_triple().create_target_machine(
        features=_numba.core.codegen.get_host_cpu_features(), reloc="pic", codemodel="default"
    )
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    passes.getModulePassManager().run(module, passes)
    library.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=library.parent) as staging:
        code, linked = Path(staging, "kernel.o"), Path(staging, "kernel.so")
        code.write_bytes(machine.emit_object(module))
        command: list[str | Path] = ["cc", "-shared", "-Wl,-z,defs", code, "-lm", "-o", linked]
        if subprocess.run(command, stdin=subprocess.DEVNULL).returncode == 0:
            data = linked.read_bytes()
            linked.write_bytes(data + hashlib.sha256(data).digest())
            linked.replace(library)
