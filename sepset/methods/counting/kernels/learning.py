"""Learning a clause from each conflict, scoring its variables, and forgetting idle clauses."""

from typing import NamedTuple

from sepset.methods.counting.kernels.trail import BINARY, NO_CLAUSE, Trail, watch_all, watch_clause
from sepset.native import Ints, inlined, kernel

_HALF_LIFE = 128  # of activity, in conflicts
_MORE_CLAUSES = 100  # are allowed after each time that some are forgotten
_ALWAYS_KEPT = 3  # literals


class Learning(NamedTuple):
    given: int  # long clauses, which are never forgotten
    clause_room: int
    literal_room: int
    seen: Ints  # of each variable; zero between uses
    learnt: Ints  # the clause in the making
    last_used: Ints  # of each clause, in conflicts


@kernel
def fade(trail: Trail) -> None:
    for variable in range(trail.variables):
        activity = trail.activity[variable]
        trail.activity[variable] = activity / 2 if activity > 1e-6 else 0.0


@kernel
def learn(trail: Trail, learning: Learning, conflict: int) -> int:
    """Put the clause of the first unique implication point in `learnt`, and return its length.

    Its first literal is the only one of the present level, and its second is of the next highest.
    Some solution must agree with the levels below the present one.
    """
    marks, seen, learnt = trail.marks, learning.seen, learning.learnt
    marks.conflicts += 1
    if marks.conflicts % _HALF_LIFE == 0:
        fade(trail)
    size, at = 1, marks.assigned
    if conflict <= BINARY:
        size = _note(trail, learning, marks.clashing, size)
    size = _note_clause(trail, learning, conflict, size)
    while True:
        at -= 1
        while not seen[trail.literals[at] >> 1]:
            at -= 1
        variable = trail.literals[at] >> 1
        seen[trail.variables] -= 1
        if not seen[trail.variables]:
            break
        size = _note_clause(trail, learning, trail.reason[variable], size)
        seen[variable] = 0
    seen[variable], learnt[0] = 0, trail.literals[at] ^ 1
    return _shorten(trail, learning, size)


@inlined
def _note(trail: Trail, learning: Learning, literal: int, size: int) -> int:
    """The last place of `seen` counts the literals of the present level that are yet to resolve."""
    variable = literal >> 1
    if learning.seen[variable] or not trail.level[variable]:
        return size
    learning.seen[variable] = 1
    trail.activity[variable] += 1.0
    if trail.level[variable] == trail.marks.level:
        learning.seen[trail.variables] += 1
        return size
    learning.learnt[size] = literal
    return size + 1


@kernel
def _note_clause(trail: Trail, learning: Learning, clause: int, size: int) -> int:
    if clause <= BINARY:
        return _note(trail, learning, BINARY - clause, size)
    learning.last_used[clause] = trail.marks.conflicts
    first, end = trail.clauses.start[clause], trail.clauses.start[clause + 1]
    trail.marks.work += 4 * (end - first)
    for at in range(first, end):
        size = _note(trail, learning, trail.clauses.items[at], size)
    return size


@kernel
def _shorten(trail: Trail, learning: Learning, size: int) -> int:
    """Drop the literals that the others imply, and bring the latest of the rest to second place."""
    learnt, kept = learning.learnt, 1
    for at in range(1, size):
        if not _is_implied(trail, learning.seen, learnt[at] >> 1):
            learnt[kept], learnt[at] = learnt[at], learnt[kept]
            if trail.level[learnt[kept] >> 1] > trail.level[learnt[1] >> 1]:
                learnt[1], learnt[kept] = learnt[kept], learnt[1]
            kept += 1
    for at in range(1, size):
        learning.seen[learnt[at] >> 1] = 0
    return kept


@inlined
def _is_implied(trail: Trail, seen: Ints, variable: int) -> bool:
    reason = trail.reason[variable]
    if reason == NO_CLAUSE:
        return False
    if reason <= BINARY:
        return seen[(BINARY - reason) >> 1] != 0
    for at in range(trail.clauses.start[reason], trail.clauses.start[reason + 1]):
        other = trail.clauses.items[at] >> 1
        if trail.level[other] and not seen[other]:
            return False
    return True


@kernel
def keep_learnt(trail: Trail, learning: Learning, size: int) -> int:
    """Store the clause in `learnt`, and return its number, or `NO_CLAUSE` if there is no room."""
    marks, clauses = trail.marks, trail.clauses
    if size == 1:  # it needs two watches
        learning.learnt[1], size = learning.learnt[0], 2
    is_crowded = clauses.start[marks.clauses] + size > learning.literal_room
    if is_crowded or marks.clauses >= marks.most_clauses:
        _forget(trail, learning)
    clause = marks.clauses
    first = clauses.start[clause]
    if first + size > learning.literal_room or clause >= learning.clause_room:
        return NO_CLAUSE
    for at in range(size):
        clauses.items[first + at] = learning.learnt[at]
    clauses.start[clause + 1], learning.last_used[clause] = first + size, marks.conflicts
    marks.clauses += 1
    watch_clause(trail, clause)
    return clause


@kernel
def _forget(trail: Trail, learning: Learning) -> None:
    """Keep the learnt clauses that are reasons now, and up to half of the others."""
    marks, start, items = trail.marks, trail.clauses.start, trail.clauses.items
    count, kept = marks.clauses - learning.given, learning.given
    recent, first = marks.conflicts - count // 3, start[kept]
    half_room = (first + learning.literal_room) // 2
    for clause in range(learning.given, marks.clauses):
        end = start[clause + 1]
        is_wanted = end - first <= _ALWAYS_KEPT or learning.last_used[clause] > recent
        is_kept = is_wanted and kept - learning.given < count // 2 and start[kept] < half_room
        for side in range(2):
            literal = items[first + side]
            if trail.truth[literal] > 0 and trail.reason[literal >> 1] == clause:
                trail.reason[literal >> 1], is_kept = kept, True
        if is_kept:
            for at in range(end - first):
                items[start[kept] + at] = items[first + at]
            start[kept + 1] = start[kept] + end - first
            learning.last_used[kept] = learning.last_used[clause]
            kept += 1
        first = end
    marks.clauses = kept
    marks.most_clauses = min(marks.most_clauses + _MORE_CLAUSES, learning.clause_room)
    watch_all(trail)
