"""The tape's interpreter: one call runs every step for every row of findings."""

import math
from typing import NamedTuple

from sepset.algebra.kernels import costs
from sepset.algebra.kernels import records as op
from sepset.algebra.kernels.barren import Pruning, drop_barren
from sepset.algebra.kernels.choose import choose, locate_turn, record_turn, select
from sepset.algebra.kernels.counts import Counts, add_posterior
from sepset.algebra.kernels.helping import Board, dismiss_helpers
from sepset.algebra.kernels.records import WORDS, Draws, Nest, Tables
from sepset.algebra.kernels.reweigh import is_within, power, ratio_of, update
from sepset.algebra.kernels.scaling import is_zero, log_at, relative_weights, settle_logs, size_of
from sepset.algebra.kernels.step import clear, step
from sepset.native import Floats, Ints, Registers, entry, kernel, registers

_ENTRY_EFFORT = 16  # in products, of an entry or a draw that is handled on its own
_LOG_EFFORT = 4  # of a product in log space


@registers
class Cursor(Registers):
    row: int
    at: int  # the next instruction, or -1 before a row's findings are entered
    depth: int  # how many loops are open
    clock: int  # counts the loops' turns
    work: int  # products since the run began
    stale: int  # the wanted beliefs have changed
    in_logs: int  # give beliefs as log2 of their weight, not normalised


class Loops(NamedTuple):
    """The open loops, by depth. Together, the ranged ones count from `first` to `last`."""

    first: Ints
    last: Ints
    opened_at: Ints
    stop: Ints
    restore: Ints
    at_first: Ints  # all the loops outside this depth stand at their first digit
    at_last: Ints
    since: Ints  # the clock when the turn outside this depth began


class LoadedTape(NamedTuple):
    length: int
    tables: int
    prunes: bool  # some source may be barren
    code: Ints
    partner: Ints  # of each LOOP, its END
    runs: Ints  # of each instruction: something wanted depends on it
    needed: Ints
    sources: Tables  # as they are when present; each row starts from a copy
    absent: Ints  # of each source: it stands for 1


class Rows(NamedTuple):
    """Findings in and beliefs out, a row for each case."""

    rows: int
    findings: Ints
    width: int
    column: Ints  # of each variable: where its belief starts in a row, or -1 if it is not wanted
    beliefs: Floats
    totals: Floats  # log2


class Execution(NamedTuple):
    """All that the interpreter reads and writes."""

    tables: Tables
    nest: Nest
    draws: Draws
    tape: LoadedTape
    loops: Loops
    pruning: Pruning
    rows: Rows
    counts: Counts
    board: Board
    cursor: Cursor


@kernel
def _mark_needed(tape: LoadedTape, rows: Rows) -> None:
    for table in range(tape.tables):
        tape.needed[table] = 0
    last_run = tape.length
    for at in range(tape.length - 1, -1, -1):
        kind, out = tape.code[at * WORDS], tape.code[at * WORDS + 1]
        a, b = tape.code[at * WORDS + 2], tape.code[at * WORDS + 3]
        if kind == op.STEP or kind == op.CLEAR or kind == op.POWER:
            runs = tape.needed[out] > 0
        elif kind == op.SKIP_ZERO:
            runs = tape.needed[a] > 0
        elif kind == op.BELIEF:
            runs = rows.column[tape.code[at * WORDS + 4]] >= 0
        elif kind == op.LOOP:
            runs = last_run < tape.partner[at]
        else:
            runs = True
        tape.runs[at] = 1 if runs else 0
        if runs and kind != op.END:
            tape.needed[a] = tape.needed[b] = 1
            last_run = at


@kernel
def _enter_row(
    tables: Tables, tape: LoadedTape, pruning: Pruning, rows: Rows, cursor: Cursor
) -> None:
    sources, spare = tape.sources, False
    for variable in range(pruning.variables):
        state = tables.state[variable] = rows.findings[cursor.row * pruning.variables + variable]
        pruning.needed[variable] = 1 if state >= 0 or rows.column[variable] >= 0 else 0
        spare = spare or not pruning.needed[variable]
    for source in range(pruning.factors):
        pruning.dropped[source] = tape.absent[source]
    if spare and tape.prunes:
        drop_barren(tables.shapes, pruning)
        for variable in range(pruning.variables):
            if not pruning.uses[variable]:
                tables.state[variable] = 0
    for source in range(pruning.factors):
        like = op.UNIT if pruning.dropped[source] else source
        tables.start[source], tables.live[source] = sources.start[like], sources.live[like]
        tables.form[source], tables.exponent[source] = sources.form[like], sources.exponent[like]
        tables.low[source], tables.high[source] = sources.low[like], sources.high[like]


