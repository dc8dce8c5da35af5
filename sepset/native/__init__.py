"""Kernels: Python that numba compiles once, and that later processes load without numba.

A kernel is written as C would be: it indexes flat arrays (`Ints`, `Floats`), allocates nothing and
raises nothing. `NamedTuple`s of such arrays and of numbers are its records. Kernels live in a
`kernels` package. Until the work justifies compiling, the same text runs in the interpreter.
"""

from sepset.native.calls import Call, entry, inlined, kernel, long_entry
from sepset.native.datatypes import Bound, Floats, Ints, Registers, floats, ints, registers
from sepset.native.library import expect_interpreted_seconds, expect_one_query, load_kernels

__all__ = [
    "Bound",
    "Call",
    "Floats",
    "Ints",
    "Registers",
    "entry",
    "expect_interpreted_seconds",
    "expect_one_query",
    "floats",
    "inlined",
    "ints",
    "kernel",
    "load_kernels",
    "long_entry",
    "registers",
]
