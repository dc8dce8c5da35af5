"""A walk over solutions, which shows most variables to be neither fixed nor equal to another."""

from sepset.algebra.kernels.chance import random_bits
from sepset.methods.counting.kernels.repair import (
    NO_ROOM,
    REFUTED,
    SATISFIED,
    Solver,
    begin_attempt,
    repair,
)
from sepset.methods.counting.kernels.trail import NO_CLAUSE, assign, propagate, undo_to
from sepset.native import Ints, entry, kernel


@kernel
def _flip(solver: Solver, variable: int, stream: Ints, patience: int) -> int:
    solver.stamp[0] = random_bits(stream)
    begin_attempt(solver, solver.witness[variable] ^ 1)
    outcome = repair(solver, solver.trail.marks.work + patience)
    undo_to(solver.trail, 0)
    return outcome


@entry
def fix(solver: Solver, literal: int) -> None:
    """Every solution has this literal."""
    if not solver.trail.truth[literal]:
        assign(solver.trail, literal, NO_CLAUSE)
        propagate(solver.trail)


@entry
def flip_each(solver: Solver, first: int, stream: Ints, patience: int, most_work: int) -> int:
    """Try to change each variable and change it back, and fix those that cannot change.

    Variables that are equal in all solutions end with equal `changes`. Returns the next variable.
    """
    trail = solver.trail
    for variable in range(first, trail.variables):
        if trail.marks.work > most_work:
            return variable
        if trail.truth[2 * variable]:
            continue
        outcome = _flip(solver, variable, stream, patience)
        if outcome == SATISFIED:
            outcome = _flip(solver, variable, stream, patience)
        elif outcome == REFUTED:
            assign(trail, solver.witness[variable], NO_CLAUSE)
            propagate(trail)
        if outcome == NO_ROOM:
            break
    return trail.variables
