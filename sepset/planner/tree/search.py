"""The anytime search for a cheap tree. It counts work, not time, so a seed fixes the result."""

import math
from collections.abc import Sequence
from itertools import cycle

import numpy as np

from sepset.algebra.kernels import costs
from sepset.native import Ints
from sepset.planner.attempts import Candidate, Round, candidate
from sepset.planner.effort import PATIENCE, USUAL_SHARE, Effort, hoped_seconds
from sepset.planner.kernels.records import Factors
from sepset.planner.task import FRESH_SEEDS, Limits
from sepset.planner.tree.annealing import HEATS, Annealer
from sepset.planner.tree.contraction import Contraction
from sepset.planner.tree.elimination import RESTARTS, Eliminator

_RESTART_SHARE = 0.15  # of the budget
_FIRST_SWEEPS = 30
_GROWTH = 1.5  # of the sweeps, from round to round
_GAIN = 0.95  # a round gains if it leaves less than this of the seconds
_STALLED = 5  # the search ends early once its effort has grown this many times without gain
_BEFORE_LOOPS = 0.3  # of the budget, for a tree that the search for loops will change again
_SHARED_RESTART_SECONDS, _RESTARTS_AT_ONCE = 5e-3, 12
_SHARED_ROUND_SECONDS = 0.03
_PAIRED_ROUND_SECONDS = 0.25  # a longer round has more attempts by its square root, and longer ones
_MOST_SHARED_NODES = 1 << 15  # every worker would hold its own copies of a larger tree


def random_stream(seed: int) -> Ints:
    """Small seeds are set far apart. Fresh ones already are."""
    return np.array([seed if seed in FRESH_SEEDS else (seed % (1 << 20)) << 40])


class FirstTry:
    """One min-fill order, from which one `search` may go on."""

    def __init__(self, model: Factors, rank: Ints, seed: int, order: Sequence[int] = ()) -> None:
        self.stream = random_stream(seed)
        self.eliminator = Eliminator(model, rank, self.stream)
        self.order = self.eliminator.min_fill(order, only_for_tree=True)
        self.width = self.eliminator.width
        self.tree = None if self.eliminator.is_hopeless else self.eliminator.tree(self.order)


def search(
    model: Factors, rank: Ints, passes: float, limits: Limits, first: FirstTry | None = None
) -> Contraction:
    """Restart min-fill and then anneal, for about as long as the best tree would take to run."""
    first = first or FirstTry(model, rank, limits.seed)
    stream, eliminator = first.stream, first.eliminator
    state = _Search(model, rank, passes, limits, first.tree or eliminator.tree(first.order))
    del first.eliminator, first.order, first.tree
    state.restart(eliminator)
    setup_seconds = costs.ANNEAL_ROUND_SECONDS + eliminator.seconds / 4
    del eliminator  # its graph need not wait beside the annealer's bitsets
    state.anneal(stream, setup_seconds)
    return state.best


class _Search:
    def __init__(
        self, model: Factors, rank: Ints, passes: float, limits: Limits, first: Contraction
    ) -> None:
        self._model, self._rank, self._passes, self._limits = model, rank, passes, limits
        self._effort, self.best = Effort(limits), first
        self._may_share = first.nodes <= _MOST_SHARED_NODES

    def restart(self, eliminator: Eliminator) -> None:
        def allowed() -> float:
            most = min(PATIENCE / 2, _RESTART_SHARE * self._limits.time_limit)
            return min(_RESTART_SHARE * self._budget(), most)

        each = eliminator.seconds
        if self._may_share and each > _SHARED_RESTART_SECONDS:
            self._effort.spend(each)
            for _ in range(RESTARTS // _RESTARTS_AT_ONCE):
                attempts = min(int((allowed() - self._effort.spent) / each), _RESTARTS_AT_ONCE)
                if attempts > 0:
                    self._run_round((), attempts, each)
            return
        for order in eliminator.restarts(allowed):
            self._consider(eliminator.tree(order))
            self._limits.clock.check()
        self._effort.spend(eliminator.spent)

    def anneal(self, stream: Ints, setup_seconds: float) -> None:
        """Ever longer rounds. Once they are long enough, each is many attempts side by side."""
        effort, sweeps, heats = self._effort, _FIRST_SWEEPS, cycle(HEATS)
        effort.gained_at = effort.spent
        while (left := self._budget() - effort.spent - costs.ANNEAL_ROUND_SECONDS) > 0:
            annealer, before = Annealer(self._model, self._rank, self.best), self.best.seconds
            affordable = int(left / annealer.sweep_seconds)
            if not annealer.can_run or affordable < max(_FIRST_SWEEPS, sweeps // 4):
                return
            sweeps = min(sweeps, affordable)
            seconds = sweeps * annealer.sweep_seconds + setup_seconds
            attempts = self._attempts_in(seconds, sweeps)
            if not effort.has_time_for(attempts, seconds / attempts):
                return
            if attempts > 1:
                self._run_round((candidate(self.best),), attempts, seconds / attempts)
            else:
                self._consider(annealer.run(sweeps, next(heats), stream, self._limits.clock.check))
                effort.spend(seconds)
            if self._is_over(before):
                return
            sweeps = int(sweeps * _GROWTH)

    def _attempts_in(self, seconds: float, sweeps: int) -> int:
        if not self._may_share or seconds < _SHARED_ROUND_SECONDS or sweeps < 2 * _FIRST_SWEEPS:
            return 1
        return 2 * math.ceil(math.sqrt(seconds / _PAIRED_ROUND_SECONDS))

    def _is_over(self, before: float) -> bool:
        effort, run = self._effort, self.best.seconds * self._passes
        if run > PATIENCE:
            run = hoped_seconds(self.best, self._passes, self._limits)
        if self.best.seconds < _GAIN * before:
            effort.gained_at = effort.spent
        least = self._budget() / _STALLED / 4
        if not effort.is_in_reach(run):
            least = min(least, PATIENCE / 4)
        is_stalled = effort.spent > _STALLED * max(effort.gained_at, least)
        return is_stalled or effort.is_hopeless(run * before / self.best.seconds, run)

    def _budget(self) -> float:
        run = USUAL_SHARE * self.best.seconds * self._passes
        earned = min(run, 2 * math.sqrt(run))
        return self._effort.budget(earned * (_BEFORE_LOOPS if self._needs_loops() else 1))

    def _needs_loops(self) -> bool:
        width, memory, sizes = self._limits.width, self._limits.memory, self.best.sizes
        if width is not None and sizes.bag.max() > width + 1:
            return True
        return memory is not None and 8 * sizes.entries.max() > memory

    def _run_round(self, parents: tuple[Candidate, ...], attempts: int, each: float) -> None:
        round_ = Round(self._model, self._rank, parents, None, attempts, each, survivors=1)
        for found in self._effort.run(round_):
            if found.seconds < self.best.seconds:
                self.best = found.tree(self._model, self._rank)

    def _consider(self, tree: Contraction) -> None:
        if tree.seconds < self.best.seconds:
            self.best = tree
