"""Sharing a conditioned tree among workers: which loops are farmed, and where clusters part."""

from collections.abc import Sequence
from math import prod

from sepset.planner.grouping import assign, clique_cuts, cliques, even_cuts
from sepset.planner.loops import Item, Loop, straight
from sepset.planner.regions import TreeView
from sepset.planner.seating import teams_for, threads_for
from sepset.planner.stages import Stage, pieces_of
from sepset.planner.task import Limits, Task

FARMED_SECONDS = 0.02  # a shorter loop gains less from more teams than its round trips cost
_LOCK_STEP_TURNS = 256  # clusters of a team trade messages on every turn, so only so many
MESSAGE_SECONDS = 1e-3
TRANSFER_SECONDS = 1e-8  # for each entry of a table that goes to another process
_STAGE_SECONDS = 5e-4


def farm(view: TreeView, body: Loop, limits: Limits) -> Loop:
    """Mark the loops that the coordinator shares out. Remote workers always get the largest."""
    items = [inner for item in body.items() for inner in _unwrapped(view, item)]
    seconds = {
        at: view.seconds(item)
        for at, item in enumerate(items)
        if isinstance(item, Loop) and item.variables
    }
    least = min(FARMED_SECONDS, max(seconds.values(), default=0) if limits.remote else 1)
    return straight(
        [
            item._replace(farmed=seconds.get(at, -1) >= least) if isinstance(item, Loop) else item
            for at, item in enumerate(items)
        ]
    )


def _unwrapped(view: TreeView, item: Item) -> Sequence[Item]:
    """Stages recompute anyway, so a loop that only recomputes gives way to a long one inside it."""
    if isinstance(item, Loop) and not item.variables:
        inner = [each for child in item.items() for each in _unwrapped(view, child)]
        looping = [each for each in inner if isinstance(each, Loop) and each.variables]
        if any(view.seconds(loop) >= FARMED_SECONDS for loop in looping):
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
            elif cost >= min(heaviest, 0.1 * sum(seconds)):
                cuts = even_cuts(view, piece, int(limits.clusters or 1))
        piece = assign(view, piece, cuts, cluster)
        items += [piece] if piece.farmed else piece.items()
    return straight(items), cluster


def _may_be_divided(view: TreeView, piece: Loop, seconds: float, task: Task) -> bool:
    if not piece.variables:
        return True
    turns = prod(view.cards[variable] for variable in piece.variables)
    worth_messages = turns <= _LOCK_STEP_TURNS or seconds / turns > 10 * MESSAGE_SECONDS
    return worth_messages and task.gives != "choices"  # draws move between turns in one cluster


def predicted_seconds(stages: Sequence[Stage], limits: Limits) -> float:
    if len(stages) == len(stages[0].tapes) == 1 and not stages[0].digits:
        return stages[0].tapes[0].seconds_on(limits.machine_workers)
    total = 0.0
    for stage in stages:
        teams = teams_for(stage, limits.workers)
        threads = threads_for(stage, limits)
        total += sum(tape.seconds_on(threads) for tape in stage.tapes) / teams
        total += len(stage.tapes) * (MESSAGE_SECONDS if limits.remote else _STAGE_SECONDS)
    return total
