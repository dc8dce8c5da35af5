"""Room for propagating and learning on a formula's hard clauses."""

import numpy as np

from sepset.methods.counting.formula import Formula, starts
from sepset.methods.counting.kernels.learning import Learning
from sepset.methods.counting.kernels.repair import Attempt, Solver
from sepset.methods.counting.kernels.trail import END, Lists, Marks, Trail
from sepset.native import Ints, floats, ints

LEARNT_SHARE = 0.1  # of memory
_FIRST_LEARNT = 2000  # clauses, before any are forgotten
_MOST_LEARNT_BYTES = 32 << 20
_CLAUSE_LITERALS = 26  # a learnt clause's room, beside its watches, start and age
_CLAUSE_BYTES = 8 * (_CLAUSE_LITERALS + 6)


def new_solver(formula: Formula, memory: int, witness: Ints | None = None) -> Solver:
    """By default the witness has every variable at 1. Clauses of one literal are left out."""
    count, pairs = formula.variables, formula.hard_literals(2)
    long = formula.only(formula.is_hard & (formula.sizes > 2))
    given = len(long.penalties)
    learnt = min(int(LEARNT_SHARE * memory), _MOST_LEARNT_BYTES) // _CLAUSE_BYTES + count + 2
    marks = Marks(clauses=given, most_clauses=given + min(_FIRST_LEARNT, learnt))
    first_watch, watches = _watches(long, given + learnt)
    trail = Trail(
        marks=marks,
        variables=count,
        implied=grouped(pairs.ravel() ^ 1, pairs[:, ::-1].ravel(), 2 * count),
        clauses=Lists(
            _padded(long.start, learnt), _padded(long.literals, learnt * _CLAUSE_LITERALS)
        ),
        first_watch=first_watch,
        watches=watches,
        truth=ints(2 * count),
        literals=ints(count),
        level_start=ints(count + 2),
        level=ints(count),
        reason=ints(count),
        activity=floats(count),
    )
    learning = Learning(
        given=given,
        clause_room=given + learnt,
        literal_room=len(trail.clauses.items),
        seen=ints(count + 1),
        learnt=ints(count + 2),
        last_used=ints(given + learnt),
    )
    return Solver(
        trail=trail,
        learning=learning,
        attempt=Attempt(),
        uses=grouped(long.literals, long.owners, 2 * count),
        witness=2 * np.arange(count) + 1 if witness is None else witness.copy(),
        changes=ints(count),
        stamp=ints(1),
    )


def grouped(owners: Ints, items: Ints, count: int) -> Lists:
    return Lists(starts(np.bincount(owners, minlength=count)), items[owners.argsort(kind="stable")])


def _padded(values: Ints, extra: int) -> Ints:
    room = ints(len(values) + extra)
    room[: len(values)] = values
    return room


def _watches(long: Formula, clause_room: int) -> tuple[Ints, Ints]:
    watched = long.literals[long.start[:-1, None] + np.arange(2)]
    start, numbers = grouped(watched.ravel(), np.arange(watched.size), len(long.weights))
    is_watched, watches = np.diff(start) > 0, ints(4 * clause_room)
    watches[2 * numbers[:-1]] = numbers[1:]
    watches[2 * numbers[start[1:][is_watched] - 1]] = END
    watches[1 : 2 * watched.size : 2] = watched[:, ::-1].ravel()
    return np.where(is_watched, np.append(numbers, END)[start[:-1]], END), watches
