"""The arithmetic of a step. One text serves sum-product and max-product."""

from sepset.algebra.kernels.logs import log_tile
from sepset.algebra.kernels.packed import packed_tile
from sepset.algebra.kernels.records import ACCUMULATE, MAXIMISE, TILE, Nest, Offsets, Writing
from sepset.algebra.kernels.rescaled import rescaled_tile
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

_Terms = tuple[Ints, Ints, int]  # the offsets of the summed terms in a and in b, and their end


@inlined
def _product(arena: Floats, a: int, b: int, count: int, both_run: bool) -> Lanes:
    return times(load(arena, a, count), load(arena, b, count) if both_run else spread(arena[b]))


@inlined
def _kept_lanes(
    arena: Floats, terms: _Terms, at: Offsets, count: int, writing: Writing, both_run: bool
) -> None:
    """Write `count` neighbouring entries, one in each lane."""
    tile_a, tile_b, stop = terms
    out, a, b = at
    scale, adds, maximise = writing
    total = _product(arena, a, b, count, both_run)
    for k in range(TILE + 1, stop):
        term = _product(arena, a + tile_a[k], b + tile_b[k], count, both_run)
        total = merge_lanes(total, term, maximise)
    total = times(total, spread(scale))
    if adds:
        total = merge_lanes(total, load(arena, out, count), maximise)
    store(arena, out, count, total)


@inlined
def _summed_run(arena: Floats, a: int, b: int, run: int, maximise: bool, both_run: bool) -> Lanes:
    """Two sums take turns, so that neither waits for its own last addition."""
    whole, moves = run - run % (2 * LANES), 1 if both_run else 0
    even = odd = spread(0.0)
    for lane in range(0, whole, 2 * LANES):
        a_at, b_at = a + lane, b + lane * moves
        even = merge_lanes(even, _product(arena, a_at, b_at, LANES, both_run), maximise)
        term = _product(arena, a_at + LANES, b_at + LANES * moves, LANES, both_run)
        odd = merge_lanes(odd, term, maximise)
    for lane in range(whole, run, LANES):
        term = _product(arena, a + lane, b + lane * moves, run - lane, both_run)
        even = merge_lanes(even, term, maximise)
    return merge_lanes(even, odd, maximise)


@inlined
def _lanes_tile(arena: Floats, nest: Nest, at: Offsets, writing: Writing, both_run: bool) -> None:
    out, a, b = at
    scale, adds, maximise = writing
    size, tile_a, tile_b = nest.size, nest.tile_a, nest.tile_b
    if not size.run_a:
        a, b, tile_a, tile_b = b, a, tile_b, tile_a
    run, stop, run_kept = size.run, TILE + size.tile_summed, size.run_out
    whole, moves = run - run % LANES, 1 if both_run else 0
    terms = tile_a, tile_b, stop
    for kept in range(size.tile_kept):
        out_at, a_at, b_at = out + nest.tile_out[kept], a + tile_a[kept], b + tile_b[kept]
        if run_kept:
            for lane in range(0, whole, LANES):
                at = out_at + lane, a_at + lane, b_at + lane * moves
                _kept_lanes(arena, terms, at, LANES, writing, both_run)
            if whole < run:
                at = out_at + whole, a_at + whole, b_at + whole * moves
                _kept_lanes(arena, terms, at, run - whole, writing, both_run)
        else:
            total = spread(0.0)
            for k in range(TILE, stop):
                term = _summed_run(
                    arena, a_at + tile_a[k], b_at + tile_b[k], run, maximise, both_run
                )
                total = merge_lanes(total, term, maximise)
            value = (largest_of(total) if maximise else sum_of(total)) * scale
            arena[out_at] = merge(value, arena[out_at], maximise) if adds else value


@inlined
def _scalar_tile(arena: Floats, nest: Nest, at: Offsets, writing: Writing) -> None:
    out, a, b = at
    scale, adds, maximise = writing
    tile_a, tile_b, stop = nest.tile_a, nest.tile_b, TILE + nest.size.tile_summed
    for kept in range(nest.size.tile_kept):
        out_at, a_at, b_at = out + nest.tile_out[kept], a + tile_a[kept], b + tile_b[kept]
        total = arena[a_at] * arena[b_at]
        for k in range(TILE + 1, stop):
            total = merge(total, arena[a_at + tile_a[k]] * arena[b_at + tile_b[k]], maximise)
        arena[out_at] = merge(total * scale, arena[out_at], maximise) if adds else total * scale


@inlined
def _tile(arena: Floats, nest: Nest, at: Offsets, writing: Writing, panel: Floats) -> None:
    if nest.size.tile_columns:
        packed_tile(arena, nest, at, writing, panel)
    elif nest.size.run == 1:
        _scalar_tile(arena, nest, at, writing)
    elif nest.size.run_a and nest.size.run_b:
        _lanes_tile(arena, nest, at, writing, True)
    else:
        _lanes_tile(arena, nest, at, writing, False)


@kernel
def contract_tile(arena: Floats, nest: Nest, at: Offsets, adds: bool, panel: Floats) -> None:
    if nest.size.logs:
        if nest.size.tile_columns:
            rescaled_tile(arena, nest, at, adds, panel)
        else:
            log_tile(arena, nest, at, adds, panel)
        return
    scale = exp2(nest.size.shift) if nest.size.shift else 1.0
    # Each constant gives the inlined loops a copy that is free of that test.
    if nest.size.flags & MAXIMISE:
        _tile(arena, nest, at, (scale, adds, True), panel)
    else:
        _tile(arena, nest, at, (scale, adds, False), panel)


@kernel
def _tiles_along(nest: Nest, levels: int) -> int:
    tiles = 1
    for level in range(levels):
        tiles *= nest.extent[nest.outer[level]]
    return tiles


@kernel
def count_tiles(nest: Nest) -> int:
    return _tiles_along(nest, nest.size.outer)


@kernel
def count_repeats(nest: Nest) -> int:
    """How many tiles in a row write the same entries."""
    return _tiles_along(nest, nest.size.outer_summed)


@kernel
def contract_outer(
    arena: Floats, nest: Nest, digits: Ints, panel: Floats, first: int, stop: int
) -> None:
    """Run a range of the tiles. Those that write the same entries follow one another."""
    size = nest.size
    repeats = count_repeats(nest)
    out, a, b, rest, repeat = size.out, size.a, size.b, first, first % repeats
    for level in range(size.outer):
        axis = nest.outer[level]
        digit = digits[level] = rest % nest.extent[axis]
        rest //= nest.extent[axis]
        out += digit * nest.out_stride[axis]
        a, b = a + digit * nest.a_stride[axis], b + digit * nest.b_stride[axis]
    for _ in range(first, stop):
        adds = repeat > 0 or size.flags & ACCUMULATE > 0
        contract_tile(arena, nest, (out, a, b), adds, panel)
        repeat = repeat + 1 if repeat + 1 < repeats else 0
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
    arena: Floats, nest: Nest, digits: Ints, panel: Floats, first: int, stop: int
) -> None:
    contract_outer(arena, nest, digits, panel, first, stop)
