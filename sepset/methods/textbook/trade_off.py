"""Time against memory: the forecast for each bound on the width, and on the separators."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from sepset.errors import Refused
from sepset.methods.interface import Problem
from sepset.methods.textbook.looping import bounded_separators
from sepset.methods.textbook.settings import plan_by_method
from sepset.methods.textbook.variants import VARIANTS
from sepset.model import Findings
from sepset.planner.limiting import fit_plan_inside
from sepset.planner.plan import TreePlan
from sepset.planner.planning import best_tree
from sepset.planner.task import Limits, Task
from sepset.planner.tree.view import TreeView

_ANY_MEMORY = 1 << 50  # bytes
_MOST_SEARCH = 0.2  # seconds
_OUT_OF_REACH = 1000  # times the time limit


class TradeOff(NamedTuple):
    """The forecast when the width, or a separator's number of variables, is at most `limit`."""

    bound: Literal["width", "separator"]
    limit: int
    width: int
    cutset: int  # how many variables
    subproblems: int
    predicted_seconds: float
    peak_bytes: int


def trade_off(problem: Problem, findings: Findings, separators: bool) -> list[TradeOff]:
    """Each bound from the loosest down to 1, or to the first whose time is far out of reach."""
    settings = problem.settings
    task = Task("beliefs", findings.hard, inputs=tuple([(v,) for v in sorted(findings.soft)]))
    limits = problem.limits._replace(
        memory=_ANY_MEMORY, width=None, clusters=None, most_effort=_MOST_SEARCH
    )
    arranged, tree = best_tree(problem.model, problem.names, task, limits)
    view = TreeView(arranged.model, tree)

    def on_one_tree(limits: Limits) -> TreePlan:
        return fit_plan_inside((), arranged, view, limits)

    def by_method(limits: Limits) -> TreePlan:
        own = settings._replace(cutset=None)
        return plan_by_method(problem._replace(task=task, limits=limits, settings=own))

    fit, widest = on_one_tree, int(tree.sizes.bag.max()) - 1
    if settings.method in VARIANTS and VARIANTS[settings.method].cutset == "q-cutset":
        fit, widest = by_method, by_method(limits._replace(width=len(problem.model.cards))).width
    start, most_seconds = tree.sizes.scopes.start, _OUT_OF_REACH * limits.time_limit
    largest = int((start[1:] - start[:-1])[tree.shape.leaves :].max())
    rows = list(_rows("width", widest, lambda q: fit(limits._replace(width=q)), most_seconds))
    if separators:
        bounded = partial(bounded_separators, arranged, view, limits)
        rows += _rows("separator", largest, bounded, most_seconds)
    limits.clock.check()  # or a table that the time limit cut short would pass for whole
    return rows


def _rows(
    bound: Literal["width", "separator"],
    loosest: int,
    plan_for: Callable[[int], TreePlan],
    most_seconds: float,
) -> Iterator[TradeOff]:
    for limit in range(max(loosest, 1), 0, -1):
        try:
            plan = plan_for(limit)
        except Refused:
            return
        yield TradeOff(
            bound=bound,
            limit=limit,
            width=plan.width,
            cutset=len(plan.cutset),
            subproblems=plan.subproblems,
            predicted_seconds=plan.predicted_seconds,
            peak_bytes=plan.peak_bytes,
        )
        if plan.predicted_seconds > most_seconds:
            return
