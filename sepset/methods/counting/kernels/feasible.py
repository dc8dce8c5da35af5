"""Drawing from a guide, but only among the states that some solution has. No draw is wasted."""

from typing import NamedTuple

from sepset.methods.counting.kernels.repair import (
    SATISFIED,
    UNDECIDED,
    Solver,
    add_literal,
)
from sepset.methods.counting.kernels.trail import undo_to
from sepset.methods.kernels.propose import Samples, draw_state, mix
from sepset.methods.kernels.records import Guide
from sepset.native import Floats, Ints, Registers, entry, kernel, registers
from sepset.native.primitives import log2

_WORK_PER_LEVEL = 200


@registers
class Cursor(Registers):
    row: int
    level: int  # of the guide
    state: int  # the next to test; one past the last once a state is drawn
    trail_level: int  # before this level of the guide
    root_level: int


class Drawing(NamedTuple):
    cursor: Cursor
    first_state: Ints
    state_literals: Ints  # -1 is true and -2 false
    states: Ints  # of the sample at hand
    allowed: Floats  # 1 or 0 for each state of the variable at hand
    mixture: Floats
    stream: Ints


@kernel
def _draw(guide: Guide, drawing: Drawing, variable: int) -> float:
    """Returns log2 of the chance of the state that it drew."""
    mixture, count, total = drawing.mixture, guide.cards[variable], 0.0
    mix(guide, drawing.cursor.level, drawing.states, mixture)
    for state in range(count):
        # A guide never rules out what is allowed, but its chance may underflow.
        mixture[state] = max(mixture[state], 1e-300) * drawing.allowed[state]
        total += mixture[state]
    for state in range(count):
        mixture[state] /= total
    drawing.states[variable] = draw_state(mixture, count, drawing.stream)
    return log2(mixture[drawing.states[variable]])


@entry
def draw_feasible(
    guide: Guide, solver: Solver, drawing: Drawing, samples: Samples, most_work: int
) -> int:
    """Go on from the cursor. Returns `SATISFIED` once every row is drawn."""
    cursor, marks = drawing.cursor, solver.trail.marks
    while cursor.row < samples.rows:
        if marks.work > most_work:
            return UNDECIDED
        variable = guide.variable[cursor.level]
        count = guide.cards[variable]
        if cursor.state == count:
            samples.chances[cursor.row] += _draw(guide, drawing, variable)
            cursor.state += 1
        state = cursor.state if cursor.state < count else drawing.states[variable]
        literal = drawing.state_literals[drawing.first_state[variable] + state]
        outcome = add_literal(solver, literal, most_work) if literal >= 0 else SATISFIED
        if outcome >= UNDECIDED:  # or out of room
            return outcome
        if cursor.state < count:
            drawing.allowed[state] = outcome == SATISFIED and literal >= -1
            undo_to(solver.trail, cursor.trail_level)
            cursor.state += 1
            continue
        samples.states[cursor.row * samples.variables + variable] = state
        cursor.level, cursor.state = cursor.level + 1, 0
        marks.work += _WORK_PER_LEVEL
        if cursor.level == guide.levels:
            cursor.row, cursor.level = cursor.row + 1, 0
            undo_to(solver.trail, cursor.root_level)
        cursor.trail_level = marks.level
    return SATISFIED
