"""The arithmetic of a step. One text serves sum-product and max-product."""

import math

from sepset.algebra.kernels.packed import packed_tile
from sepset.algebra.kernels.records import ACCUMULATE, MAXIMISE, TILE, Nest, Tables
from sepset.algebra.kernels.scaling import log_at, log_sum
from sepset.algebra.kernels.semiring import merge, merge_lanes
from sepset.native import Floats, Ints, entry, inlined, kernel
from sepset.native.primitives import (
    LANES,
    Lanes,
    exp2,
    largest_of,
    load,
    spread,
    store,
    sum_of,
    times,
)


@inlined
def _product(arena: Floats, a: int, b: int, count: int, both_run: bool) -> Lanes:
    return times(load(arena, a, count), load(arena, b, count) if both_run else spread(arena[b]))


@inlined
def _lanes_tile(
    arena: Floats, nest: Nest, out: int, a: int, b: int, scale: float, adds: bool, maximise: bool,
    both_run: bool,
) -> None:  # fmt: skip
    size, tile_a, tile_b = nest.size, nest.tile_a, nest.tile_b
    if not size.run_a:
        a, b, tile_a, tile_b = b, a, tile_b, tile_a
    run, stop, run_kept = size.run, TILE + size.tile_summed, size.run_out
    for kept in range(size.tile_kept):
        out_at, a_at, b_at = out + nest.tile_out[kept], a + tile_a[kept], b + tile_b[kept]
        if run_kept:
            for lane in range(0, run, LANES):
                a_lane, b_lane = a_at + lane, b_at + lane if both_run else b_at
                total = _product(arena, a_lane, b_lane, run - lane, both_run)
                for k in range(TILE + 1, stop):
                    term = _product(
                        arena, a_lane + tile_a[k], b_lane + tile_b[k], run - lane, both_run
                    )
                    total = merge_lanes(total, term, maximise)
                total = times(total, spread(scale))
                if adds:
                    total = merge_lanes(total, load(arena, out_at + lane, run - lane), maximise)
                store(arena, out_at + lane, run - lane, total)
        else:
            total = spread(0.0)
            for k in range(TILE, stop):
                a_run, b_run = a_at + tile_a[k], b_at + tile_b[k]
                partial = _product(arena, a_run, b_run, run, both_run)
                for lane in range(LANES, run, LANES):
                    b_lane = b_run + lane if both_run else b_run
                    term = _product(arena, a_run + lane, b_lane, run - lane, both_run)
                    partial = merge_lanes(partial, term, maximise)
                total = merge_lanes(total, partial, maximise)
            value = (largest_of(total) if maximise else sum_of(total)) * scale
            arena[out_at] = merge(value, arena[out_at], maximise) if adds else value


@inlined
def _scalar_tile(
    arena: Floats, nest: Nest, out: int, a: int, b: int, scale: float, adds: bool, maximise: bool
) -> None:
    tile_a, tile_b, stop = nest.tile_a, nest.tile_b, TILE + nest.size.tile_summed
    for kept in range(nest.size.tile_kept):
        out_at, a_at, b_at = out + nest.tile_out[kept], a + tile_a[kept], b + tile_b[kept]
        total = arena[a_at] * arena[b_at]
        for k in range(TILE + 1, stop):
            total = merge(total, arena[a_at + tile_a[k]] * arena[b_at + tile_b[k]], maximise)
        arena[out_at] = merge(total * scale, arena[out_at], maximise) if adds else total * scale


@inlined
def _tile(
    arena: Floats, nest: Nest, out: int, a: int, b: int, adds: bool, maximise: bool, panel: Floats
) -> None:
    scale = exp2(nest.size.shift) if nest.size.shift else 1.0
    if nest.size.tile_columns:
        packed_tile(arena, nest, out, a, b, scale, adds, maximise, panel)
    elif nest.size.run == 1:
        _scalar_tile(arena, nest, out, a, b, scale, adds, maximise)
    elif nest.size.run_a and nest.size.run_b:
        _lanes_tile(arena, nest, out, a, b, scale, adds, maximise, True)
    else:
        _lanes_tile(arena, nest, out, a, b, scale, adds, maximise, False)


@kernel
def contract_tile(
    arena: Floats, nest: Nest, out: int, a: int, b: int, adds: bool, panel: Floats
) -> None:
    # Each constant gives the inlined loops a copy that is free of that test.
    if nest.size.flags & MAXIMISE:
        _tile(arena, nest, out, a, b, adds, True, panel)
    else:
        _tile(arena, nest, out, a, b, adds, False, panel)


@kernel
def contract_outer(
    arena: Floats, nest: Nest, digits: Ints, panel: Floats, part: int, parts: int
) -> None:
    """Run one of `parts` equal shares of the outer loops. Shares write different entries."""
    size = nest.size
    repeats = entries = 1
    for level in range(size.outer):
        if level < size.outer_summed:
            repeats *= nest.extent[nest.outer[level]]
        else:
            entries *= nest.extent[nest.outer[level]]
    first, stop = entries * part // parts, entries * (part + 1) // parts
    out, a, b, rest = size.out, size.a, size.b, first * repeats
    for level in range(size.outer):
        axis = nest.outer[level]
        digit = digits[level] = rest % nest.extent[axis]
        rest //= nest.extent[axis]
        out += digit * nest.out_stride[axis]
        a, b = a + digit * nest.a_stride[axis], b + digit * nest.b_stride[axis]
    for _ in range(first, stop):
        for repeat in range(repeats):
            adds = repeat > 0 or size.flags & ACCUMULATE > 0
            contract_tile(arena, nest, out, a, b, adds, panel)
            for level in range(size.outer):
                axis = nest.outer[level]
                move = 1 if digits[level] + 1 < nest.extent[axis] else -digits[level]
                digits[level] += move
                out += move * nest.out_stride[axis]
                a, b = a + move * nest.a_stride[axis], b + move * nest.b_stride[axis]
                if move > 0:
                    break


@entry
def contract_share(
    arena: Floats, nest: Nest, digits: Ints, panel: Floats, part: int, parts: int
) -> None:
    contract_outer(arena, nest, digits, panel, part, parts)


@kernel
def next_entry(nest: Nest) -> None:
    """Move the nest's own offsets to the next combination of its axes, or back to the first."""
    size = nest.size
    for axis in range(size.axes):
        move = 1 if nest.digits[axis] + 1 < nest.extent[axis] else -nest.digits[axis]
        nest.digits[axis] += move
        size.out += move * nest.out_stride[axis]
        size.a += move * nest.a_stride[axis]
        size.b += move * nest.b_stride[axis]
        if move > 0:
            return


@kernel
def contract_logs(tables: Tables, nest: Nest, a: int, b: int) -> None:
    """The step in log space, into a table that is already in log form."""
    size, arena = nest.size, tables.arena
    if not size.flags & ACCUMULATE:
        for at in range(size.out, size.out + size.kept):
            arena[at] = -math.inf
    for axis in range(size.axes):
        nest.digits[axis] = 0
    for _ in range(size.kept * size.summed):
        term = log_at(tables, a, size.a) + log_at(tables, b, size.b) + size.shift
        old = arena[size.out]
        arena[size.out] = max(old, term) if size.flags & MAXIMISE else log_sum(old, term)
        next_entry(nest)
