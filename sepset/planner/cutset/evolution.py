"""The anytime search for trees that suit deep loops, by rounds of attempts on the best so far."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from sepset.algebra.kernels import costs
from sepset.native import Ints
from sepset.planner.attempts import Bounds, Candidate, Round, fastest
from sepset.planner.cutset.attempt import shortest_loop_attempt
from sepset.planner.cutset.lanes import with_lanes
from sepset.planner.cutset.loops import Loop
from sepset.planner.cutset.nesting import NestedLoops, heaviest_last, words_for
from sepset.planner.effort import Effort
from sepset.planner.kernels.records import Factors
from sepset.planner.place.footprint import fills_the_cores
from sepset.planner.simplify.simplified import SimplifiedModel
from sepset.planner.task import Limits
from sepset.planner.tree.contraction import Contraction
from sepset.planner.tree.search import random_stream
from sepset.planner.tree.view import TreeView

_TABLES_HELD, _TABLES_HELD_FOR_PASS_BACK = 4, 12  # of the largest size, in one team's room
_TABLES_IN_A_LOOP = 3  # beyond which it computes some again
_SHRINK = 3
_FINALISTS = 8
_FEWEST_NODES = 64
_MOST_WORDS = 64  # of one bitset
_WORD_BYTES = 200  # that an attempt takes, for each word of a bitset and each node
_ALWAYS_ALLOWED, _MEMORY_SHARE = 50 << 20, 0.25  # bytes for one attempt; of the budget for all
_WORTH_SEARCHING = 5e-3  # seconds of a run
_FIRST_SWEEPS = 20
_WORTH_IMPROVING = 1.1  # times the seconds without loops
_SHARE_OF_RUN, _ROOTS_OF_RUN = 0.3, 1.5
_MOST_GAIN = 100  # that loops and annealing might bring over the plain tree
_ROUNDS = 8  # in a whole budget, once they have grown
_FIRST_ROUND = 0.1  # seconds
_ATTEMPTS_IN_A_SECOND = 14  # a longer round has more by its square root, and longer ones
_GAIN = 0.97  # a round gains if it leaves less than this of the seconds
_STALLED = 3  # the search ends early once its effort has grown this many times without gain


def table_entries(simplified: SimplifiedModel, limits: Limits) -> float:
    """About the most that a table can have, if one team takes all the memory."""
    return limits.budget / 8 / (_TABLES_HELD_FOR_PASS_BACK if simplified.back else _TABLES_HELD)


class Evolved(NamedTuple):
    """A tree that was annealed together with its loops, and the model arranged for it."""

    simplified: SimplifiedModel
    view: TreeView
    order: Ints
    bounds: Bounds
    seconds: float  # of a run on one core
    runners_up: tuple[Candidate, ...]  # from all the rounds, the best first

    @classmethod
    def of(cls, simplified: SimplifiedModel, tree: Contraction, limits: Limits) -> "Evolved | None":
        """None if the job does not suit this search."""
        entries = table_entries(simplified, limits)
        if not fills_the_cores(limits, entries):
            entries /= max(limits.machine_workers, 2)  # so that one worker and two search alike
        bounds = Bounds(
            variables=simplified.model.variables if limits.width is None else limits.width + 1,
            entries=max(entries, 1),
            back=simplified.back,
            step_seconds=costs.STEP_SECONDS if limits.width is None else costs.LANE_STEP_SECONDS,
        )
        return cls._within(simplified, tree, bounds, limits)

    def with_smaller_tables(self, limits: Limits) -> "Evolved | None":
        bounds = self.bounds._replace(entries=max(self.bounds.entries / _SHRINK, 1))
        return self._within(self.simplified, self.view.tree, bounds, limits)

    def finalists(self) -> Iterator[tuple[SimplifiedModel, Contraction]]:
        """Its tree and then the next best, each with the model arranged for it."""
        simplified = self.simplified
        yield simplified, self.view.tree
        for candidate in self.runners_up:
            tree = candidate.tree(simplified.model, simplified.rank)
            yield simplified.arranged(tree), tree

    def bodies(self, limits: Limits) -> Iterator[Loop]:
        """Its loops, from the fastest to those that take the least memory."""
        model, rank = self.simplified.model, self.simplified.rank
        loops = NestedLoops(model, rank, self.view.tree, self.order, self.bounds)
        body = loops.body(self.view)
        if limits.width is not None and limits.clusters in (None, 1):
            yield with_lanes(self.view, body, limits.workers)
        yield body
        if self.bounds.back:
            yield loops.body(self.view, _TABLES_IN_A_LOOP * self.bounds.entries)

    @classmethod
    def _within(
        cls, simplified: SimplifiedModel, tree: Contraction, bounds: Bounds, limits: Limits
    ) -> "Evolved | None":
        found = _evolve(simplified.model, simplified.rank, tree, bounds, limits)
        if not found:
            return None
        best = found[0]
        tree = best.tree(simplified.model, simplified.rank)
        arranged = simplified.arranged(tree)
        view = TreeView(arranged.model, tree)
        return cls(arranged, view, best.order, bounds, best.seconds, runners_up=found[1:])


def _evolve(
    model: Factors, rank: Ints, tree: Contraction, bounds: Bounds, limits: Limits
) -> tuple[Candidate, ...]:
    """The best first. Empty if the job does not suit this search."""
    words = words_for(model)
    room = max(_ALWAYS_ALLOWED, _MEMORY_SHARE * limits.budget / max(limits.machine_workers, 2))
    if tree.nodes < _FEWEST_NODES or words > min(_MOST_WORDS, room / _WORD_BYTES / tree.nodes):
        return ()
    loops = NestedLoops(model, rank, tree, heaviest_last(model, rank, tree), bounds)
    if loops.seconds < _WORTH_SEARCHING:
        return ()
    seconds, first, order = loops.anneal(
        _FIRST_SWEEPS, random_stream(limits.seed), limits.clock.check
    )
    best: tuple[Candidate, ...] = (Candidate(seconds, -1, first.shape, order),)
    effort, shortest = Effort(limits, loops.spent), shortest_loop_attempt(model, tree.nodes)
    good_enough, earlier = _WORTH_IMPROVING * tree.seconds * (1 + bounds.back), seconds
    if not effort.is_in_reach(tree.seconds / _MOST_GAIN):
        return best

    finalists = best
    while (run := best[0].seconds) > good_enough:
        budget = effort.budget(min(_SHARE_OF_RUN * run, _ROOTS_OF_RUN * math.sqrt(run)))
        length = min(max(effort.spent / 2, _FIRST_ROUND), budget / _ROUNDS)
        pairs = min(_ATTEMPTS_IN_A_SECOND * math.sqrt(length), length / shortest) / 2
        attempts = 2 * max(round(pairs), 1)
        each = max(length / attempts, shortest)
        left = budget - effort.spent - attempts * each
        is_stalled = effort.spent > _STALLED * max(effort.gained_at, budget / _ROUNDS)
        if left < 0 or is_stalled or not effort.has_time_for(attempts, each):
            break
        survivors = math.ceil(attempts / 2 * left / budget) or 1  # ever fewer, towards the end
        best = effort.run(Round(model, rank, best, bounds, attempts, each, survivors))
        finalists = fastest(best + finalists, _FINALISTS)
        if best[0].seconds < _GAIN * run:
            effort.gained_at = effort.spent
        if effort.is_hopeless(earlier, best[0].seconds):
            break
        earlier = run
    return finalists
