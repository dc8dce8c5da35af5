"""Giving up on elimination early, where no cutset or further search could bring it within reach."""

from dataclasses import dataclass

from sepset.actors.executor import Executor
from sepset.methods.interface import Problem, Program, Query, Solution
from sepset.planner import DAY, Plan, too_long
from sepset.planner.effort import OUT_OF_REACH, hoped_seconds
from sepset.planner.plan import TreePlan
from sepset.planner.planning import Draft, fit_plan
from sepset.planner.tree.contraction import Contraction

_SHORT_SEARCH = 0.5  # seconds
# Multiples of the time within reach, past which a tree is given only a short search, and is
# given up after that.
_DOUBTFUL, _HOPELESS = 1e4, 1e3


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class UnreachablePlan(Plan):
    """The best tree that was found. Its forecast hopes for the best of cutsets."""

    tree_width: int
    products: float

    @property
    def multiply_adds(self) -> int:
        return int(self.products)

    @property
    def width(self) -> int:
        return self.tree_width

    @property
    def techniques(self) -> tuple[str, ...]:
        return ("elimination",)

    @property
    def remedy(self) -> str:
        return (
            f"Its best tree has width {self.width}. More evidence or fewer "
            "variables would narrow it. The methods ibp, ijgp, mini-bucket and sampling give "
            "approximate answers."
        )


class Unreachable(Program):
    """It has a forecast to show, and refuses to run."""

    takes_other_findings = False

    def __init__(self, problem: Problem, tree: Contraction, passes: float) -> None:
        seconds = hoped_seconds(tree, passes, problem.limits) / problem.limits.workers
        self.task, self._seconds, self._limit = problem.task, seconds, problem.limits.time_limit
        self.plan = UnreachablePlan(
            peak_bytes=problem.limits.budget,
            predicted_seconds=seconds,
            tree_width=int(tree.sizes.bag.max()) - 1,
            products=passes * tree.sizes.products[tree.shape.leaves :].sum(),
        )

    def run(self, query: Query, executor: Executor) -> Solution:
        raise too_long(self.plan, self._seconds, self._limit)


def plan_if_in_reach(problem: Problem, draft: Draft) -> TreePlan | Unreachable:
    limits, passes = problem.limits, 1 + draft.simplified.back
    # Seconds of one pass on one core. A plan may be made here to be run elsewhere for longer.
    reach = max(limits.time_limit, DAY) * limits.workers / passes
    if draft.seconds / passes > _DOUBTFUL * reach:
        hasty = limits._replace(most_effort=min(limits.most_effort, _SHORT_SEARCH))
        _, tree = draft.best_tree(hasty)
        if tree.seconds > _HOPELESS * reach:
            return Unreachable(problem, tree, passes)
    simplified, tree = draft.best_tree(limits)
    if hoped_seconds(tree, passes, limits) / passes > OUT_OF_REACH * reach:
        return Unreachable(problem, tree, passes)
    return fit_plan(simplified, tree, limits, new_trees=True)
