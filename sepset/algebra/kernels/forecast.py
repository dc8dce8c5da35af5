"""Predicting a tape's time from its instructions. benchmarks/large.py checks the rates."""

from sepset.algebra.kernels import costs
from sepset.algebra.kernels import records as op
from sepset.algebra.kernels.records import WORDS, Instructions, has_many_instructions
from sepset.algebra.kernels.step import PART_PRODUCTS, suits_blas
from sepset.native import Floats, Ints, kernel, long_entry

# What `forecast` writes.
PRODUCTS, WORK, SECONDS, SHAREABLE_SECONDS = range(4)

# A variable's mark has a bit for each table of a step that holds it, or says that a loop fixes it.
_OUT, _A, _B, _FIXED = 1, 2, 4, 8
MARKS = _FIXED


@kernel
def _measure(instructions: Instructions, at: int, count: int, marks: Ints, sizes: Floats) -> None:
    """For each mark, the joint states of the variables that have it in the first `count` tables."""
    start, variables = instructions.shapes.start, instructions.shapes.variables
    for mark in range(MARKS):
        sizes[mark] = 1.0
    for operand in range(count):
        shape = instructions.shape[instructions.code[at + 1 + operand]]
        for axis in range(start[shape], start[shape + 1]):
            marks[variables[axis]] |= 1 << operand
    for operand in range(count):
        shape = instructions.shape[instructions.code[at + 1 + operand]]
        for axis in range(start[shape], start[shape + 1]):
            variable = variables[axis]
            if 0 < marks[variable] < _FIXED:
                sizes[marks[variable]] *= instructions.cards[variable]
            marks[variable] &= _FIXED


@long_entry(has_many_instructions)
def forecast(
    instructions: Instructions, marks: Ints, open_loops: Ints, sizes: Floats, figures: Floats
) -> None:
    """An upper bound in that it expects no findings and no turn skipped for being zero."""
    code, cards, turns, depth = instructions.code, instructions.cards, 1.0, 0
    for at in range(0, instructions.length * WORDS, WORDS):
        if code[at] == op.LOOP:
            variable = open_loops[depth] = code[at + 4] >> 1
            marks[variable], turns, depth = _FIXED, turns * cards[variable], depth + 1
        elif code[at] == op.END:
            variable = open_loops[depth - 1]
            marks[variable], turns, depth = 0, turns / cards[variable], depth - 1
        elif code[at] == op.POWER or code[at] == op.UPDATE:
            _measure(instructions, at, 1, marks, sizes)
            figures[SECONDS] += turns * sizes[_OUT] * costs.REWEIGH_SECONDS
        elif code[at] == op.STEP:
            _measure(instructions, at, 3, marks, sizes)
            batch = sizes[_OUT] * sizes[_OUT | _A | _B]
            rows, columns, inner = sizes[_OUT | _A], sizes[_OUT | _B], sizes[_A | _B]
            summed = sizes[_A] * sizes[_B] * inner
            products = batch * rows * columns * summed
            entries = batch * (rows * columns + (rows * sizes[_A] + columns * sizes[_B]) * inner)
            seconds = products * costs.PRODUCT_SECONDS + entries * costs.ENTRY_SECONDS
            shareable = max(1 - PART_PRODUCTS / products, 0.0)
            if not code[at + 4] & op.MAXIMISE and suits_blas(rows, columns, summed):
                seconds = products * costs.BLAS_PRODUCT_SECONDS + entries * costs.BLAS_ENTRY_SECONDS
            elif entries > costs.CACHED_ENTRIES:
                shareable *= costs.UNCACHED_SHARING
            figures[PRODUCTS] += turns * products
            figures[WORK] += turns * (products + costs.STEP_OVERHEAD)
            figures[SECONDS] += turns * (seconds + costs.STEP_SECONDS)
            figures[SHAREABLE_SECONDS] += turns * seconds * shareable
