"""From three tables to the loops of one step."""

from sepset.algebra.kernels.records import TILE, Nest, Tables
from sepset.native import Ints, kernel

_CACHED_PRODUCTS = 1 << 14  # a tile this large still works from the nearest caches
_LINE = 8  # values in a cache line


@kernel
def add_axes(tables: Tables, nest: Nest, table: int, strides: Ints) -> int:
    """Enter a table's free axes in the nest. Returns where the slice for the fixed ones starts."""
    offset, stride, live = tables.start[table], 1, tables.live[table]
    at = tables.shapes.start[tables.shape[table] + 1]
    while live:
        at -= 1
        if live & 1:
            variable = tables.shapes.variables[at]
            if tables.state[variable] >= 0:
                offset += tables.state[variable] * stride
            else:
                axis = nest.slot[variable]
                if axis < 0:
                    axis = nest.slot[variable] = nest.size.axes
                    nest.size.axes = axis + 1
                    nest.variable[axis], nest.extent[axis] = variable, tables.cards[variable]
                    nest.out_stride[axis] = nest.a_stride[axis] = nest.b_stride[axis] = 0
                strides[axis] = stride
            stride *= tables.cards[variable]
        live >>= 1
    return offset


@kernel
def add_result(tables: Tables, nest: Nest, table: int) -> None:
    """Lay out a new table over those of its variables that the nest holds."""
    shape = tables.shape[table]
    last = tables.shapes.start[shape + 1] - 1
    live, stride = 0, 1
    for bit in range(last + 1 - tables.shapes.start[shape]):
        axis = nest.slot[tables.shapes.variables[last - bit]]
        if axis >= 0:
            live |= 1 << bit
            nest.out_stride[axis] = stride
            stride *= nest.extent[axis]
    tables.live[table] = live


@kernel
def fuse(nest: Nest) -> None:
    """Join the axes that follow one another in every table, and free the variables' slots."""
    count, kept, summed = 0, 1, 1
    for axis in range(nest.size.axes):
        nest.slot[nest.variable[axis]] = -1
        extent, out = nest.extent[axis], nest.out_stride[axis]
        a, b = nest.a_stride[axis], nest.b_stride[axis]
        if out:
            kept *= extent
        else:
            summed *= extent
        if count:
            inner = nest.extent[count - 1]
            if (
                a == nest.a_stride[count - 1] * inner
                and b == nest.b_stride[count - 1] * inner
                and out == nest.out_stride[count - 1] * inner
                and inner * extent <= TILE
            ):
                nest.extent[count - 1] = inner * extent
                continue
        nest.extent[count], nest.out_stride[count] = extent, out
        nest.a_stride[count], nest.b_stride[count] = a, b
        count += 1
    nest.size.axes, nest.size.kept, nest.size.summed = count, kept, summed


@kernel
def _choose_run(nest: Nest) -> int:
    """The longest axis along which every table is contiguous or constant, or -1."""
    size, run = nest.size, -1
    size.run, size.run_out, size.run_a, size.run_b = 1, 0, 0, 0
    for axis in range(size.axes):
        out, a, b = nest.out_stride[axis], nest.a_stride[axis], nest.b_stride[axis]
        if out <= 1 and a | b == 1 and nest.extent[axis] > size.run:
            run = axis
            size.run, size.run_out, size.run_a, size.run_b = nest.extent[axis], out, a, b
    return run


@kernel
def _add_to_tile(nest: Nest, axis: int) -> None:
    out, a, b = nest.out_stride[axis], nest.a_stride[axis], nest.b_stride[axis]
    first = 0 if out else TILE
    count = nest.size.tile_kept if out else nest.size.tile_summed
    for at in range(first + count, first + count * nest.extent[axis]):
        nest.tile_out[at] = nest.tile_out[at - count] + out
        nest.tile_a[at] = nest.tile_a[at - count] + a
        nest.tile_b[at] = nest.tile_b[at - count] + b
    if out:
        nest.size.tile_kept = count * nest.extent[axis]
    else:
        nest.size.tile_summed = count * nest.extent[axis]


@kernel
def _rank_by_locality(nest: Nest) -> None:
    """Put in `digits` a rank for each axis: the lower, the more it gains from being inside."""
    a_size = b_size = 1
    for axis in range(nest.size.axes):
        a_size *= nest.extent[axis] if nest.a_stride[axis] else 1
        b_size *= nest.extent[axis] if nest.b_stride[axis] else 1
    largest = max(a_size, b_size, nest.size.kept)
    for axis in range(nest.size.axes):
        out, a, b = nest.out_stride[axis], nest.a_stride[axis], nest.b_stride[axis]
        # An axis that the largest table lacks reuses it; one inside a cache line uses all the line.
        rank = a if a_size == largest else b if b_size == largest else out
        if 0 < out < _LINE and nest.size.kept > _CACHED_PRODUCTS:
            rank = min(rank, out)
        if 0 < a < _LINE and a_size > _CACHED_PRODUCTS:
            rank = min(rank, a)
        if 0 < b < _LINE and b_size > _CACHED_PRODUCTS:
            rank = min(rank, b)
        nest.digits[axis] = rank


@kernel
def _split_large(nest: Nest, run: int, parts: int) -> None:
    """Fill the tile with the most local axes, leaving outer ones to share among `parts`."""
    size = nest.size
    _rank_by_locality(nest)
    shareable = size.kept // (size.run if size.run_out else 1)
    for _ in range(size.axes):
        axis = -1
        for other in range(size.axes):
            if nest.digits[other] >= 0 and (axis < 0 or nest.digits[other] < nest.digits[axis]):
                axis = other
        nest.digits[axis] = -1
        if axis == run:
            continue
        extent, kept = nest.extent[axis], nest.out_stride[axis] > 0
        fits = (size.tile_kept if kept else size.tile_summed) * extent <= TILE
        fits = fits and size.tile_kept * size.tile_summed * size.run < _CACHED_PRODUCTS
        left = shareable // extent
        if fits and (not kept or left % parts == 0 or left >= 4 * parts):
            _add_to_tile(nest, axis)
            shareable = left if kept else shareable
            continue
        place = size.outer if kept else size.outer_summed
        for at in range(size.outer, place, -1):
            nest.outer[at] = nest.outer[at - 1]
        nest.outer[place] = axis
        size.outer += 1
        size.outer_summed += 0 if kept else 1


@kernel
def arrange(nest: Nest, parts: int) -> None:
    """Divide the fused axes into the run, the tile and the outer loops."""
    size = nest.size
    run = _choose_run(nest)
    size.tile_kept = size.tile_summed = 1
    size.outer = size.outer_summed = 0
    if size.kept > TILE or size.summed > TILE or parts > 1:
        _split_large(nest, run, parts)
        return
    for axis in range(size.axes):
        if axis != run:
            _add_to_tile(nest, axis)
