"""Dividing a step's fused axes into a run, a tile and outer loops."""

from sepset.algebra.kernels.records import A_IN_LOGS, B_IN_LOGS, PANEL_DEPTH, PANEL_ROWS, TILE, Nest
from sepset.native import kernel
from sepset.native.primitives import LANES

_CACHED_PRODUCTS = 1 << 14  # a tile this large still works from the nearest caches
_RESCALED_REUSE = 8  # columns times terms, from which packing pays in log space
_LINE = 8  # values in a cache line
_KEPT, _SUMMED, _COLUMN, _BATCH = range(4)

# Nanoseconds, of which only the ratios matter here.
_COPY = 0.45
_SCALAR_PRODUCT = 0.45
_RUN_PRODUCTS = 0.9  # for one turn of the lanes
_PACKED_PRODUCT = 0.035
_PACKED_TILE = 100  # to begin one
_LANE_SUM = 2  # to add up the lanes


@kernel
def choose_run(nest: Nest) -> int:
    """The longest axis along which every table is contiguous or constant, or -1."""
    size, run = nest.size, -1
    size.run, size.run_out, size.run_a, size.run_b = 1, 0, 0, 0
    for axis in range(size.axes):
        out, a, b = nest.out_stride[axis], nest.a_stride[axis], nest.b_stride[axis]
        if out <= 1 and a | b == 1 and nest.extent[axis] > size.run:
            run = axis
            size.run, size.run_out, size.run_a, size.run_b = nest.extent[axis], out, a, b
    if size.logs and size.run < (LANES // 2 if size.run_out else LANES):
        size.run, size.run_out, size.run_a, size.run_b = 1, 0, 0, 0
        return -1  # powers and logs cost so much that copying into full lanes pays
    return run


@kernel
def rows_and_columns(nest: Nest) -> tuple[int, int]:
    """How many kept entries only a tells apart, and only b. It swaps them to have fewer columns."""
    rows = columns = 1
    for axis in range(nest.size.axes):
        role = _role(nest, axis, True)
        rows *= nest.extent[axis] if role == _KEPT else 1
        columns *= nest.extent[axis] if role == _COLUMN else 1
    if columns > rows:
        nest.size.a, nest.size.b = nest.size.b, nest.size.a
        if (nest.size.logs & A_IN_LOGS > 0) != (nest.size.logs & B_IN_LOGS > 0):
            nest.size.logs ^= A_IN_LOGS | B_IN_LOGS
        for axis in range(nest.size.axes):
            nest.a_stride[axis], nest.b_stride[axis] = nest.b_stride[axis], nest.a_stride[axis]
    return max(rows, columns), min(rows, columns)


@kernel
def packing_pays(nest: Nest, rows: int, columns: int) -> bool:
    size = nest.size
    if size.logs:
        return size.summed > 1 and rows >= LANES // 2 and columns * size.summed > _RESCALED_REUSE
    padding = (rows + (-rows) % LANES) / rows * (columns + (-columns) % 4) / columns
    copies = 1 / min(rows, PANEL_ROWS) + 1 / columns + 1 / min(size.summed, PANEL_DEPTH)
    packed = _PACKED_PRODUCT * padding + _COPY * copies
    packed += _PACKED_TILE / (rows * columns * size.summed)
    direct = _RUN_PRODUCTS * ((size.run + LANES - 1) // LANES) / size.run
    if not size.run_out:  # these read two lines a turn, and end by adding their lanes up
        direct = 2 * direct + _LANE_SUM / size.summed
    return packed < (_SCALAR_PRODUCT if size.run == 1 else direct)


@kernel
def _role(nest: Nest, axis: int, packed: bool) -> int:
    if not nest.out_stride[axis]:
        return _SUMMED
    if not packed or (nest.a_stride[axis] and not nest.b_stride[axis]):
        return _KEPT
    return _COLUMN if nest.b_stride[axis] and not nest.a_stride[axis] else _BATCH


@kernel
def _listed(nest: Nest, role: int) -> int:
    size = nest.size
    if role == _KEPT:
        return size.tile_kept
    return size.tile_summed if role == _SUMMED else size.tile_columns


@kernel
def _add_to_tile(nest: Nest, axis: int, role: int, extent: int) -> None:
    out, a, b = nest.out_stride[axis], nest.a_stride[axis], nest.b_stride[axis]
    first, count = role * TILE, _listed(nest, role)
    for at in range(first + count, first + count * extent):
        nest.tile_out[at] = nest.tile_out[at - count] + out
        nest.tile_a[at] = nest.tile_a[at - count] + a
        nest.tile_b[at] = nest.tile_b[at - count] + b
    if role == _KEPT:
        nest.size.tile_kept = count * extent
    elif role == _SUMMED:
        nest.size.tile_summed = count * extent
    else:
        nest.size.tile_columns = count * extent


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
def _part_that_fits(nest: Nest, axis: int, role: int, kept: int) -> int:
    """The largest divisor of an axis's extent that fits in a tile of so many `kept` entries."""
    size, extent = nest.size, nest.extent[axis]
    room = TILE // (kept if role == _KEPT else _listed(nest, role)) if role != _BATCH else 1
    if not size.tile_columns:
        room = min(room, 4 * _CACHED_PRODUCTS // (kept * size.tile_summed * size.run))
    elif role == _KEPT:
        room = min(room, 2 * PANEL_ROWS // kept)
    for part in range(min(room, extent), 1, -1):
        if extent % part == 0:
            return part
    return 1


@kernel
def _part_that_leaves_enough(whole: int, shareable: int, parts: int) -> int:
    """The largest divisor of `whole` after which the tiles can still be shared evenly."""
    for part in range(whole, 1, -1):
        if whole % part == 0:
            left = shareable // part
            if left % parts == 0 or left >= 4 * parts:
                return part
    return 1


@kernel
def _take_most_local(nest: Nest) -> int:
    """The axis of lowest rank that has not been taken."""
    axis = -1
    for other in range(nest.size.axes):
        if nest.digits[other] >= 0 and (axis < 0 or nest.digits[other] < nest.digits[axis]):
            axis = other
    nest.digits[axis] = -1
    return axis


@kernel
def _add_outer(nest: Nest, axis: int, is_summed: bool) -> None:
    size = nest.size
    place = size.outer_summed if is_summed else size.outer
    for at in range(size.outer, place, -1):
        nest.outer[at] = nest.outer[at - 1]
    nest.outer[place] = axis
    size.outer += 1
    size.outer_summed += 1 if is_summed else 0


@kernel
def _split_large(nest: Nest, run: int, parts: int) -> None:
    """Fill the tile with the most local axes, leaving outer ones to share among `parts`.

    The summed axes are split as they would be for one part, so that sharing changes no rounding.
    """
    size, kept_unshared = nest.size, 1
    _rank_by_locality(nest)
    shareable = size.kept // (size.run if run >= 0 and size.run_out else 1)
    for _ in range(size.axes):
        axis = _take_most_local(nest)
        if axis == run:
            continue
        role = _role(nest, axis, size.tile_columns > 0)
        part = _part_that_fits(nest, axis, role, kept_unshared)
        kept_unshared *= part if role == _KEPT else 1
        if parts > 1 and role != _SUMMED:
            part = _part_that_leaves_enough(part, shareable, parts)
        if part > 1:
            _add_to_tile(nest, axis, role, part)
            shareable //= 1 if role == _SUMMED else part
            nest.extent[axis] //= part
            nest.out_stride[axis] *= part
            nest.a_stride[axis] *= part
            nest.b_stride[axis] *= part
        if nest.extent[axis] > 1:
            _add_outer(nest, axis, role == _SUMMED)


@kernel
def arrange(nest: Nest, run: int, packed: bool, parts: int) -> None:
    size = nest.size
    size.tile_kept = size.tile_summed = 1
    size.tile_columns = 1 if packed else 0
    size.outer = size.outer_summed = 0
    is_large = max(size.kept, size.summed) > TILE or size.kept * size.summed > _CACHED_PRODUCTS
    if packed or is_large:
        _split_large(nest, -1 if packed else run, parts)
        return
    for axis in range(size.axes):
        if axis != run:
            _add_to_tile(nest, axis, _role(nest, axis, False), nest.extent[axis])
