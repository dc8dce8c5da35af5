"""Fitting a tree to the limits: its cutset loops, and how the workers share the memory."""

from collections.abc import Sequence
from typing import NamedTuple

from sepset.errors import Refused
from sepset.planner.assembly import finish_plan
from sepset.planner.cutset.conditioning import DoesNotFit
from sepset.planner.cutset.evolution import Evolved, table_entries
from sepset.planner.cutset.loops import Loop
from sepset.planner.cutset.search import CutsetSearch
from sepset.planner.flat import copied_bytes
from sepset.planner.place import placement
from sepset.planner.place.footprint import fills_the_cores, peak_bytes
from sepset.planner.plan import TreePlan
from sepset.planner.simplify.simplified import SimplifiedModel
from sepset.planner.task import Limits, refuse_large_result
from sepset.planner.tree.contraction import Contraction
from sepset.planner.tree.view import TreeView
from sepset.units import bytes_text

_WORTH_TEAMS = 0.15  # seconds; a shorter run cannot repay a second search for teams
_WORTH_RANGES = 3.0  # seconds; even one worker then runs in ranges, whose pace tells the time left
_WITH_ALL_THE_ROOM = 0.8  # of the work of many teams, that one team is hoped to need
_WITH_LESS_ROOM = 1.3  # times the work of one team, that many are hoped to need
_HEAVILY_CONDITIONED = 2  # times the work without loops; more room may then save any amount
_FASTEST_SHRINK, _SLOWEST_SHRINK = 0.25, 0.85  # of the room, from try to try
_AFTER_EVOLVING, _BESIDE_EVOLVING = 0.05, 0.3  # of the greedy search, which one core does alone
_FINALISTS_SHARE = 0.03  # of the run, for greedy loops on the next best trees
_BEYOND_HOPE, _AS_HOPED = 0.8, 2.5  # times the seconds that annealing came to
_SECOND_THOUGHTS = 0.4  # times the root of those seconds, for each search that then follows
_TABLE_SHRINKS = 2


def spread(
    plan: TreePlan, simplified: SimplifiedModel, tree: Contraction, limits: Limits
) -> TreePlan:
    """The plan, or one that remote workers or a checkpoint can serve better."""

    def divided(clusters: int) -> TreePlan:
        return finish_plan(simplified, tree, limits._replace(clusters=clusters))

    def within(room: float) -> TreePlan | None:
        try:
            found = CutsetSearch(simplified, limits, TreeView(simplified.model, tree), room).best
        except DoesNotFit:
            return None
        return _finish(simplified, found.view, found.body, limits, distributes=True)

    return placement.spread(plan, limits, divided, within)


def fit_plan_inside(
    cutset: Sequence[int], simplified: SimplifiedModel, view: TreeView, limits: Limits
) -> TreePlan:
    """Keep a loop over the cutset, and add inside it the loops that the limits need."""
    refuse_large_result(view.tree.sizes.entries[view.root], limits.budget)
    outer = [variable for variable in cutset if simplified.rank[variable] >= view.rank[view.root]]
    for sharing in (_Sharing.every_core(limits), _Sharing.whole_machine(limits), _ALONE):
        if fit := _within_memory(simplified, view, limits, sharing, outer):
            return fit.plan
    raise Refused(
        f"With this cutset no plan fits in a memory budget of {bytes_text(limits.budget)}, however "
        "much more it conditions. Raise memory, or use the method auto."
    )


def conditioned(
    simplified: SimplifiedModel, tree: Contraction, limits: Limits, new_trees: bool
) -> TreePlan:
    limits = limits._replace(memory=limits.budget)
    refuse_large_result(tree.sizes.entries[tree.root], limits.budget)
    evolved = Evolved.of(simplified, tree, limits) if new_trees else None
    plans: list[TreePlan | None] = []
    if evolved:
        if limits.width is not None and (plan := _with_own_loops(evolved, limits)):
            return plan
        # Its own loops know memory only as a bound on each table. Greedy ones use it more fully.
        plans.append(_improved(_best_finalist(evolved, limits), limits, _AFTER_EVOLVING))
        if plans[0] and placement.core_seconds(plans[0]) < _AS_HOPED * evolved.seconds:
            return plans[0]
        brief = min(limits.most_effort, _SECOND_THOUGHTS * evolved.seconds**0.5)
        limits = limits._replace(most_effort=brief)
        plans.append(_with_smaller_tables(evolved, limits))
    share = _BESIDE_EVOLVING if evolved else 1.0
    plans.append(
        _improved(_first_fit(simplified, tree, limits), limits, share, new_trees=new_trees)
    )
    if not any(plans):
        raise Refused(
            f"No plan fits in a memory budget of {bytes_text(limits.budget)}, however much it "
            "conditions. Raise memory, or ask for fewer workers or clusters."
        )
    return min(filter(None, plans), key=lambda plan: plan.predicted_seconds)


def _with_own_loops(evolved: Evolved, limits: Limits) -> TreePlan | None:
    """None if they do not fit in the memory."""
    view = evolved.view
    is_long = evolved.seconds > (_WORTH_TEAMS if limits.workers > 1 else _WORTH_RANGES)
    for body in evolved.bodies(limits):
        plan = _finish(evolved.simplified, view, body, limits, limits.remote or is_long)
        if plan.peak_bytes <= limits.budget:
            return plan
    return None


def _with_smaller_tables(first: Evolved, limits: Limits) -> TreePlan | None:
    evolved: Evolved | None = first
    for _ in range(_TABLE_SHRINKS):
        evolved = evolved and evolved.with_smaller_tables(limits)
        if evolved and (plan := _with_own_loops(evolved, limits)):
            return plan
    return None