@kernel
def _read_belief(tables: Tables, rows: Rows, cursor: Cursor, table: int, variable: int) -> None:
    first = cursor.row * rows.width + rows.column[variable]
    count, fixed, beliefs = tables.cards[variable], tables.state[variable], rows.beliefs
    in_logs = cursor.in_logs > 0 or tables.form[table] == op.LOGS
    for state in range(count):
        if fixed >= 0:
            nothing, everything = (-math.inf, 0.0) if in_logs else (0.0, 1.0)
            beliefs[first + state] = everything if state == fixed else nothing
        elif in_logs:
            at = tables.start[table] + state
            beliefs[first + state] = log_at(tables, table, at) + tables.exponent[table]
        else:
            beliefs[first + state] = tables.arena[tables.start[table] + state]
    if cursor.in_logs:
        return
    if in_logs:
        relative_weights(beliefs, first, first + count, 1.0)
    total = 0.0
    for at in range(first, first + count):
        total += beliefs[at]
    for at in range(first, first + count if total else 0):
        beliefs[at] /= total


@kernel
def _open_loop(tables: Tables, loops: Loops, depth: int, variable: int, ranged: bool) -> bool:
    """Returns whether the loop has any turn to make."""
    fixed = loops.restore[depth] = tables.state[variable]
    first, stop = (fixed, fixed + 1) if fixed >= 0 else (0, tables.cards[variable])
    if ranged:
        first = max(first, loops.first[depth]) if loops.at_first[depth] else first
        stop = min(stop, loops.last[depth] + 1) if loops.at_last[depth] else stop
    if first < stop:
        tables.state[variable], loops.stop[depth] = first, stop
    return first < stop


@kernel
def _begin_turn(loops: Loops, cursor: Cursor, state: int, ranged: bool) -> None:
    depth = cursor.depth - 1
    cursor.clock += 1
    loops.since[depth + 1] = cursor.clock
    if ranged:
        loops.at_first[depth + 1] = loops.at_first[depth] if state == loops.first[depth] else 0
        loops.at_last[depth + 1] = loops.at_last[depth] if state == loops.last[depth] else 0


@kernel
def _control(tables: Tables, tape: LoadedTape, loops: Loops, cursor: Cursor, at: int) -> int:
    """Carry out a LOOP, END or SKIP_ZERO. Returns the next instruction."""
    kind, depth = tape.code[at * WORDS], cursor.depth
    opened_at = at if kind == op.LOOP else loops.opened_at[depth - 1]
    argument = tape.code[opened_at * WORDS + 4]
    variable, ranged = argument >> 1, argument & op.RANGED > 0
    if kind == op.SKIP_ZERO:
        zero = is_zero(tables, tape.code[at * WORDS + 2])
        return tape.partner[opened_at] if zero else at + 1
    if kind == op.LOOP:
        if not _open_loop(tables, loops, depth, variable, ranged):
            return tape.partner[at] + 1
        loops.opened_at[depth], cursor.depth = at, depth + 1
    elif tables.state[variable] + 1 < loops.stop[depth - 1]:
        tables.state[variable] += 1
    else:
        tables.state[variable], cursor.depth = loops.restore[depth - 1], depth - 1
        return at + 1
    _begin_turn(loops, cursor, tables.state[variable], ranged)
    return opened_at + 1


