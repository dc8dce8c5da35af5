"""The planner's own choice of tree and cutset: the fastest that it finds within the limits."""

from typing import NamedTuple

from sepset.errors import Refused
from sepset.hardware import ALWAYS_AVAILABLE
from sepset.planner import placement
from sepset.planner.conditioning import DoesNotFit
from sepset.planner.contraction import Contraction
from sepset.planner.cutsets import Conditioned, CutsetSearch
from sepset.planner.drafts import Draft
from sepset.planner.plan import Plan
from sepset.planner.search import search
from sepset.planner.task import DAY, Limits
from sepset.units import bytes_text

_WORTH_TEAMS = 0.15  # seconds; a shorter run cannot repay a second search for teams
_OUT_OF_REACH = 100  # times the time limit: no cutset brings such a tree within it


def make_plan(draft: Draft, limits: Limits) -> Plan:
    tree = search(draft.model, draft.rank, 1 + draft.back, limits)
    return fit_plan(draft.arranged(tree), tree, limits, new_trees=True)


def fit_plan(draft: Draft, tree: Contraction, limits: Limits, *, new_trees: bool = False) -> Plan:
    """Condition an arranged tree as far as the width, the memory and the workers require.

    With `new_trees`, the tree may be annealed again to suit its cutset.
    """
    plan = _within_limits(draft, tree, limits, new_trees)
    if not limits.remote or plan.predicted_seconds > _OUT_OF_REACH * limits.time_limit:
        return plan

    def divided(clusters: int) -> Plan:
        return draft.finish(tree, limits._replace(clusters=clusters))

    def conditioned(room: float) -> Plan | None:
        try:
            return _finish(draft, CutsetSearch(draft, limits, tree, room).best, limits, farms=True)
        except DoesNotFit:
            return None

    return placement.spread(plan, limits, divided, conditioned)


def _within_limits(draft: Draft, tree: Contraction, limits: Limits, new_trees: bool) -> Plan:
    narrow = limits.width is None or tree.sizes.bag.max() <= limits.width + 1
    whole = draft.finish(tree, limits) if narrow and tree.seconds < DAY else None
    if whole and whole.peak_bytes <= (limits.memory or ALWAYS_AVAILABLE):
        return whole
    memory = limits.budget
    if whole and whole.peak_bytes <= memory:
        return whole
    refuse_large_result(tree.sizes.entries[tree.root], memory)
    limits = limits._replace(memory=memory)
    fits = []
    if not limits.remote:
        fits += _within_memory(draft, tree, limits, farms=False)
    if limits.remote or not fits or fits[0].plan.predicted_seconds > _WORTH_TEAMS:
        fits += _within_memory(draft, tree, limits, farms=True)
    if limits.remote and not fits:
        fits += _within_memory(draft, tree, limits, farms=False)
    if not fits:
        raise Refused(
            f"No plan fits in a memory budget of {bytes_text(memory)}, however much it "
            "conditions. Raise memory, or ask for fewer workers or clusters."
        )
    return _improved(
        draft, min(fits, key=lambda fit: fit.plan.predicted_seconds), limits, new_trees
    )


def refuse_large_result(entries: float, memory: int) -> None:
    if 8 * entries > memory:
        raise Refused(
            f"The result has {entries:,.0f} entries, which take {bytes_text(8 * entries)}, but the "
            f"memory budget is {bytes_text(memory)}. Ask about fewer variables, or raise memory."
        )


class _Fit(NamedTuple):
    plan: Plan
    search: CutsetSearch
    farms: bool


def _within_memory(draft: Draft, tree: Contraction, limits: Limits, farms: bool) -> list[_Fit]:
    """Condition for less and less room, until the true peak fits. Returns one fit or none."""
    room = limits.budget / 8 / (limits.machine_workers if farms else 1)
    while room >= 1:
        try:
            cutsets = CutsetSearch(draft, limits, tree, room)
        except DoesNotFit:
            break
        plan = _finish(draft, cutsets.best, limits, farms)
        if plan.peak_bytes <= limits.budget:
            return [_Fit(plan, cutsets, farms)]
        room *= max(0.25, min(0.85, limits.budget / plan.peak_bytes))
    return []


def _improved(draft: Draft, fit: _Fit, limits: Limits, new_trees: bool) -> Plan:
    """The best of the search's later results that is truly faster and truly fits."""
    for found in reversed(list(fit.search.improvements(new_trees=new_trees))):
        plan = _finish(draft.arranged(found.tree), found, limits, fit.farms)
        if plan.peak_bytes <= limits.budget and plan.predicted_seconds < fit.plan.predicted_seconds:
            return plan
    return fit.plan


def _finish(draft: Draft, found: Conditioned, limits: Limits, farms: bool) -> Plan:
    body = placement.farm(found.view, found.body, limits) if farms else found.body
    return draft.finish(found.tree, limits, body)