def _best_finalist(evolved: Evolved, limits: Limits) -> "_Fit | None":
    """Trees that annealing finds alike can differ several times over in how they use memory."""
    best, spent = None, 0.0
    for simplified, tree in evolved.finalists():
        if not (fit := _first_fit(simplified, tree, limits)):
            break
        best = min(best or fit, fit, key=lambda each: each.plan.predicted_seconds)
        spent += fit.search.spent
        work = placement.core_seconds(best.plan)
        if spent > _FINALISTS_SHARE * work or work < _BEYOND_HOPE * evolved.seconds:
            break
    return best


def _improved(
    fit: "_Fit | None", limits: Limits, share: float, *, new_trees: bool = False
) -> TreePlan | None:
    """The best greedy loops that are truly faster and truly fit, for a `share` of the effort."""
    if not fit:
        return None
    simplified = fit.plan.simplified
    for view, body, _ in reversed(list(fit.search.improvements(new_trees=new_trees, share=share))):
        plan = _finish(simplified.arranged(view.tree), view, body, limits, fit.sharing.distributes)
        if plan.peak_bytes <= limits.budget and plan.predicted_seconds < fit.plan.predicted_seconds:
            return plan
    return fit.plan


def _first_fit(simplified: SimplifiedModel, tree: Contraction, limits: Limits) -> "_Fit | None":
    """Loops for a team on each machine, or on each core. The likelier to be faster comes first."""
    view, cores = TreeView(simplified.model, tree), limits.machine_workers
    plain_seconds = tree.seconds * (1 + simplified.back)
    is_long = plain_seconds > _WORTH_TEAMS
    likelier, other = _Sharing.whole_machine(limits), _Sharing.every_core(limits)
    suits_threads = is_long and fills_the_cores(limits, table_entries(simplified, limits))
    if not suits_threads and (limits.remote or (cores > 1 and is_long)):
        likelier, other = other, likelier
    for sharing in (likelier, other, _ALONE):
        if first := _within_memory(simplified, view, limits, sharing):
            break
    if not first or sharing is not likelier or not _may_gain(first, limits, plain_seconds):
        return first
    search, seconds = first.search, first.plan.predicted_seconds
    del first  # to lower it again costs less than to hold two plans' tapes at once
    second = _within_memory(simplified, view, limits, other)
    if second and second.plan.predicted_seconds < seconds:
        return second
    del second
    plan = _finish(simplified, view, search.best.body, limits, likelier.distributes)
    return _Fit(plan, search, likelier)


def _may_gain(fit: "_Fit", limits: Limits, plain_seconds: float) -> bool:
    """Whether the other way to share the memory is worth a search."""
    plan, cores = fit.plan, limits.machine_workers
    seconds, work = plan.predicted_seconds, placement.core_seconds(plan)
    if seconds <= (_WORTH_RANGES if limits.remote else _WORTH_TEAMS):
        return False
    if fit.sharing.teams == 1:
        return cores > 1 and _WITH_LESS_ROOM * work / limits.workers < seconds
    tapes = (tape for stage in plan.stages for tape in stage.tapes)
    on_threads = sum(tape.seconds_on(cores) for tape in tapes) / limits.machines
    return _WITH_ALL_THE_ROOM * on_threads < seconds or work > _HEAVILY_CONDITIONED * plain_seconds


class _Sharing(NamedTuple):
    """How a machine's memory is used."""

    teams: int
    distributes: bool  # the coordinator hands out the long loops

    @classmethod
    def every_core(cls, limits: Limits) -> "_Sharing":
        return cls(limits.machine_workers, distributes=True)

    @classmethod
    def whole_machine(cls, limits: Limits) -> "_Sharing":
        return cls(1, distributes=limits.machines > 1 or limits.resumable)


_ALONE = _Sharing(1, distributes=False)  # takes the least memory


class _Fit(NamedTuple):
    plan: TreePlan
    search: CutsetSearch
    sharing: _Sharing


def _within_memory(
    simplified: SimplifiedModel,
    view: TreeView,
    limits: Limits,
    sharing: _Sharing,
    outer: Sequence[int] = (),
) -> _Fit | None:
    """Condition for less and less room, until the true peak fits."""
    room = limits.budget / 8 / sharing.teams
    while room >= 1:
        try:
            cutsets = CutsetSearch(simplified, limits, view, room, outer)
        except DoesNotFit:
            break
        plan = _finish(simplified, view, cutsets.best.body, limits, sharing.distributes)
        peak = _peak_for(plan, sharing, limits)
        if peak <= limits.budget:
            return _Fit(plan, cutsets, sharing)
        room *= min(max(limits.budget / peak, _FASTEST_SHRINK), _SLOWEST_SHRINK)
        del plan, cutsets  # before the next are made
    return None


def _peak_for(plan: TreePlan, sharing: _Sharing, limits: Limits) -> int:
    """With all the teams that were meant, of which the plan has only as many as fit."""
    cores = limits.machine_workers // sharing.teams
    if all(stage.cores <= cores for stage in plan.stages):
        return plan.peak_bytes
    stages = [stage._replace(cores=cores) for stage in plan.stages]
    return peak_bytes(stages, limits, copied_bytes(plan.original))


def _finish(
    simplified: SimplifiedModel, view: TreeView, body: Loop, limits: Limits, distributes: bool
) -> TreePlan:
    body = placement.distribute(view, body, limits) if distributes else body
    return finish_plan(simplified, view.tree, limits, body)
