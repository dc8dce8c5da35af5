"""From three tables to the axes of one step."""

from sepset.algebra.kernels.records import TILE, Nest, Tables
from sepset.native import Ints, kernel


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
def turn(nest: Nest, axis: int, digit: int) -> bool:
    """Move the nest's own offsets one place along an axis. False if they went back to its start."""
    move = 1 if nest.digits[digit] + 1 < nest.extent[axis] else -nest.digits[digit]
    nest.digits[digit] += move
    nest.size.out += move * nest.out_stride[axis]
    nest.size.a += move * nest.a_stride[axis]
    nest.size.b += move * nest.b_stride[axis]
    return move > 0


@kernel
def next_entry(nest: Nest) -> None:
    """Move to the next combination of all the axes, or back to the first."""
    for axis in range(nest.size.axes):
        if turn(nest, axis, axis):
            return
