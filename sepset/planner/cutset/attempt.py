"""One attempt at a tree that suits its loops: several tries, each from the best so far."""

from random import Random

from sepset.algebra.kernels import costs
from sepset.native import Ints
from sepset.planner.attempts import Breathe, Candidate, Round
from sepset.planner.cutset.nesting import NestedLoops, heaviest_last, sweep_seconds
from sepset.planner.kernels.records import Factors
from sepset.planner.tree.annealing import Annealer
from sepset.planner.tree.contraction import Contraction

# Of a try with loops
_FEWEST_SWEEPS, _MOST_SWEEPS = 40, 600
_TRIES = 10  # in an attempt that has time for them
_RESHAPED = 0.8  # the chance that it begins by annealing without loops,
_RESHAPED_WHOLE = 0.15  # and that this then counts every variable
_RESHAPING_SWEEPS = 30  # for each sweep with loops, which costs about as much as twenty
_RESHAPING_HEATS = (0.3, 0.45, 0.6)
_RESHAPING_POWERS = (0.75, 1.0)
_PROMISING = 3  # times the best seconds, after a quarter of the sweeps


def shortest_loop_attempt(model: Factors, nodes: int) -> float:
    """The seconds of about one try."""
    return 2 * _FEWEST_SWEEPS * sweep_seconds(model, nodes)


class LoopAttempt:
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
