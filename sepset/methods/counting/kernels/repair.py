"""Keeping one solution, the witness, in step with the trail.

After a decision, only the clauses that relied on a changed value are looked at, so the cost is
that of the change and not of the formula. Conflicts are learnt from, which makes it complete.
"""

from typing import NamedTuple

from sepset.methods.counting.kernels.learning import Learning, keep_learnt, learn
from sepset.methods.counting.kernels.trail import (
    NO_CLAUSE,
    Lists,
    Trail,
    assign,
    decide,
    propagate,
    undo_to,
)
from sepset.native import Ints, Registers, entry, inlined, kernel, registers

SATISFIED, REFUTED, UNDECIDED, NO_ROOM = range(4)
_NONE = -1
_RECENT_CLAUSES = 24  # that may suggest a decision
_RESTART = 64  # conflicts


@registers
class Attempt(Registers):
    level: int  # of the literal that is being tried
    checked: int  # literals of the trail
    conflicts: int


class Solver(NamedTuple):
    """Invariant: between attempts, `witness` satisfies the formula and agrees with the trail."""

    trail: Trail
    learning: Learning
    attempt: Attempt
    uses: Lists  # of each literal: the given long clauses that hold it
    witness: Ints  # of each variable: its true literal
    changes: Ints  # of each variable: the exclusive or of `stamp` at each of its changes
    stamp: Ints


@kernel
def begin_attempt(solver: Solver, literal: int) -> None:
    attempt, marks = solver.attempt, solver.trail.marks
    attempt.checked, attempt.conflicts = marks.assigned, 0
    decide(solver.trail, literal)
    attempt.level = marks.level


@kernel
def repair(solver: Solver, most_work: int) -> int:
    """Go on with the attempt. If it is `REFUTED`, its level is undone."""
    trail, attempt = solver.trail, solver.attempt
    while trail.marks.work <= most_work:
        conflict = propagate(trail)
        if conflict != NO_CLAUSE:
            outcome = _resolve(solver, conflict)
            if outcome != UNDECIDED:
                return outcome
            continue
        literal = _from_recent_clause(solver) if attempt.conflicts else _NONE
        if literal == _NONE:
            literal = _from_broken_clause(solver)
        if literal == _NONE:
            _adopt(solver)
            return SATISFIED
        decide(trail, literal)
    return UNDECIDED


@inlined
def _adopt(solver: Solver) -> None:
    trail = solver.trail
    for at in range(trail.level_start[solver.attempt.level], trail.marks.assigned):
        literal = trail.literals[at]
        if solver.witness[literal >> 1] != literal:
            solver.witness[literal >> 1] = literal
            solver.changes[literal >> 1] ^= solver.stamp[0]
    undo_to(trail, solver.attempt.level)


@kernel
def _resolve(solver: Solver, conflict: int) -> int:
    trail, learning, attempt = solver.trail, solver.learning, solver.attempt
    size = learn(trail, learning, conflict)
    is_refuted = trail.marks.level == attempt.level
    implied_at = trail.level[learning.learnt[1] >> 1] if size > 1 else 0
    undo_to(trail, attempt.level - 1 if is_refuted else max(implied_at, attempt.level))
    clause = keep_learnt(trail, learning, size)
    if clause == NO_CLAUSE:
        return NO_ROOM
    if is_refuted:
        return REFUTED
    attempt.conflicts += 1
    attempt.checked = trail.level_start[attempt.level]
    if attempt.conflicts % _RESTART == 0 and implied_at > attempt.level:
        undo_to(trail, attempt.level)
    else:
        assign(trail, learning.learnt[0], clause)
    return UNDECIDED


@kernel
def _from_recent_clause(solver: Solver) -> int:
    """Stay with the conflicts: take the witness's value of a variable in a new, open clause."""
    last = solver.trail.marks.clauses - 1
    count = min(solver.attempt.conflicts, _RECENT_CLAUSES, last + 1 - solver.learning.given)
    for clause in range(last, last - count, -1):
        literal = _most_active(solver, clause, False)
        if literal != _NONE:
            return solver.witness[literal >> 1]
    return _NONE


@kernel
def _from_broken_clause(solver: Solver) -> int:
    """A literal that mends a clause which neither the trail nor the witness satisfies."""
    trail, attempt, uses = solver.trail, solver.attempt, solver.uses
    while attempt.checked < trail.marks.assigned:
        lost = trail.literals[attempt.checked] ^ 1
        if solver.witness[lost >> 1] == lost:
            for at in range(uses.start[lost], uses.start[lost + 1]):
                literal = _most_active(solver, uses.items[at], True)
                if literal != _NONE:
                    return literal
        attempt.checked += 1
    return _NONE


@inlined
def _most_active(solver: Solver, clause: int, trusts_witness: bool) -> int:
    """Of a clause's open literals, unless it is satisfied."""
    trail, best = solver.trail, _NONE
    trail.marks.work += 12
    for at in range(trail.clauses.start[clause], trail.clauses.start[clause + 1]):
        literal = trail.clauses.items[at]
        if trail.truth[literal] > 0:
            return _NONE
        if not trail.truth[literal]:
            if trusts_witness and solver.witness[literal >> 1] == literal:
                return _NONE
            if best == _NONE or trail.activity[literal >> 1] > trail.activity[best >> 1]:
                best = literal
    return best


@kernel
def add_literal(solver: Solver, literal: int, most_work: int) -> int:
    """Add a literal to the trail if some solution allows it. Call again while it is `UNDECIDED`."""
    if solver.attempt.level <= 0:
        if solver.trail.truth[literal]:
            return SATISFIED if solver.trail.truth[literal] > 0 else REFUTED
        begin_attempt(solver, literal)
    outcome = repair(solver, most_work)
    if outcome != UNDECIDED:
        solver.attempt.level = 0
    return outcome


@entry
def try_literal(solver: Solver, literal: int, most_work: int) -> int:
    return add_literal(solver, literal, most_work)


@entry
def go_back(solver: Solver, level: int) -> None:
    """Also gives up any attempt."""
    undo_to(solver.trail, level)
    solver.attempt.level = 0
