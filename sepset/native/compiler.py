"""Compile one package's kernels to an object file.

It runs in a process of its own, so that no process that answers queries imports numba. Run as
`python -m sepset.native.compiler`, it only checks that every package compiles.
"""

import ctypes
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

import numba
from llvmlite import binding
from numba.core.codegen import JitEngine

from sepset.native import library
from sepset.native.cache import packages
from sepset.native.lowering import frame_reader, numba_type

# Without reference counts or exceptions, the code needs nothing of numba's at run time.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_C_LIBRARY = {"memset", "memcpy", "memmove", "log", "exp", "pow", "log2", "exp2", "ldexp"}
_APPLE_C_LIBRARY = {"memset_pattern16"}  # what LLVM makes there of a loop that fills an array
_SPARE_WORD = ctypes.c_void_p()


def jit(function: Callable[..., Any], inline: bool = False) -> Any:
    """Compile for the annotated types alone, when the first caller needs it."""
    annotations = dict(function.__annotations__)
    annotations.pop("return")
    signature = tuple(map(numba_type, annotations.values()))
    options = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    inner: Any = numba.njit(forceinline=inline, **options)(function)
    template = inner.get_call_template
    # numba would compile a copy for each literal argument.
    inner.get_call_template = lambda _args, keywords: template(signature, keywords)
    return inner


def _module_of(entry: Any) -> Any:
    function, read_frame = jit(entry.function), frame_reader(entry.parameters)

    def call(frame: Any) -> Any:
        return function(*read_frame(frame))

    signature = numba_type(entry.returns)(numba.types.CPointer(numba.int64))
    wrapper = numba.cfunc(signature, **_OPTIONS)(call)
    module = binding.parse_assembly(wrapper.inspect_llvm())
    module.get_function(wrapper.native_name).name = entry.symbol
    return module


def _no_machine_code() -> AbstractContextManager[Any]:
    """numba would make some for each kernel, with all that it calls. None of it is ever run, and
    it takes two fifths of the time. So every symbol gets the address of one spare word."""

    def address(*_: Any) -> int:
        return ctypes.addressof(_SPARE_WORD)

    return patch.multiple(
        JitEngine,
        finalize_object=lambda _: None,
        get_function_address=address,
        get_global_value_address=address,
    )


def _optimise(module: Any, exported: set[str], machine: Any) -> None:
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name not in exported:
            value.linkage = "internal"
    # The loops that matter are vectorised by hand; unrolling the short ones only slows them.
    tuning = binding.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_unrolling = tuning.loop_interleaving = False
    builder = binding.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)


def compile_package(package: str) -> bytes:
    return machine_code(*lower_package(package), library.target_machine())


def lower_package(package: str) -> tuple[Any, set[str]]:
    """Its kernels as one LLVM module, which suits any 64-bit machine, and its entries' names."""
    library.COMPILING = True
    entries = library.entries_of(package)
    with _no_machine_code():
        module, *others = map(_module_of, entries)
    for other in others:
        module.link_in(other)
    return module, {entry.symbol for entry in entries}


def machine_code(module: Any, exported: set[str], machine: Any) -> bytes:
    """An object file. The module is used up."""
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    _optimise(module, exported, machine)
    wanted = {f.name for f in module.functions if f.is_declaration and f.name[:5] != "llvm."}
    if lacking := wanted - _C_LIBRARY - (_APPLE_C_LIBRARY if "apple" in machine.triple else set()):
        raise SystemExit(f"A kernel allocates or raises: it needs {sorted(lacking)}")
    return machine.emit_object(module)


if __name__ == "__main__":
    for name in packages():
        print(f"{name}: {len(compile_package(name)):,} bytes")
