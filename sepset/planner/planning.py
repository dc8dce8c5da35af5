"""The planner's own choice of tree and cutset: the fastest that it finds within the limits."""

import math
from collections.abc import Sequence

from sepset.errors import Refused
from sepset.hardware import ALWAYS_AVAILABLE
from sepset.planner.assembly import finish_plan
from sepset.planner.kernels.records import Factors
from sepset.planner.plan import TreePlan
from sepset.planner.simplify.simplified import SimplifiedModel, simplified_for
from sepset.planner.task import DAY, Limits, Task
from sepset.planner.tree.contraction import Contraction
from sepset.planner.tree.search import FirstTry, search

_OUT_OF_REACH = 100  # times the time limit: no cutset brings such a tree within it


class TooCostly(Refused):
    """The best tree passes the limits' `ceiling`."""


class Draft:
    """A model simplified for a task, and what its first tree says of the cost of elimination."""

    def __init__(
        self,
        model: Factors,
        names: Sequence[str],
        task: Task,
        limits: Limits,
        order: Sequence[int] = (),
    ) -> None:
        """The first tree follows `order`, if that lists the model's variables."""
        self.simplified = simplified = simplified_for(model, names, task)
        first = FirstTry(
            simplified.model, simplified.rank, limits.seed, _at_home(order, simplified)
        )
        self.width = first.width
        # Of a whole run on one core. A search for a better tree often gains orders of magnitude.
        self.seconds = first.tree.seconds * (1 + simplified.back) if first.tree else math.inf
        self._first: FirstTry | None = first

    def best_tree(self, limits: Limits) -> tuple[SimplifiedModel, Contraction]:
        simplified, first, self._first = self.simplified, self._first, None
        tree = search(simplified.model, simplified.rank, 1 + simplified.back, limits, first)
        if tree.seconds > limits.ceiling:
            raise TooCostly
        return simplified.arranged(tree), tree

    def plan(self, limits: Limits) -> TreePlan:
        return fit_plan(*self.best_tree(limits), limits, new_trees=True)


def _at_home(order: Sequence[int], simplified: SimplifiedModel) -> list[int]:
    """A merged variable leaves with the last of its members, and none before its rank allows."""
    if not order:
        return []
    homes, rank = simplified.reduction.coding.home[order].tolist(), simplified.rank.tolist()
    last = {home: at for at, home in enumerate(homes) if home >= 0}
    return sorted(last, key=lambda home: (rank[home], last[home]))


def make_plan(model: Factors, names: Sequence[str], task: Task, limits: Limits) -> TreePlan:
    return Draft(model, names, task, limits).plan(limits)


def best_tree(
    model: Factors, names: Sequence[str], task: Task, limits: Limits
) -> tuple[SimplifiedModel, Contraction]:
    """The model, simplified and arranged for the cheapest tree found, and that tree."""
    return Draft(model, names, task, limits).best_tree(limits)


def fit_plan(
    simplified: SimplifiedModel, tree: Contraction, limits: Limits, *, new_trees: bool = False
) -> TreePlan:
    """Condition an arranged tree as far as the width, the memory and the workers require.

    With `new_trees`, the tree may be annealed again to suit its cutset.
    """
    plan = _whole(simplified, tree, limits)
    if plan and not limits.remote:
        return plan
    from sepset.planner import limiting

    plan = plan or limiting.conditioned(simplified, tree, limits, new_trees)
    if not limits.remote or plan.predicted_seconds > _OUT_OF_REACH * limits.time_limit:
        return plan
    return limiting.spread(plan, simplified, tree, limits)


def _whole(simplified: SimplifiedModel, tree: Contraction, limits: Limits) -> TreePlan | None:
    """The plan with no cutset, if it keeps to the limits."""
    too_wide = limits.width is not None and tree.sizes.bag.max() > limits.width + 1
    if too_wide or tree.seconds >= DAY:
        return None
    plan = finish_plan(simplified, tree, limits)
    surely_fits = plan.peak_bytes <= (limits.memory or ALWAYS_AVAILABLE)
    return plan if surely_fits or plan.peak_bytes <= limits.budget else None
