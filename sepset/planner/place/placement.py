"""Sharing a tree among workers: which loops are distributed, and where clusters part."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from math import inf, prod
from typing import TYPE_CHECKING

from sepset.algebra.kernels import costs
from sepset.planner.cutset.loops import Item, Loop, straight, top_of
from sepset.planner.lower.stages import pieces_of
from sepset.planner.place.absorbing import with_small_inputs
from sepset.planner.place.deepening import deepened
from sepset.planner.place.grouping import assign, clique_cuts, cliques, even_cuts
from sepset.planner.place.timing import DISTRIBUTED_SECONDS
from sepset.planner.task import Limits, Task
from sepset.planner.tree.view import TreeView

if TYPE_CHECKING:
    from sepset.planner.plan import TreePlan

_LOCK_STEP_TURNS = 256  # clusters of a team trade messages on every turn, so only so many
_WORTH_LOCK_STEP = 10 * costs.MESSAGE_SECONDS  # or any number, if each takes this long
_WORTH_DIVIDING = 0.1  # of the whole plan's seconds
_WORTH_SPREADING = 0.5  # seconds
_WORTH_CHANGING = 0.85
_MOST_CLUSTERS = 16  # that the planner tries by itself
_ABSORBED_SHARE = 0.02  # of a team's memory
_LEAST_ROOM = 1 << 12  # entries
_PLANNING_SHARE = 0.3
_STAGED_PASS_SECONDS = 0.05
_SAVED_PIECE_SECONDS = 0.3
_UNSAVED_CHARGE = 6


def distribute(view: TreeView, body: Loop, limits: Limits) -> Loop:
    """Mark the loops that the coordinator shares out. Remote workers always get the largest."""
    items = [inner for item in body.items() for inner in _unwrapped(view, item)]
    items = [inner for item in items for inner in _deepened(view, item, limits.workers)]
    seconds = {
        at: view.seconds(item)
        for at, item in enumerate(items)
        if isinstance(item, Loop) and item.variables
    }
    least = min(DISTRIBUTED_SECONDS, max(seconds.values(), default=0) if limits.remote else 1)
    items = [
        item._replace(distributed=seconds.get(at, -1) >= least) if isinstance(item, Loop) else item
        for at, item in enumerate(items)
    ]
    room = _ABSORBED_SHARE * limits.budget / 8 / limits.machine_workers
    body = straight(with_small_inputs(view, items, room) if seconds else items)
    if not limits.resumable:
        return body
    return straight(
        [item for piece in pieces_of(body, view.parent) for item in _staged(view, piece)]
    )


def _deepened(view: TreeView, item: Item, workers: int) -> Sequence[Item]:
    if isinstance(item, Loop) and item.variables:
        return deepened(view, item, workers)
    return [item]


def _staged(view: TreeView, piece: Loop) -> Sequence[Item]:
    """Cut a long piece into stages of their own, each of which a checkpoint can save."""
    if piece.distributed:
        return [piece]
    items = list(piece.items())
    count = int(sum(min(view.seconds(item) / _STAGED_PASS_SECONDS, 1) for item in items))
    if count < 2:
        return items
    number, members = [0] * len(view.parent), defaultdict(list)
    assign(view, piece, even_cuts(view, piece, count), number)
    for item in items:
        members[number[top_of(item)]].append(item)
    # `assign` numbers each part before those below it.
    return [straight(members[n])._replace(distributed=True) for n in sorted(members, reverse=True)]


def _unwrapped(view: TreeView, item: Item) -> Sequence[Item]:
    """Stages recompute anyway, so a loop that only recomputes gives way to a long one inside it."""
    if isinstance(item, Loop) and not item.variables and not item.abreast:
        inner = [each for child in item.items() for each in _unwrapped(view, child)]
        looping = [each for each in inner if isinstance(each, Loop) and each.variables]
        if any(view.seconds(loop) >= DISTRIBUTED_SECONDS for loop in looping):
            return inner
    return [item]


def divide(view: TreeView, body: Loop, task: Task, limits: Limits) -> tuple[Loop, list[int]]:
    """Give each node a cluster within its piece's team. Returns the body, reordered, and those."""
    pieces, cluster = pieces_of(body, view.parent), [0] * len(view.parent)
    seconds = [view.seconds(piece) for piece in pieces]
    heaviest = max([s for s, p in zip(seconds, pieces) if not p.variables], default=0)
    if limits.clusters == "cliques":
        top, _ = cliques(view, {variable for loop in body.loops() for variable in loop.variables})
    items: list[Item] = []
    for piece, cost in zip(pieces, seconds):
        cuts = set()
        if _may_be_divided(view, piece, cost, task):
            if limits.clusters == "cliques":
                cuts = clique_cuts(view, piece, top)
            elif cost >= min(heaviest, _WORTH_DIVIDING * sum(seconds)):
                cuts = even_cuts(view, piece, int(limits.clusters or 1))
        piece = assign(view, piece, cuts, cluster)._replace(distributed=piece.distributed)
        items += [piece] if piece.distributed else piece.items()
    return straight(items), cluster


