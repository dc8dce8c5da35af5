"""A round of the search for a plan, as numbered attempts that any worker can make.

An attempt depends only on its round and its number. So the best of a round are the same however
many workers share it, and in whatever order they finish.
"""

from collections.abc import Callable, Iterable
from random import Random
from typing import NamedTuple

import numpy as np

from sepset.native import Ints, ints
from sepset.planner.kernels.minfill import HOPELESS_DEGREE
from sepset.planner.kernels.records import Factors, Shape
from sepset.planner.tree.annealing import Annealer
from sepset.planner.tree.contraction import Contraction, measured
from sepset.planner.tree.elimination import Eliminator

_HEATS = (0.4, 0.8, 0.25, 0.55)

Breathe = Callable[[], None]  # called every few milliseconds; it may raise to stop the attempt


class Bounds(NamedTuple):
    """What the loops must keep to, and how their work is priced."""

    variables: int  # in a step
    entries: float  # in a table
    back: float  # what the pass back costs, in passes
    step_seconds: float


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
            from sepset.planner.cutset.attempt import LoopAttempt

            best = LoopAttempt(self, random, stream, breathe).improve(parent)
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
