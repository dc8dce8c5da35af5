"""Depth-first search under a guide's bounds: the best assignment so far, and what is left."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from sepset.actors.executor import Executor
from sepset.algebra.kernels import costs
from sepset.algebra.values import Answer
from sepset.hardware import usable_cores
from sepset.methods.joingraph.plan import JoinGraphPlan
from sepset.methods.kernels.descend import AT_LEAF, STATES_PER_READ, Frontier, Progress, descend
from sepset.methods.kernels.records import Guide
from sepset.methods.maxima.podium import Leader, just_above
from sepset.methods.minibucket.buckets import MiniBuckets
from sepset.methods.minibucket.guides import bucket_guide
from sepset.native import Ints, expect_interpreted_seconds, floats, ints

_FIRST_BREATH = 1000  # the interpreter needs short ones
_BREATH = 1 << 19  # work between looks at the clock, and at Ctrl-C


class Bounds(NamedTuple):
    guide: Guide
    root: float  # log2
    leaf_seconds: float  # to weigh a leaf; zero if its bound is its weight


class Descent:
    """One search by one guide."""

    def __init__(self, bounds: Bounds, weigh: Callable[[Ints], float]) -> None:
        guide = self._guide = bounds.guide._replace(scores=np.empty_like(bounds.guide.scores))
        self._weigh, self._leaf_work = weigh, int(bounds.leaf_seconds / costs.GUIDE_READ_SECONDS)
        first = np.cumsum([0, 1, *guide.cards[guide.variable].tolist()])
        self._frontier = Frontier(
            Progress(), first, floats(first[-1]), ints(len(guide.cards)), floats(1)
        )
        reads = 1 + guide.cards.max(initial=0) // STATES_PER_READ
        dive = int((len(guide.members) + len(guide.message)) * reads)
        expect_interpreted_seconds(dive * costs.INTERPRETED_GUIDE_READ_SECONDS)
        self.dive_seconds = dive * costs.GUIDE_READ_SECONDS
        self.start(ints(0), bounds.root)

    @property
    def seconds(self) -> float:
        """What its work has been worth."""
        return self._frontier.progress.work * costs.GUIDE_READ_SECONDS

    @property
    def left(self) -> float:
        """The highest bound of what it has yet to try."""
        frontier = self._frontier
        untried = frontier.bounds[: frontier.first[frontier.progress.depth + 1]]
        return float(untried.max(initial=-math.inf))

    def start(self, path: Ints, bound: float) -> None:
        """At the node that these states of the first levels lead to."""
        frontier, depth = self._frontier, len(path)
        frontier.states[self._guide.variable[:depth]] = path
        frontier.bounds.fill(-math.inf)
        frontier.bounds[frontier.first[depth] + (path[-1] if depth else 0)] = bound
        frontier.progress.depth = depth

    def step(self, floor: float) -> Leader | None:
        """Work for a few milliseconds at most, or until a leaf's bound is above the floor."""
        frontier, progress = self._frontier, self._frontier.progress
        breath = min(_BREATH, _FIRST_BREATH + progress.work)
        if descend(self._guide, frontier, floor, progress.work + breath) != AT_LEAF:
            return None
        progress.work += self._leaf_work
        log2 = self._weigh(frontier.states) if self._leaf_work else frontier.leaf_bound.item()
        return Leader(log2, frontier.states.copy())


class Search:
    """For the best assignment of the cutset of `remainder`, which sums the other variables.

    What it has found outlives each guide, so a better guide can take over.
    """

    def __init__(self, remainder: JoinGraphPlan, executor: Executor) -> None:
        self._model, self._cutset = remainder.model, remainder.conditioned
        self._remainder, self._executor = remainder, executor
        self._request = remainder.request()
        self.best = Leader(-math.inf, ints(remainder.model.variables))
        self.rival = -math.inf  # a weight found elsewhere, which prunes too
        self.upper = math.inf  # of what is neither found nor ruled out
        self.seconds = 0.0  # what its work has been worth

    @property
    def floor(self) -> float:
        return just_above(max(self.best.log2, self.rival))

    @property
    def is_finished(self) -> bool:
        return self.upper <= self.floor

    def bounds_by(self, buckets: MiniBuckets, answer: Answer) -> Bounds:
        threads = min(self._executor.limits().machine_workers, usable_cores())
        guide = bucket_guide(self._model, buckets, answer.tables, set(self._cutset), threads)
        # A leaf's bound is its weight, unless a bucket below the cutset is split.
        is_loose = not set(buckets.variable[buckets.is_split].tolist()) <= set(self._cutset)
        leaf_seconds = costs.LEAF_SECONDS + self._remainder.stages[0].seconds
        return Bounds(guide, answer.totals.item(), leaf_seconds * is_loose)

    def follow(self, bounds: Bounds, seconds: float) -> Iterator[None]:
        """Search for one descent and then `seconds` of counted work. From the end of that descent
        on, it yields now and then."""
        descent, earlier = Descent(bounds, self.weigh), self.seconds
        while not self.is_finished and descent.seconds <= descent.dive_seconds + seconds:
            self.accept(descent.step(self.floor))
            self.upper, self.seconds = min(self.upper, descent.left), earlier + descent.seconds
            if descent.seconds > descent.dive_seconds or self.best.log2 > -math.inf:
                yield

    def accept(self, leader: Leader | None) -> None:
        if leader and leader.log2 > self.best.log2:
            self.best = leader

    def weigh(self, states: Ints) -> float:
        """log2, without the rounding of a long path."""
        self._request.findings[0, self._cutset] = states[self._cutset]
        return self._executor.run_here(self._remainder, self._request).totals.item()
