"""The files that keep machine code between processes. Each ends in a checksum."""

import os
import sys
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
_CHECKSUM_BYTES = 4


class Cache:
    """The files of one key in one folder, which other versions and processors may share."""

    def __init__(self, folder: Path, key: str) -> None:
        self.folder, self.key = folder, key

    def path(self, package: str) -> Path:
        return self.folder / f"{package}-{self.key}.o"

    def read(self) -> dict[str, bytes]:
        """The code of each package whose file is sound."""
        sound = {}
        for package in packages():
            with suppress(OSError):
                data = self.path(package).read_bytes()
                code, checksum = data[:-_CHECKSUM_BYTES], data[-_CHECKSUM_BYTES:]
                if checksum == self._checksum(package, code):
                    sound[package] = code
        return sound

    def can_be_mended(self) -> bool:
        """Whether all the files were made once, and new ones could take their place."""
        present = all(os.path.isfile(self.path(package)) for package in packages())
        return present and os.access(self.folder, os.W_OK)

    def write(self, objects: Mapping[str, bytes]) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for package, code in objects.items():
            path = self.path(package)
            path.unlink(missing_ok=True)  # or on a full disk every process would try to mend it
            partial = path.with_suffix(f".{os.urandom(4).hex()}.partial")
            try:
                partial.write_bytes(code + self._checksum(package, code))
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    def _checksum(self, package: str, code: bytes) -> bytes:
        """It covers the name too, so a sound file of another package or key does not pass."""
        of_name = zlib.crc32(self.path(package).name.encode())
        return zlib.crc32(code, of_name).to_bytes(_CHECKSUM_BYTES)


def user_folder() -> Path:
    if given := os.environ.get("SEPSET_CACHE_DIR"):
        return Path(given).absolute()
    from platformdirs import user_cache_path

    return user_cache_path("sepset")


@cache
def packages() -> tuple[str, ...]:
    """Those that have kernels, such as `algebra` or `methods.counting`."""
    folders = [*ROOT.glob("*/kernels"), *ROOT.glob("methods/*/kernels")]
    return tuple(sorted(".".join(folder.parent.relative_to(ROOT).parts) for folder in folders))


def package_of(module: str) -> str:
    return module.removeprefix("sepset.").partition(".kernels")[0]


def current_key() -> str:
    """A hash of all that decides the machine code.

    The packages share one, since a kernel may use the records and kernels of any other.
    """
    digest = zlib.crc32(repr((sys.platform, sys.version, processor())).encode())
    for source in _sources():
        digest = zlib.crc32(source.name.encode() + source.read_bytes(), digest)
    return f"{digest:08x}"


def processor() -> tuple[str, str]:
    from llvmlite import binding

    try:
        features = binding.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system; the name then implies them
        features = ""
    return binding.get_host_cpu_name(), features


def _sources() -> Iterator[Path]:
    for folder in ("native", *[f"{name.replace('.', '/')}/kernels" for name in packages()]):
        yield from sorted((ROOT / folder).glob("*.py"))
    # Importing numba, or asking the installer's records, takes longer than a small query.
    for tool in ("numba", "llvmlite"):
        with suppress(ImportError):
            spec = find_spec(tool)
            if spec and spec.origin:
                yield from Path(spec.origin).parent.glob("_version.py")
