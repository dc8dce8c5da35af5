"""Removing each literal without which a clause still holds in all solutions."""

from typing import NamedTuple

from sepset.methods.counting.kernels.learning import keep_learnt
from sepset.methods.counting.kernels.repair import REFUTED, SATISFIED, Solver, add_literal
from sepset.methods.counting.kernels.trail import Lists, undo_to
from sepset.native import Ints, entry, kernel

UNTRIED, NEEDED, SPARE = range(3)


class Round(NamedTuple):
    clauses: Lists
    verdicts: Ints  # of each of their literals
    order: Ints  # of the clauses to try
    length: int
    patience: int  # work for one literal


@kernel
def _try_without(solver: Solver, turn: Round, clause: int, place: int) -> int:
    """Look for a solution in which all the clause's other literals are false."""
    trail, clauses = solver.trail, turn.clauses
    most_work, outcome = trail.marks.work + turn.patience, SATISFIED
    for at in range(clauses.start[clause], clauses.start[clause + 1]):
        if at != place and turn.verdicts[at] != SPARE and outcome == SATISFIED:
            outcome = add_literal(solver, clauses.items[at] ^ 1, most_work)
    solver.attempt.level = 0
    undo_to(trail, 0)
    return SPARE if outcome == REFUTED else NEEDED if outcome == SATISFIED else UNTRIED


@kernel
def _shorten(solver: Solver, turn: Round, clause: int) -> None:
    first, end, size = turn.clauses.start[clause], turn.clauses.start[clause + 1], 0
    is_shorter = False
    for place in range(first, end):
        if turn.verdicts[place] == UNTRIED:
            turn.verdicts[place] = _try_without(solver, turn, clause, place)
            is_shorter |= turn.verdicts[place] == SPARE
    if is_shorter:  # it may be the lemma that others need
        for place in range(first, end):
            solver.learning.learnt[size] = turn.clauses.items[place]
            size += turn.verdicts[place] != SPARE
        keep_learnt(solver.trail, solver.learning, size)


@entry
def shorten_each(solver: Solver, turn: Round, first: int, most_work: int) -> int:
    """Returns the place in `order` at which to go on."""
    while first < turn.length and solver.trail.marks.work <= most_work:
        _shorten(solver, turn, turn.order[first])
        first += 1
    return first
