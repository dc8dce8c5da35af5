"""The compiled kernels: when to use them, and loading them."""

import math
import os
import threading
import time
from functools import cache
from importlib import import_module
from typing import Any

from sepset.errors import Refused
from sepset.native import children
from sepset.native.cache import Cache, current_key, package_of, packages, processor, user_folder

COMPILING = False  # true only in the compiler's own process
ENTRIES: list[Any] = []

# With an empty cache, the interpreter gets this long before compiling is worth its wait.
_INTERPRETER_SECONDS = 1.0
_HOPELESS_SECONDS = 86_400.0

_loading = threading.RLock()  # may be held for as long as the compiler runs
_linking = threading.RLock()  # held briefly, around all use of LLVM
_interpreted_seconds = 0.0
_loading_seconds = 0.0  # how long the interpreter gets even though the cache is full
_linker: Any = None
compiled_at = -math.inf  # by `perf_counter`, if this process has had to wait for the compiler
_unlinked: dict[str, bytes] = {}  # checked code, so nothing that befalls the files later matters
_failure: str | None = None  # why this process has only the interpreter


def use_compiled() -> bool:
    """Whether calls take the compiled form. Once true, it stays true."""
    if _linker is None:
        expect_interpreted_seconds(0.0)
    return _linker is not None


def expect_one_query() -> None:
    """The process will end after its query, so a small one is over sooner in the interpreter."""
    global _loading_seconds
    _loading_seconds = 0.012


def expect_interpreted_seconds(seconds: float) -> None:
    """Load, or even compile, if the coming work would keep the interpreter too long."""
    if _linker is not None or interpreter_forced():
        return
    total = _interpreted_seconds + seconds
    if total > _INTERPRETER_SECONDS or (total >= _loading_seconds and _is_cached()):
        load_kernels()
    if _failure and seconds > _HOPELESS_SECONDS:
        raise Refused(
            f"This job would take days without compiled kernels, and there are none ({_failure}). "
            "Reinstall numba and llvmlite."
        )


def count_interpreted_seconds(seconds: float) -> None:
    global _interpreted_seconds
    _interpreted_seconds += seconds


def load_kernels() -> None:
    """Switch to the compiled form, compiling what the cache lacks, or say why that fails."""
    global _linker
    with _loading:
        if _linker is not None or _failure or interpreter_forced():
            return
        try:
            _unlinked.update(_machine_code())
            with _linking:
                _linker = _new_linker()
        except Exception as error:  # whatever broke, the interpreter gives the same answers
            _give_up(error)


def entries_of(package: str) -> list[Any]:
    from pkgutil import iter_modules

    kernels = import_module(f"sepset.{package}.kernels")
    for source in iter_modules(kernels.__path__, prefix=f"{kernels.__name__}."):
        import_module(source.name)
    return [entry for entry in ENTRIES if package_of(entry.function.__module__) == package]


def address_of(entry: Any) -> int:
    from llvmlite import binding

    package = package_of(entry.function.__module__)
    with _linking:
        if package in _unlinked:
            _linker.add_object_file(binding.ObjectFileRef.from_data(_unlinked[package]))
            del _unlinked[package]
        _linker.finalize_object()
        address = _linker.get_function_address(entry.symbol)
    if not address:
        raise RuntimeError(f"{entry.symbol} is not in sepset.{package}.kernels")
    return address


def target_machine() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return machine_for(binding.get_process_triple(), *processor())


def machine_for(triple: str, name: str, features: str) -> Any:
    from llvmlite import binding

    return binding.Target.from_triple(triple).create_target_machine(
        cpu=name, features=features, opt=3, codemodel="jitdefault", jit=True
    )


def interpreter_forced() -> bool:
    return os.environ.get("SEPSET_INTERPRET") == "1"


@cache
def _cache() -> tuple[Cache, dict[str, bytes]]:
    """The cache, and what was sound in it at first."""
    with _linking:
        files = Cache(user_folder(), current_key())
    return files, files.read()


@cache
def _is_cached() -> bool:
    try:
        files, objects = _cache()
    except Exception:  # `load_kernels` says why, if the work ever grows large enough to matter
        return False
    return len(objects) == len(packages()) or files.can_be_mended()


def _machine_code() -> dict[str, bytes]:
    global compiled_at
    files, objects = _cache()
    if len(objects) == len(packages()):
        return objects
    with _linking:  # a fork in the middle of an import would inherit its lock
        from sepset.native.building import build

    objects, compiled_at = build(files), time.perf_counter()
    return objects


def _new_linker() -> Any:
    from llvmlite import binding

    binding.check_jit_execution()
    return binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())


def _give_up(error: Exception) -> None:
    global _failure
    from sepset.native.building import note

    _failure = str(error) or type(error).__name__
    children.inherited["SEPSET_INTERPRET"] = "1"
    note(
        f"its kernels could not be compiled or loaded ({_failure}). They run in the interpreter, "
        "which gives the same answers but is hundreds of times slower."
    )


def _after_fork_in_child() -> None:
    global _loading
    _loading = threading.RLock()  # the thread that held it is not in this process
    _linking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_linking.acquire,
        after_in_parent=_linking.release,
        after_in_child=_after_fork_in_child,
    )