@kernel
def _select(execution: Execution, given: int, top: int, argument: int) -> None:
    tables, draws, loops, cursor = (
        execution.tables,
        execution.draws,
        execution.loops,
        execution.cursor,
    )
    outside, maximise = cursor.depth - (argument >> 1), argument & op.MAXIMISE > 0
    locate_turn(tables, execution.nest, draws, given, top)
    select(tables, draws, top, maximise, outside, (loops.since[outside], cursor.clock))
    for depth in range(outside, cursor.depth):
        variable = execution.tape.code[loops.opened_at[depth] * WORDS + 4] >> 1
        record_turn(tables, draws, variable, cursor.clock)


@kernel
def _run_row(execution: Execution) -> int:
    tables, nest, draws, tape = execution.tables, execution.nest, execution.draws, execution.tape
    loops, rows, cursor = execution.loops, execution.rows, execution.cursor
    code, size, counts = tape.code, nest.size, execution.counts
    while cursor.at < tape.length:
        if size.effort > op.BREATH:
            return op.BREATHER
        at = cursor.at
        kind, cursor.at = code[at * WORDS], at + 1
        if not tape.runs[at]:
            cursor.at = tape.partner[at] + 1 if kind == op.LOOP else at + 1
            continue
        out, a, b = code[at * WORDS + 1], code[at * WORDS + 2], code[at * WORDS + 3]
        argument = code[at * WORDS + 4]
        if kind == op.STEP:
            if size.resume:
                settle_logs(tables, out)
                size.resume = 0
                continue
            reason = step(tables, nest, (out, a, b), argument, execution.board)
            work = size.kept * size.summed + costs.STEP_OVERHEAD
            cursor.work += work
            size.effort += _LOG_EFFORT * work if size.logs else work
            if reason != op.DONE:
                cursor.at -= size.resume
                return reason
        elif kind == op.BELIEF:
            _read_belief(tables, rows, cursor, a, argument)
        elif kind == op.SEND and counts.ports:
            source = counts.source[argument >> 1]
            add_posterior(tables, nest, source, a, counts.weights[cursor.row], counts.sums)
        elif kind == op.UPDATE:
            update(tables, out, a, b, ratio_of(argument))
            size.effort += _ENTRY_EFFORT * size_of(tables, a)
        elif kind == op.POWER:
            power(tables, out, a, ratio_of(argument))
            size.effort += _ENTRY_EFFORT * size_of(tables, a)
        elif kind == op.STOP:
            if is_within(tables, a, b):
                loops.stop[cursor.depth - 1] = 0
        elif kind == op.CLEAR:
            clear(tables, out)
        elif kind == op.LOOP or kind == op.END or kind == op.SKIP_ZERO:
            cursor.at = _control(tables, tape, loops, cursor, at)
            size.effort += _ENTRY_EFFORT
        elif kind == op.TOTAL:
            rows.totals[cursor.row] = log_at(tables, a, tables.start[a]) + tables.exponent[a]
        elif kind == op.CHOOSE:
            choose(tables, nest, draws, (out, a, b), argument > 0, loops.since[cursor.depth])
            if size.resume:
                return op.UNFINISHED
        elif kind == op.BEGIN_SELECT:
            for draw in range(draws.draws):
                draws.weight[cursor.depth * draws.draws + draw] = -math.inf
        elif kind == op.SELECT:
            _select(execution, out, a, argument)
            size.effort += _ENTRY_EFFORT * draws.draws
        elif kind == op.SEND or kind == op.RECEIVE:
            return op.TRANSFER
    return op.DONE


@entry
def run(execution: Execution) -> int:
    """Go on from the cursor until the rows are done or Python is needed. Returns why it stopped."""
    tape, pruning, rows, cursor = (
        execution.tape,
        execution.pruning,
        execution.rows,
        execution.cursor,
    )
    size = execution.nest.size
    if cursor.stale:
        _mark_needed(tape, rows)
        cursor.stale = 0
    size.effort = 0
    while cursor.row < rows.rows:
        if cursor.at < 0:
            _enter_row(execution.tables, tape, pruning, rows, cursor)
            cursor.at = cursor.depth = 0
            size.effort += _ENTRY_EFFORT * (tape.length + pruning.variables)
        reason = _run_row(execution)
        if reason == op.UNFINISHED:
            cursor.at -= 1
        if reason != op.DONE:
            return reason
        cursor.row, cursor.at = cursor.row + 1, -1
    dismiss_helpers(execution.board)
    return op.DONE
