"""The planner's own choice of tree and cutset: the fastest that it finds within the limits."""

import math
from collections.abc import Iterator

import numpy as np

from sepset.errors import Refused
from sepset.hardware import ALWAYS_AVAILABLE
from sepset.planner import placement
from sepset.planner.conditioning import Conditioner, DoesNotFit
from sepset.planner.contraction import Contraction
from sepset.planner.drafts import Draft
from sepset.planner.loops import Loop, straight
from sepset.planner.plan import Plan
from sepset.planner.regions import TreeView
from sepset.planner.search import search
from sepset.planner.task import DAY, Limits
from sepset.units import bytes_text

_STORED_SHARES = (0.4, 0.15, 0.7)
_MOST_TRIES = 24
_TRY_SECONDS_PER_NODE = 3e-5
_OUT_OF_REACH = 100  # times the time limit: no cutset brings such a tree within it


def make_plan(draft: Draft, limits: Limits) -> Plan:
    tree = search(draft.model, draft.rank, 1 + draft.back, limits)
    return fit_plan(draft.arranged(tree), tree, limits)


def fit_plan(draft: Draft, tree: Contraction, limits: Limits) -> Plan:
    """Condition an arranged tree as far as the width, the memory and the workers require."""
    plan = _within_limits(draft, tree, limits)
    if not limits.remote or plan.predicted_seconds > _OUT_OF_REACH * limits.time_limit:
        return plan

    def divided(clusters: int) -> Plan:
        return draft.finish(tree, limits._replace(clusters=clusters))

    def conditioned(room: float) -> Plan | None:
        view = TreeView(draft.model, tree)
        try:
            body = _best_body(draft, tree, view, limits, room)
        except DoesNotFit:
            return None
        return draft.finish(tree, limits, placement.farm(view, body, limits))

    return placement.spread(plan, limits, divided, conditioned)


def _within_limits(draft: Draft, tree: Contraction, limits: Limits) -> Plan:
    narrow = limits.width is None or tree.sizes.bag.max() <= limits.width + 1
    whole = draft.finish(tree, limits) if narrow and tree.seconds < DAY else None
    if whole and whole.peak_bytes <= (limits.memory or ALWAYS_AVAILABLE):
        return whole
    memory = limits.budget
    if whole and whole.peak_bytes <= memory:
        return whole
    refuse_large_result(tree.sizes.entries[tree.root], memory)
    limits = limits._replace(memory=memory)
    view = TreeView(draft.model, tree)
    plans = []
    if not limits.remote:
        plans += _within_memory(draft, tree, view, limits, farms=False)
    if limits.remote or not plans or plans[0].predicted_seconds > placement.FARMED_SECONDS:
        plans += _within_memory(draft, tree, view, limits, farms=True)
    if limits.remote and not plans:
        plans += _within_memory(draft, tree, view, limits, farms=False)
    if not plans:
        raise Refused(
            f"No plan fits in a memory budget of {bytes_text(memory)}, however much it "
            "conditions. Raise memory, or ask for fewer workers or clusters."
        )
    # Only farmed loops can be saved and resumed, so they win unless they are clearly slower.
    return min(
        plans, key=lambda plan: plan.predicted_seconds * (1 if plan.stages[-1].after else 1.1)
    )


def refuse_large_result(entries: float, memory: int) -> None:
    if 8 * entries > memory:
        raise Refused(
            f"The result has {entries:,.0f} entries, which take {bytes_text(8 * entries)}, but the "
            f"memory budget is {bytes_text(memory)}. Ask about fewer variables, or raise memory."
        )


def _within_memory(
    draft: Draft, tree: Contraction, view: TreeView, limits: Limits, farms: bool
) -> list[Plan]:
    """Condition for less and less room, until the true peak fits. Returns one plan or none."""
    teams = limits.machine_workers if farms else 1
    memory = limits.budget
    room = memory / 8 / teams
    while room >= 1:
        try:
            body = _best_body(draft, tree, view, limits, room)
        except DoesNotFit:
            break
        plan = draft.finish(tree, limits, placement.farm(view, body, limits) if farms else body)
        if plan.peak_bytes <= memory:
            return [plan]
        room *= max(0.25, min(0.85, memory / plan.peak_bytes))
    return []


def _best_body(
    draft: Draft, tree: Contraction, view: TreeView, limits: Limits, room: float
) -> Loop:
    """Try ways of conditioning for about a tenth of the time that the best would run."""
    best, least, spent = None, math.inf, 0.0
    for conditioner in _conditioners(draft, tree, view, limits, room):
        try:
            body = straight(conditioner.fit(list(view.inner_nodes()), frozenset(), room))
        except DoesNotFit:
            continue
        seconds = view.seconds(body, back=draft.back)
        if seconds < least:
            best, least = body, seconds
        spent += _TRY_SECONDS_PER_NODE * tree.nodes
        if spent > 0.1 * least or least > _OUT_OF_REACH * limits.time_limit * limits.workers:
            break
    if best is None:
        raise DoesNotFit
    return best


def _conditioners(
    draft: Draft, tree: Contraction, view: TreeView, limits: Limits, room: float
) -> Iterator[Conditioner]:
    for attempt in range(_MOST_TRIES):
        share = _STORED_SHARES[attempt % len(_STORED_SHARES)]
        plain = attempt < len(_STORED_SHARES)
        noise = None if plain else np.random.default_rng([abs(limits.seed), attempt])
        yield Conditioner(view, draft.rank, draft.back, limits.width, share, noise)
