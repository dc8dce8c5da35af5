"""One step: lay out its loops, keep it in range, and run it or hand it to Python."""

from sepset.algebra.kernels import records as op
from sepset.algebra.kernels import tiling
from sepset.algebra.kernels.contract import contract_outer, contract_tile, count_tiles
from sepset.algebra.kernels.helping import Board, share_step, wants_helpers
from sepset.algebra.kernels.nest import add_axes, add_result, fuse
from sepset.algebra.kernels.records import ACCUMULATE, LOGS, MAXIMISE, Nest, Operands, Tables
from sepset.algebra.kernels.scaling import HUGE, TINY, centre, settle_logs, size_of, to_logs
from sepset.native import kernel
from sepset.native.primitives import exp2

PART_PRODUCTS = 1 << 13  # the fewest that are worth handing to another core
_PACKED_PRODUCTS = 1 << 10
_MATRIX_PRODUCTS = 1 << 23
_MATRIX_REUSE = 24.0  # products for each entry copied, from which BLAS pays for the copies


@kernel
def clear(tables: Tables, table: int) -> None:
    """Make a table an accumulator over all its free variables."""
    shape = tables.shape[table]
    last = tables.shapes.start[shape + 1] - 1
    live = 0
    for bit in range(last + 1 - tables.shapes.start[shape]):
        if tables.state[tables.shapes.variables[last - bit]] < 0:
            live |= 1 << bit
    tables.live[table], tables.form[table], tables.exponent[table] = live, op.BOUNDED, 0.0
    tables.low[table], tables.high[table] = 1.0, 0.0
    for at in range(tables.start[table], tables.start[table] + size_of(tables, table)):
        tables.arena[at] = 0.0


@kernel
def _stays_in_range(tables: Tables, nest: Nest, out: int, a: int, b: int) -> bool:
    """Whether no product can underflow or overflow. If so, record the bounds of `out`."""
    adds = nest.size.flags & ACCUMULATE and (tables.high[out] > 0.0 or tables.form[out] == LOGS)
    exponent = tables.exponent[a] + tables.exponent[b]
    if not adds:
        tables.exponent[out] = exponent
    nest.size.shift = int(exponent - tables.exponent[out])
    if tables.form[a] == LOGS or tables.form[b] == LOGS or (adds and tables.form[out] == LOGS):
        return False
    low, high = tables.low[a] * tables.low[b], tables.high[a] * tables.high[b] * nest.size.summed
    if not (low >= TINY and high <= HUGE):
        return False
    if adds:
        scale = exp2(nest.size.shift)
        low, high = min(low * scale, tables.low[out]), high * scale + tables.high[out]
        if not (low >= TINY and high <= HUGE):
            return False
    tables.form[out], tables.low[out], tables.high[out] = op.BOUNDED, low, high
    return True


@kernel
def suits_blas(rows: float, columns: float, summed: float) -> bool:
    copies = 1 / rows + 1 / columns + 1 / summed
    return rows * columns * summed >= _MATRIX_PRODUCTS and copies * _MATRIX_REUSE < 1


@kernel
def step(tables: Tables, nest: Nest, operands: Operands, flags: int, board: Board) -> int:
    """Returns DONE, or the kind of large step that the nest is left ready for.

    If that sets `resume`, its result is in logs and must be settled afterwards.
    """
    out, a, b = operands
    size = nest.size
    size.axes, size.flags, size.logs = 0, flags, 0
    size.a = add_axes(tables, nest, a, nest.a_stride)
    size.b = add_axes(tables, nest, b, nest.b_stride)
    if flags & ACCUMULATE:
        size.out = add_axes(tables, nest, out, nest.out_stride)
    else:
        size.out = tables.start[out]
        add_result(tables, nest, out)
    fuse(nest)

    if not _stays_in_range(tables, nest, out, a, b):
        centre(tables, a)
        centre(tables, b)
        if flags & ACCUMULATE:
            centre(tables, out)
        if not _stays_in_range(tables, nest, out, a, b):
            if flags & ACCUMULATE:
                to_logs(tables, out)
            tables.form[out] = LOGS
            size.logs = op.OUT_IN_LOGS
            size.logs |= op.A_IN_LOGS if tables.form[a] == LOGS else 0
            size.logs |= op.B_IN_LOGS if tables.form[b] == LOGS else 0

    products, rows, columns = size.kept * size.summed, 1, 1
    if products >= _PACKED_PRODUCTS:
        rows, columns = tiling.rows_and_columns(nest)
        if not flags & MAXIMISE and not size.logs and suits_blas(rows, columns, size.summed):
            return op.MATRIX_STEP
    run, parts = tiling.choose_run(nest), 1
    if products >= board.sharing.least_products:
        parts = max(min(board.threads, products // PART_PRODUCTS), 1)
    tiling.arrange(nest, run, columns > 1 and tiling.packing_pays(nest, rows, columns), parts)
    must_settle = size.logs > 0 and not flags & ACCUMULATE
    is_shared = parts > 1 and size.outer > size.outer_summed
    if is_shared:
        board.sharing.parts = parts
    if products > op.BREATH or (is_shared and wants_helpers(board, products)):
        size.resume = 1 if must_settle else 0
        return op.SHARED_STEP if products > op.BREATH else op.WANTS_HELPERS
    if is_shared:
        share_step(tables.arena, nest, board)
    elif size.outer:
        contract_outer(tables.arena, nest, nest.digits, nest.panel, 0, count_tiles(nest))
    else:
        adds = flags & ACCUMULATE > 0
        contract_tile(tables.arena, nest, (size.out, size.a, size.b), adds, nest.panel)
    if must_settle:
        settle_logs(tables, out)
    return op.DONE
