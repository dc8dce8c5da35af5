"""Marking kernels, and calling them from Python in either form."""

import ctypes
import struct
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from sepset.native import library
from sepset.native.words import Floats, Ints, is_record, is_registers, words_of

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

_DTYPES = {Ints: np.dtype(np.int64), Floats: np.dtype(np.float64)}
_first_byte = (ctypes.c_char * 0).from_buffer
_address_of = ctypes.addressof


def kernel(function: F, *, inline: bool = False) -> F:
    """Mark a function that other kernels call."""
    if library.COMPILING:
        from sepset.native.compiler import jit

        return jit(function, inline)
    return function


def inlined(function: F) -> F:
    """Mark a kernel that is copied into each caller, where constant arguments simplify it."""
    return kernel(function, inline=True)


class Entry(Generic[P, R]):
    """A kernel that Python calls. It releases the GIL while it runs."""

    def __init__(self, function: Callable[P, R]) -> None:
        self.function = function
        self.symbol = f"{function.__module__}.{function.__name__}".replace(".", "_")
        self.parameters = dict(function.__annotations__)
        self.returns = self.parameters.pop("return")
        library.ENTRIES.append(self)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return Call(self, args)()

    def bind(self, *args: P.args, **kwargs: P.kwargs) -> "Call[R]":
        """Fix the arguments, so that calling many times converts them once."""
        return Call(self, args)

    @cached_property
    def compiled(self) -> Callable[[bytes], R]:
        result = {int: ctypes.c_int64, float: ctypes.c_double, None: None}[self.returns]
        return ctypes.CFUNCTYPE(result, ctypes.c_char_p)(library.address_of(self))

    @cached_property
    def _layout(self) -> tuple[struct.Struct, list[tuple[int, np.dtype]], list[int]]:
        words = [word for kind in self.parameters.values() for word in words_of(kind)]
        packer = struct.Struct("".join("d" if word is float else "q" for word in words))
        arrays = [(at, _DTYPES[word]) for at, word in enumerate(words) if word in _DTYPES]
        return packer, arrays, [at for at, word in enumerate(words) if is_registers(word)]

    def frame(self, args: tuple[Any, ...]) -> bytes:
        """The arguments as the words that the compiled form reads."""
        packer, arrays, registers = self._layout
        words = _flatten(args, [])
        for at in registers:
            words[at] = _address_of(words[at])
        for at, dtype in arrays:
            array = words[at]
            if array.dtype != dtype:
                raise TypeError(f"word {at} of {self.symbol} holds {array.dtype}, not {dtype}")
            try:
                words[at] = _address_of(_first_byte(array))  # five times quicker than .ctypes
            except TypeError:
                if not array.flags.c_contiguous:
                    raise
                words[at] = array.ctypes.data  # read-only
        return packer.pack(*words)


entry = Entry


class Call(Generic[R]):
    """An entry and its arguments, which it keeps alive."""

    __slots__ = ("_args", "_entry", "_frame", "_views")

    def __init__(self, target: Entry[Any, R], args: tuple[Any, ...]) -> None:
        self._entry = target
        self._args = args
        self._frame: bytes | None = None
        self._views: list[Any] | None = None

    def __call__(self) -> R:
        if self._frame is None:
            if not library.use_compiled():
                return self._interpret()
            self._frame = self._entry.frame(self._args)
        return self._entry.compiled(self._frame)

    def _interpret(self) -> R:
        if self._views is None:
            self._views = list(map(_view, self._args, self._entry.parameters.values()))
        start = time.perf_counter()
        result = self._entry.function(*self._views)
        library.count_interpreted_seconds(time.perf_counter() - start)
        return result


def _flatten(values: tuple[Any, ...], words: list[Any]) -> list[Any]:
    for value in values:
        if isinstance(value, tuple):
            _flatten(value, words)
        else:
            words.append(value)
    return words


def _view(value: Any, kind: Any) -> Any:
    """Memory views give plain numbers, which are quicker than NumPy's, and check each index."""
    if is_record(kind):
        return kind(*map(_view, value, kind.__annotations__.values()))
    if is_registers(kind):
        return value
    return memoryview(value.reshape(-1)) if kind in _DTYPES else kind(value)
