"""Turning a call's arguments into its frame: the 8-byte slots that compiled code reads."""

import ctypes
import struct
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from sepset.native.datatypes import Bound, Floats, Ints, is_record, is_registers

# NumPy's binary interface keeps an array's address just after the head of its object. To read it
# there is several times quicker than `.ctypes`, or a buffer.
_DATA_OFFSET, _word_at = object.__basicsize__, ctypes.c_int64.from_address
_DTYPES = {Ints: "INTS", Floats: "FLOATS"}
_NAMES = {"INTS": np.dtype(np.int64), "FLOATS": np.dtype(np.float64)}


def frame_packer(parameters: dict[str, Any]) -> Callable[..., bytes]:
    """A function from the arguments to their frame.

    It is written out as one expression, as `namedtuple` does its methods: a loop over the slots
    took a third of the time of planning a small network.
    """
    slots = list(_slots("args", parameters))
    pack = struct.Struct("".join("d" if kind is float else "q" for _, kind in slots)).pack
    quick = ", ".join(_quick_slot(path, kind) for path, kind in slots)
    names = {**_NAMES, "pack": pack, "address": ctypes.addressof, "word": _word_at}
    return eval(f"lambda args: pack({quick})", {**names, "checked": _checked_address})


def _slots(path: str, fields: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for place, kind in enumerate(fields.values()):
        if is_record(kind):
            yield from _slots(f"{path}[{place}]", kind.__annotations__)
        else:
            yield f"{path}[{place}]", kind


def _quick_slot(path: str, kind: Any) -> str:
    if kind is Bound:
        return f"{path}.address()"
    if kind not in _DTYPES:
        return f"address({path})" if is_registers(kind) else path
    usual = f"(array := {path}).dtype is {_DTYPES[kind]} and array.flags.c_contiguous"
    quick = f"word(id(array) + {_DATA_OFFSET}).value"
    return f"{quick} if {usual} else checked(array, {_DTYPES[kind]})"


def _checked_address(array: np.ndarray, dtype: np.dtype) -> int:
    if array.dtype != dtype or not array.flags.c_contiguous:
        raise TypeError(f"a kernel needs contiguous {dtype}, not {array.dtype} by {array.strides}")
    return array.ctypes.data
