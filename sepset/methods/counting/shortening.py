"""Shortening clauses. One that loses a literal joins fewer variables, and propagates sooner."""

import numpy as np

from sepset.methods.counting.formula import Formula, starts
from sepset.methods.counting.kernels.shorten import SPARE, UNTRIED, Round, shorten_each
from sepset.methods.counting.kernels.trail import Lists
from sepset.methods.counting.pace import BREATH, expect_work
from sepset.methods.counting.solver import new_solver
from sepset.native import ints
from sepset.planner import Limits

_LONGEST = 32  # literals; the cost grows with their square
_PATIENCE = 20_000  # work for one literal
_WORK = 100_000_000
_WORK_PER_SUCCESS = 100_000  # that is added to it


def shortened(formula: Formula, limits: Limits) -> Formula:
    """All variables at 1 must be a solution."""
    sizes, owners = formula.sizes, formula.owners
    order = np.flatnonzero(formula.is_hard & (sizes > 2) & (sizes <= _LONGEST))
    if not len(order):
        return formula
    expect_work(len(order) * formula.variables)
    solver = new_solver(formula, limits.budget)
    clauses, verdicts = Lists(formula.start, formula.literals), ints(len(owners))
    marks, removed, before = solver.trail.marks, 0, -1
    while len(order) and removed > before:
        turn, place, before = Round(clauses, verdicts, order, len(order), _PATIENCE), 0, removed
        while place < len(order) and marks.work < _WORK + _WORK_PER_SUCCESS * removed:
            limits.clock.check()
            place = shorten_each(solver, turn, place, marks.work + BREATH)
            removed = int(np.count_nonzero(verdicts == SPARE))
        # What one clause lost may settle another, earlier or later, so the direction alternates.
        order = order[np.isin(order, owners[verdicts == UNTRIED])][::-1].copy()
    stays = verdicts != SPARE
    return formula._replace(
        start=starts(np.bincount(owners[stays], minlength=len(sizes))),
        literals=formula.literals[stays],
    )
