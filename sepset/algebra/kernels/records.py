"""The records that the algebra's kernels work on, and the instructions of a tape."""

from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np

from sepset.native import Floats, Ints, Registers, registers

# An instruction is five words: the operation, a table to write, two to read, and an argument.
WORDS = 5
UNIT = 0  # the table that holds only 1; it also fills the places that an operation does not use

STEP = 0  # out = a times b, less the variables that out lacks; the argument holds the flags below
CLEAR = 1  # make out an accumulator of zeros
LOOP = 2  # fix a variable to each of its states in turn; argument: 2 * variable + RANGED
END = 3  # close the innermost loop
SKIP_ZERO = 4  # go on to the next state of the innermost loop if a is all zero
CHOOSE = 5  # given out's variables, pick the other variables of a and b; flags as for STEP
BEGIN_SELECT = 6  # the loops that open next compete for each draw
SELECT = 7  # move draws to this assignment, by its weight in a; argument: 2 * loops + MAXIMISE
BELIEF = 8  # read a as the belief of the argument, a variable
TOTAL = 9  # read a as the total weight
PASS = 10  # no work: hands the choices of a separator from the writer of out to the reader of a
POWER = 11  # out = a to a power; the argument is a ratio, numerator * 2**32 + denominator
UPDATE = 12  # out = a normalised, damped by the ratio; b, once cleared, keeps the largest change
STOP = 13  # make this the innermost loop's last turn if a <= b; out only names the cluster
SEND = 14  # pause, for a to be sent; argument: 2 * port + CHOICES
RECEIVE = 15  # pause, for out to be filled; argument as for SEND

MAXIMISE = 1
ACCUMULATE = 2
RANGED = 1  # the loop is a digit of the number by which assignments are shared out
CHOICES = 1  # what travels is the states chosen for the table's variables, not its values

# The forms of a table. An entry is `value * 2**exponent`, or in log form `2**(value + exponent)`.
BOUNDED = 0  # `low` and `high` enclose the values that are not zero
MEASURED = 1  # they are exact, and the values are centred on 1
LOGS = 2
OUT_IN_LOGS, A_IN_LOGS, B_IN_LOGS = 1, 2, 4

# Why a run returned to Python.
DONE = 0
TRANSFER = 1  # the instruction before the cursor is a SEND or a RECEIVE
BREATHER = 2  # so that Python can see signals and show progress
SHARED_STEP = 3  # the nest is too long to run without a pause
MATRIX_STEP = 4  # the nest is worth BLAS
UNFINISHED = 5  # a breather within an instruction, which the next call takes up
WANTS_HELPERS = 6  # the nest could be shared with more threads than are awake

BREATH = 1 << 25  # products, or as much other work, between returns to Python

# A kernel cannot make a record, so what it works out for another travels in a plain tuple.
Operands = tuple[int, int, int]  # out, a and b, as tables
Offsets = tuple[int, int, int]  # places in the arena for out, a and b
Span = tuple[int, int]  # the first place in one of a tile's lists, and how many
Writing = tuple[float, bool, bool]  # the scale; whether to add to what is there; to maximise


class Scopes(NamedTuple):
    """Lists of variables: list i is `variables[start[i] : start[i + 1]]`, the last fastest."""

    start: Ints
    variables: Ints

    @classmethod
    def of(cls, lists: Sequence[Sequence[int]]) -> "Scopes":
        start = np.fromiter(accumulate(map(len, lists), initial=0), np.int64)
        return cls(start, np.fromiter(chain.from_iterable(lists), np.int64))

    def tuples(self, stop: int, first: int = 0) -> list[tuple[int, ...]]:
        start = self.start[first : stop + 1].tolist()
        variables = tuple(self.variables[: start[-1]].tolist())
        return [variables[begin:end] for begin, end in pairwise(start)]


class Instructions(NamedTuple):
    length: int
    code: Ints
    cards: Ints
    shapes: Scopes
    shape: Ints  # of each table


def has_many_instructions(instructions: Instructions) -> bool:
    """Whether a pass over them could keep Ctrl-C waiting."""
    return instructions.length > 1 << 17


class Tables(NamedTuple):
    """Every table of a tape, in one arena.

    A table stores only its `live` axes, a bit for each from the innermost. An axis is not live if
    its variable was fixed when the table was written, or if neither operand depended on it. So
    one tape serves any findings, and each finding shrinks the tables that it touches.
    """

    cards: Ints
    state: Ints  # of each variable: fixed by a finding or a loop, or -1
    shapes: Scopes
    shape: Ints
    start: Ints
    live: Ints
    form: Ints
    exponent: Floats
    low: Floats
    high: Floats
    arena: Floats


@registers
class NestSize(Registers):
    axes: int
    out: int  # where each table starts
    a: int
    b: int
    flags: int
    shift: int  # the power of two that brings a product to the scale of out
    logs: int  # 0, or for a step in log space, OUT_IN_LOGS and the operands' flags
    kept: int  # how many entries are written
    summed: int  # how many products go into each
    run: int  # the extent of the axis that the lanes follow
    run_out: int  # its stride in each table, 0 or 1
    run_a: int
    run_b: int
    tile_kept: int
    tile_summed: int
    tile_columns: int  # 0 unless the step is packed
    outer_summed: int  # how many of the outer axes are summed; they come first
    outer: int
    resume: int  # where an unfinished instruction goes on; otherwise 0
    effort: int  # in products, since the last return to Python


class Nest(NamedTuple):
    """The loops of one step: outer axes, a tile of listed offsets, and a contiguous run."""

    size: NestSize
    slot: Ints  # of each variable: its axis, or -1
    variable: Ints
    extent: Ints
    out_stride: Ints
    a_stride: Ints
    b_stride: Ints
    outer: Ints
    digits: Ints
    tile_out: Ints  # these three hold TILE places each for kept, summed and column offsets
    tile_a: Ints
    tile_b: Ints
    panel: Floats  # room for one thread to pack in


MAX_AXES = 192
TILE = 512
PANEL_ROWS, PANEL_DEPTH = 64, 128
PANEL_SPARE = (PANEL_ROWS + 4) * PANEL_DEPTH + 4 * PANEL_ROWS  # from here on, for log space
PANEL = PANEL_SPARE + 4 * PANEL_ROWS


class Draws(NamedTuple):
    """Assignments that the pass back builds: one for a maximum, many for samples."""

    draws: int
    variables: int
    chosen: Ints  # a row for each variable, of its state in each draw
    stamp: Ints  # when each draw last moved to another assignment of a loop
    weight: Floats  # log2 of what each draw has met so far, a row for each depth of loop
    a_at: Ints
    b_at: Ints
    group: Ints
    stream: Ints
