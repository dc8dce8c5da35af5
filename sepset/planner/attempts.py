"""A round of the search for a plan, as numbered attempts that any worker can make.

An attempt depends only on its round and its number. So the best of a round are the same however
many workers share it, and in whatever order they finish.
"""

from collections.abc import Callable, Iterable
from random import Random
from typing import NamedTuple

import numpy as np

from sepset.algebra.kernels import costs
from sepset.native import Ints, ints
from sepset.planner.cutset.nesting import Bounds, NestedLoops, heaviest_last, sweep_seconds
from sepset.planner.kernels.minfill import HOPELESS_DEGREE
from sepset.planner.kernels.records import Factors, Shape
from sepset.planner.tree.annealing import Annealer
from sepset.planner.tree.contraction import Contraction, measured
from sepset.planner.tree.elimination import Eliminator

_HEATS = (0.4, 0.8, 0.25, 0.55)

# Of a try with loops
_FEWEST_SWEEPS, _MOST_SWEEPS = 40, 600
_TRIES = 10  # in an attempt that has time for them
_RESHAPED = 0.8  # the chance that it begins by annealing without loops,
_RESHAPED_WHOLE = 0.15  # and that this then counts every variable
_RESHAPING_SWEEPS = 30  # for each sweep with loops, which costs about as much as twenty
_RESHAPING_HEATS = (0.3, 0.45, 0.6)
_RESHAPING_POWERS = (0.75, 1.0)
_PROMISING = 3  # times the best seconds, after a quarter of the sweeps

Breathe = Callable[[], None]  # called every few milliseconds; it may raise to stop the attempt


class Candidate(NamedTuple):
    seconds: float  # of one pass, or with loops, of the whole run
    number: int  # of the attempt that found it, which breaks ties
    shape: Shape
    order: Ints  # of the variables, for its loops; empty if it has none

    def tree(self, model: Factors, rank: Ints) -> Contraction:
        return measured(model, rank, self.shape, len(self.shape.left))


def candidate(tree: Contraction, number: int = -1) -> Candidate:
    return Candidate(tree.seconds, number, tree.shape, ints(0))


def fastest(candidates: Iterable[Candidate], count: int) -> tuple[Candidate, ...]:
    """The best first. Those that cost the same are taken for copies of one another."""
    ranked = sorted(candidates, key=lambda each: (each.seconds, -each.number))
    return tuple({each.seconds: each for each in ranked}.values())[:count]


class Round(NamedTuple):
    """Attempts restart min-fill, or anneal the `parents` in turn: with loops, given `bounds`."""

    model: Factors
    rank: Ints
    parents: tuple[Candidate, ...]
    bounds: Bounds | None
    attempts: int
    seconds_each: float  # by a count of the work
    survivors: int
    seed: int = 0

    def attempt(self, number: int, breathe: Breathe) -> tuple[Candidate, ...]:
        random = Random(self.seed + number)
        stream = np.array([random.getrandbits(62)])
        if not self.parents:
            return self._restart(number, stream)
        parent = self.parents[number % len(self.parents)]
        if self.bounds:
            best = _LoopAttempt(self, random, stream, breathe).improve(parent)
            return (best._replace(number=number),)
        annealer = Annealer(self.model, self.rank, parent.tree(self.model, self.rank))
        sweeps = int(self.seconds_each / annealer.sweep_seconds) + 1
        heat = _HEATS[number % len(_HEATS)]
        return (candidate(annealer.run(sweeps, heat, stream, breathe), number),)

    def best_of(self, candidates: Iterable[Candidate]) -> tuple[Candidate, ...]:
        return fastest(candidates, self.survivors)

    def run_here(self, breathe: Breathe) -> tuple[Candidate, ...]:
        best: tuple[Candidate, ...] = ()
        for number in range(self.attempts):
            breathe()
            best = self.best_of(best + self.attempt(number, breathe))
        return best

    def _restart(self, number: int, stream: Ints) -> tuple[Candidate, ...]:
        eliminator = Eliminator(self.model, self.rank, stream)
        order = eliminator.restart(number)
        if eliminator.width > HOPELESS_DEGREE:
            return ()
        return (candidate(eliminator.tree(order), number),)


ShareOut = Callable[[Round], tuple[Candidate, ...]]  # gives `best_of` all the attempts


def shortest_loop_attempt(model: Factors, nodes: int) -> float:
    """The seconds of about one try."""
    return 2 * _FEWEST_SWEEPS * sweep_seconds(model, nodes)


class _LoopAttempt:
    """Annealing with loops cannot melt a tree's coarse shape, on which their cost most depends. So
    each try first anneals it without loops, as if some of the outer ones' variables were gone."""

    def __init__(self, round_: Round, random: Random, stream: Ints, breathe: Breathe) -> None:
        self._round, self._random, self._stream, self._breathe = round_, random, stream, breathe
        self._left = round_.seconds_each

    def improve(self, best: Candidate) -> Candidate:
        model, rank = self._round.model, self._round.rank
        tree = best.tree(model, rank)
        each = sweep_seconds(model, tree.nodes)
        sweeps = min(max(int(self._left / _TRIES / each), _FEWEST_SWEEPS), _MOST_SWEEPS)
        while True:
            start, order = tree, best.order
            if self._random.random() < _RESHAPED:
                start, order = self._reshaped(tree, order, _RESHAPING_SWEEPS * sweeps)
            seconds, found, order = self._annealed(start, order, sweeps // 4)
            if seconds < _PROMISING * best.seconds:
                seconds, found, order = self._annealed(found, order, sweeps)
            if seconds < best.seconds:
                best, tree = best._replace(seconds=seconds, shape=found.shape, order=order), found
            if self._left < sweeps * each:
                return best

    def _reshaped(self, tree: Contraction, order: Ints, sweeps: int) -> tuple[Contraction, Ints]:
        model, rank, random = self._round.model, self._round.rank, self._random
        outer: list[int] = []
        if random.random() > _RESHAPED_WHOLE:
            fixed = self._loops(tree, order).fixed_around_a_costly_step(random.random())
            outer = fixed[: random.randint(len(fixed) // 3, len(fixed))]
        power = random.choice(_RESHAPING_POWERS)
        annealer = Annealer(model, rank, tree, outer, power)
        if annealer.can_run:
            self._left -= sweeps * annealer.sweep_seconds
            heat = power * random.choice(_RESHAPING_HEATS)
            tree = annealer.run(sweeps, heat, self._stream, self._breathe)
        return tree, heaviest_last(model, rank, tree, outer)

    def _annealed(
        self, tree: Contraction, order: Ints, sweeps: int
    ) -> tuple[float, Contraction, Ints]:
        loops = self._loops(tree, order)
        found = loops.anneal(sweeps, self._stream, self._breathe)
        self._left -= loops.spent
        return found

    def _loops(self, tree: Contraction, order: Ints) -> NestedLoops:
        assert self._round.bounds
        self._left -= costs.ANNEAL_ROUND_SECONDS + costs.TREE_NODE_SECONDS * tree.nodes
        return NestedLoops(self._round.model, self._round.rank, tree, order, self._round.bounds)
