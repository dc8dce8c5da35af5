"""The compiled kernels: when to use them, where they are cached, and loading them."""

import os
import sys
import threading
import zlib
from functools import cache
from pathlib import Path
from typing import Any

from sepset.errors import SepsetError

COMPILING = False  # true only in the compiler's own process
ENTRIES: list[Any] = []

# With an empty cache, the interpreter gets this long before compiling is worth its wait.
_INTERPRETER_SECONDS = 1.0
_ROOT = Path(__file__).resolve().parents[1]

_lock = threading.RLock()
_interpreted_seconds = 0.0
_loading_seconds = 0.0  # how long the interpreter gets even though the cache is full
_linker: Any = None
_linked: set[str] = set()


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
    if _linker is None:
        total = _interpreted_seconds + seconds
        if total > _INTERPRETER_SECONDS or (total >= _loading_seconds and _is_cached()):
            load_kernels()


def count_interpreted_seconds(seconds: float) -> None:
    global _interpreted_seconds
    _interpreted_seconds += seconds


def load_kernels() -> None:
    """Switch to the compiled form, compiling first whatever the cache lacks."""
    global _linker
    with _lock:
        if _linker is None and not _interpreter_forced():
            from llvmlite import binding

            _compile_missing()
            _linker = binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())


def address_of(entry: Any) -> int:
    from llvmlite import binding

    package = entry.function.__module__.split(".")[1]
    with _lock:
        if package not in _linked:
            code = _object_files()[package].read_bytes()
            _linker.add_object_file(binding.ObjectFileRef.from_data(code))
            _linker.finalize_object()
            _linked.add(package)
        address = _linker.get_function_address(entry.symbol)
    if not address:
        raise RuntimeError(f"sepset.{package}.kernels does not import {entry.symbol}")
    return address


def target_machine() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    name, features = _processor()
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        cpu=name, features=features, opt=3, codemodel="jitdefault", jit=True
    )


def _interpreter_forced() -> bool:
    return os.environ.get("SEPSET_INTERPRET") == "1"


def _processor() -> tuple[str, str]:
    from llvmlite import binding

    return binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()


@cache
def _is_cached() -> bool:
    return all(path.exists() for path in _object_files().values())


@cache
def _object_files() -> dict[str, Path]:
    """Each package's object file, named for the processor and for the text that it came from."""
    common = zlib.crc32(repr((sys.platform, _processor())).encode())
    for folder in (_ROOT / "native", _ROOT / "algebra" / "kernels"):
        common = _digest(folder, common)
    names = {
        folder.parent.name: f"{folder.parent.name}-{_digest(folder, common):08x}.o"
        for folder in _ROOT.glob("*/kernels")
    }
    cache_folder = _cache_folder(list(names.values()))
    return {package: cache_folder / name for package, name in names.items()}


def _digest(folder: Path, digest: int) -> int:
    for source in sorted(folder.glob("*.py")):
        digest = zlib.crc32(source.read_bytes(), digest)
    return digest


def _cache_folder(names: list[str]) -> Path:
    from platformdirs import user_cache_path

    folder = Path(os.environ.get("SEPSET_CACHE_DIR") or user_cache_path("sepset"))
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))
    if os.access(nearest, os.W_OK) or all(os.access(folder / name, os.R_OK) for name in names):
        return folder
    import atexit
    import shutil
    import tempfile

    # Machine code is not taken from a folder that others can write, so this one is ours alone.
    folder = Path(tempfile.mkdtemp(prefix="sepset-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ["SEPSET_CACHE_DIR"] = str(folder)  # workers started from here share it
    return folder


def _compile_missing() -> None:
    if _is_cached():
        return
    import subprocess

    from filelock import FileLock

    files = _object_files()
    folder = next(iter(files.values())).parent
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Of the processes that start together, one compiles and the rest wait here.
    with FileLock(folder / "lock"):
        missing = {package: path for package, path in files.items() if not path.exists()}
        if missing:
            print(f"sepset: compiling its kernels, once, into {folder}", file=sys.stderr)
        compilers = [
            subprocess.Popen(
                [sys.executable, "-P", "-m", "sepset.native.compiler", package, str(path)],
                # The compiler optimises once, after linking; numba would at every call level.
                env={**child_environment(), "NUMBA_OPT": "0", "NUMBA_DISABLE_JIT": "0"},
                stdin=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
            )
            for package, path in missing.items()
        ]
        complaints = [compiler.communicate()[1] for compiler in compilers]
    if any(compiler.returncode for compiler in compilers):
        raise SepsetError("numba could not compile the kernels:\n" + "".join(complaints))


def child_environment() -> dict[str, str]:
    return {**os.environ, "PYTHONPATH": os.pathsep.join([str(_ROOT.parent), *sys.path[1:]])}
