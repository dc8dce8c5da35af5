"""Steps too large for one thread of the tape: shared among threads, or given to BLAS."""

import os
import threading
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from sepset.algebra.kernels.blocks import Block, pack, unpack
from sepset.algebra.kernels.contract import contract_share
from sepset.algebra.kernels.records import ACCUMULATE, BREATH, MAX_AXES, PANEL, Nest
from sepset.native import Floats, Ints, ints

_SIDE = 384  # of a square block; three of them fill a core's share of the cache
_LISTENING_SECONDS = 0.1
_MOST_THREADS = 1024  # for all machines; one starts only when no other is idle
_blas_lock = threading.Lock()

Breathe = Callable[[], None] | None  # called between pieces of a step; it may raise to stop it


def share(arena: Floats, nest: Nest, threads: int, breathe: Breathe) -> None:
    """Run an arranged nest, each thread on its own entries of the result."""
    size = nest.size
    extents = nest.extent[nest.outer[: size.outer]].tolist()
    repeats, entries = prod(extents[: size.outer_summed]), prod(extents[size.outer_summed :])
    at_once = BREATH * repeats * entries // (2 * size.kept * size.summed) + 1

    def work(part: int) -> Iterator[None]:
        digits, panel = ints(MAX_AXES), np.empty(PANEL)
        start, stop = (entries * end // threads * repeats for end in (part, part + 1))
        for first in range(start, stop, at_once):
            contract_share(arena, nest, digits, panel, first, min(first + at_once, stop))
            yield

    on_threads(work, threads, breathe)


class _Offsets(NamedTuple):
    """Where each combination of some axes lies in the three tables."""

    out: Ints
    a: Ints
    b: Ints


def multiply(arena: Floats, nest: Nest, threads: int, breathe: Breathe) -> None:
    """Run a fused nest as matrix products, a block at a time, so that no table is copied whole."""
    size = nest.size
    batch, rows, columns, summed = _matrix_axes(nest)
    depth = min(len(summed.a), _SIDE**2 // min(len(rows.a), len(columns.a), _SIDE))
    width = min(len(columns.a), max(_SIDE, _SIDE**2 // max(depth, len(rows.a))))
    height = min(len(rows.a), max(_SIDE, _SIDE**2 // max(depth, width)))
    if len(batch.a) == 1 and len(rows.a) < threads * height and width == len(columns.a):
        height = -(-len(rows.a) // threads)
    corners = range(len(batch.a)), range(0, len(rows.a), height), range(0, len(columns.a), width)
    blocks = product(*corners)  # threads draw from one iterator, which the GIL guards
    scale, accumulates = 2.0**size.shift, bool(size.flags & ACCUMULATE)

    def work(_: int) -> Iterator[None]:
        left, right, result = (np.empty(n) for n in (height * depth, depth * width, height * width))
        for case, row, column in blocks:
            down, across = slice(row, row + height), slice(column, column + width)
            for first in range(0, len(summed.a), depth):
                inner = slice(first, first + depth)
                a = _packed(arena, size.a + batch.a[case], rows.a[down], summed.a[inner], left)
                b = _packed(
                    arena, size.b + batch.b[case], summed.b[inner], columns.b[across], right
                )
                outer, along = rows.out[down], columns.out[across]
                if _is_nearer(outer, along):
                    a, b, outer, along = b.T, a.T, along, outer
                np.matmul(a, b, out=result[: len(outer) * len(along)].reshape(len(outer), -1))
                block = Block(size.out + batch.out[case], outer, len(outer), along, len(along))
                unpack(arena, block, result, scale, accumulates or first > 0)
                yield

    # Our threads already fill the cores, so BLAS must start none of its own.
    with _blas_lock, _blas().limit(limits=1, user_api="blas"):
        on_threads(work, threads, breathe)


def _matrix_axes(nest: Nest) -> list[_Offsets]:
    """The offsets along the batch, the rows, the columns and the summed axes."""
    count = nest.size.axes
    strides = np.stack([nest.out_stride[:count], nest.a_stride[:count], nest.b_stride[:count]])
    kept, in_a, in_b = strides > 0
    sizes = [np.prod(nest.extent[:count][held], dtype=float) for held in (kept, in_a, in_b)]
    groups = []
    for member in (kept & (in_a == in_b), kept & in_a & ~in_b, kept & ~in_a & in_b, ~kept):
        axes = np.flatnonzero(member)
        largest = max(range(3), key=lambda table: sizes[table] * strides[table, axes].any())
        offsets = np.zeros((3, 1), np.int64)
        for axis in axes[np.argsort(strides[largest, axes])]:
            steps = strides[:, axis, None] * np.arange(nest.extent[axis])
            offsets = (steps[:, :, None] + offsets[:, None, :]).reshape(3, -1)
        groups.append(_Offsets(*offsets))
    return groups


def _is_nearer(these: Ints, those: Ints) -> bool:
    """Whether consecutive offsets of `these` lie closer together, so suit the inner loop."""
    return len(these) > 1 and len(those) > 1 and these[1] - these[0] < those[1] - those[0]


def _packed(arena: Floats, base: int, rows: Ints, columns: Ints, room: Floats) -> Floats:
    if _is_nearer(rows, columns):
        return _packed(arena, base, columns, rows, room).T
    pack(arena, Block(base, rows, len(rows), columns, len(columns)), room)
    return room[: len(rows) * len(columns)].reshape(len(rows), -1)


def on_threads(work: Callable[[int], Iterator[None]], threads: int, breathe: Breathe) -> None:
    """Each thread's `work` yields between short pieces, so that all can be stopped soon."""
    is_over = False

    def help_with(part: int) -> None:
        for _ in work(part):
            if is_over:
                return

    others = []
    try:
        for part in range(1, threads):
            others.append(pool().submit(help_with, part))
        for _ in chain(work(0), *map(_awaiting, others)):
            if breathe:
                breathe()
    except BaseException:
        is_over = True
        for other in others:  # they write to an arena that is about to be reused
            if not other.cancel():
                other.exception()
        raise


def _awaiting(other: Any) -> Iterator[None]:
    while True:
        try:
            return other.result(_LISTENING_SECONDS)
        except TimeoutError:
            yield


@cache
def pool() -> Any:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="sepset")


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _forget_threads() -> None:
    """A fork inherits no threads, and so none that would release the lock."""
    global _blas_lock
    _blas_lock = threading.Lock()
    pool.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