def _may_be_divided(view: TreeView, piece: Loop, seconds: float, task: Task) -> bool:
    if not piece.variables:
        return True
    turns = prod(view.cards[variable] for variable in piece.variables)
    worth_messages = turns <= _LOCK_STEP_TURNS or seconds / turns > _WORTH_LOCK_STEP
    return worth_messages and task.output != "choices"  # draws move between turns in one cluster


def spread(
    plan: "TreePlan",
    limits: Limits,
    divided: Callable[[int], "TreePlan"],
    conditioned: Callable[[float], "TreePlan | None"],
) -> "TreePlan":
    """Divide or condition a long plan further, if that lets more workers or a checkpoint serve it.

    `divided` makes a plan with so many clusters and no cutset, and `conditioned` one whose teams
    each hold at most so many entries.
    """
    may_choose = limits.workers > 1 and limits.clusters is None
    if plan.predicted_seconds < _WORTH_SPREADING or not (may_choose or limits.resumable):
        return plan
    best, least = plan, _WORTH_CHANGING * _price(plan, limits)

    def consider(other: "TreePlan | None") -> None:
        nonlocal best, least
        if other and other.peak_bytes <= limits.budget and _price(other, limits) < least:
            best, least = other, _price(other, limits)

    if limits.resumable:
        consider(None if plan.cutset else conditioned(inf))
    elif limits.width is None:
        for count in sorted({2, limits.machines, limits.workers} - {1}):
            consider(divided(count) if count <= _MOST_CLUSTERS else None)
    room = max(sum(tape.entries for tape in stage.tapes) for stage in plan.stages)
    tried: TreePlan | None = plan
    spent = each_try = costs.CONDITIONING_NODE_SECONDS * plan.contraction.nodes
    while tried and room > _LEAST_ROOM and spent < _PLANNING_SHARE * least:
        if core_seconds(tried) / limits.workers > _WORTH_CHANGING * least:
            break  # more conditioning only adds work
        room, spent = room // 4, spent + each_try
        consider(tried := conditioned(room))
    return best


def core_seconds(plan: "TreePlan") -> float:
    return sum(stage.seconds for stage in plan.stages)


def _price(plan: "TreePlan", limits: Limits) -> float:
    """The forecast, and for a checkpoint, a charge for the work that a stop would lose.

    That is the longest piece, and the time between writes, which large tables draw out.
    """
    if not limits.resumable:
        return plan.predicted_seconds
    longest = max(stage.seconds / stage.assignments for stage in plan.stages)
    saved = sum(tape.result_entries for stage in plan.stages for tape in stage.tapes)
    between_writes = min(saved * costs.SAVING_SECONDS, plan.predicted_seconds)
    unsaved = max(0.0, longest - _SAVED_PIECE_SECONDS) + max(0.0, between_writes - 1)
    return plan.predicted_seconds + _UNSAVED_CHARGE * unsaved
