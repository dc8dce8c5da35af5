"""Assignments that can be undone, and what clauses then imply.

The literal `2 * v + b` says that the Boolean variable v has the value b. `literal ^ 1` denies it.
"""

from typing import NamedTuple

from sepset.native import Floats, Ints, Registers, inlined, kernel, registers

# A reason or a conflict is a long clause's number, or `BINARY - literal` for a clause of two.
NO_CLAUSE, BINARY = -1, -2
END = -1  # of a list of watches


@registers
class Marks(Registers):
    assigned: int  # literals on the trail
    propagated: int  # of those
    level: int  # decisions on the trail
    clashing: int  # the other literal of a binary clause in conflict
    clauses: int  # long ones, the learnt included
    most_clauses: int  # before some are forgotten
    conflicts: int
    work: int  # about one for each word of memory that is read


class Lists(NamedTuple):
    start: Ints
    items: Ints


class Trail(NamedTuple):
    """A formula and a partial assignment. Watches 2c and 2c + 1 are on clause c's first two."""

    marks: Marks
    variables: int
    implied: Lists  # of each literal, by the clauses of two
    clauses: Lists  # the longer ones, and then those that were learnt
    first_watch: Ints  # of each literal
    watches: Ints  # two places each: the next watch, and a literal that satisfies the clause
    truth: Ints  # of each literal: 1, -1, or 0 while it is open
    literals: Ints  # the true ones, in order
    level_start: Ints  # of each level, in `literals`
    level: Ints  # of each variable
    reason: Ints  # of each variable
    activity: Floats  # of each variable: its part in recent conflicts


@inlined
def assign(trail: Trail, literal: int, reason: int) -> None:
    marks = trail.marks
    trail.truth[literal], trail.truth[literal ^ 1] = 1, -1
    trail.level[literal >> 1], trail.reason[literal >> 1] = marks.level, reason
    trail.literals[marks.assigned] = literal
    marks.assigned += 1


@kernel
def decide(trail: Trail, literal: int) -> None:
    """Begin a level with an open literal."""
    trail.marks.level += 1
    trail.level_start[trail.marks.level] = trail.marks.assigned
    assign(trail, literal, NO_CLAUSE)


@kernel
def undo_to(trail: Trail, level: int) -> None:
    marks = trail.marks
    if marks.level > level:
        kept = trail.level_start[level + 1]
        for at in range(kept, marks.assigned):
            literal = trail.literals[at]
            trail.truth[literal] = trail.truth[literal ^ 1] = 0
        marks.assigned = marks.propagated = kept
        marks.level = level


@inlined
def watch(trail: Trail, number: int, literal: int, blocker: int) -> None:
    trail.watches[2 * number], trail.watches[2 * number + 1] = trail.first_watch[literal], blocker
    trail.first_watch[literal] = number


@kernel
def watch_clause(trail: Trail, clause: int) -> None:
    first = trail.clauses.start[clause]
    one, other = trail.clauses.items[first], trail.clauses.items[first + 1]
    watch(trail, 2 * clause, one, other)
    watch(trail, 2 * clause + 1, other, one)


@kernel
def watch_all(trail: Trail) -> None:
    for literal in range(2 * trail.variables):
        trail.first_watch[literal] = END
    for clause in range(trail.marks.clauses):
        watch_clause(trail, clause)


@kernel
def propagate(trail: Trail) -> int:
    """Assign all that the clauses force. Returns a clause in conflict, or `NO_CLAUSE`."""
    marks, truth, implied = trail.marks, trail.truth, trail.implied
    by_binaries = marks.propagated  # they go first, being cheaper and giving shorter reasons
    while marks.propagated < marks.assigned:
        while by_binaries < marks.assigned:
            literal = trail.literals[by_binaries]
            by_binaries += 1
            first, end = implied.start[literal], implied.start[literal + 1]
            marks.work += 4 + end - first
            for at in range(first, end):
                other = implied.items[at]
                if truth[other] <= 0:
                    if truth[other]:
                        marks.clashing = other
                        return BINARY - (literal ^ 1)
                    assign(trail, other, BINARY - (literal ^ 1))
        conflict = _visit_watches(trail, trail.literals[marks.propagated] ^ 1)
        if conflict != NO_CLAUSE:
            return conflict
        marks.propagated += 1
    return NO_CLAUSE


@inlined
def _visit_watches(trail: Trail, falsified: int) -> int:
    truth, watches, items = trail.truth, trail.watches, trail.clauses.items
    previous, number, work = END, trail.first_watch[falsified], 0
    while number != END:
        following = watches[2 * number]
        work += 3
        if truth[watches[2 * number + 1]] <= 0:
            clause, side = number >> 1, number & 1
            first, end = trail.clauses.start[clause], trail.clauses.start[clause + 1]
            other = watches[2 * number + 1] = items[first + 1 - side]
            if truth[other] <= 0:
                at = first + 2
                while at < end and truth[items[at]] < 0:
                    at += 1
                work += 8 + at - first
                if at < end and truth[items[at]] > 0:
                    watches[2 * number + 1] = items[at]
                elif at < end:
                    if previous == END:
                        trail.first_watch[falsified] = following
                    else:
                        watches[2 * previous] = following
                    items[first + side], items[at] = items[at], falsified
                    watch(trail, number, items[first + side], other)
                    number = previous
                elif truth[other]:
                    return clause
                else:
                    assign(trail, other, clause)
        previous, number = number, following
    trail.marks.work += work
    return NO_CLAUSE
