"""The choice among exact techniques for maxima over a model whose first tree is costly.

A search has no forecast, so it gets a share of what elimination would take: first of a guess from
the first tree, and then of the true forecast. If elimination is out of reach, it gets all the time.
"""

import math
from contextlib import suppress
from dataclasses import replace
from time import perf_counter

from sepset.actors.executor import Executor
from sepset.algebra.kernels import costs
from sepset.errors import Refused
from sepset.hardware import ALWAYS_AVAILABLE
from sepset.methods import elimination
from sepset.methods.interface import Problem, Program, Query, Solution
from sepset.methods.maxima.choice import searching
from sepset.methods.maxima.contest import Contest
from sepset.methods.maxima.explaining import Explaining, least_bytes
from sepset.methods.maxima.program import Searching
from sepset.methods.maxima.proof import Proof
from sepset.methods.rewriting import Rewritten
from sepset.planner.planning import Draft
from sepset.units import seconds_text

_SHARE = 0.01  # of the time of elimination
_CLOSE_BITS, _CLOSING = 40, 0.6  # a search gets twice as long while its gap is so small and shrinks
_MOST_SHARE, _TELLING_SECONDS = 0.1, 0.004  # a shorter search gets that even if it does not shrink
_LONG_SECONDS, _LONG_SHARE = 30.0, 0.1  # of a longer elimination, on all the workers
_MOST_GAIN, _MOST_DENSE_GAIN = 1e6, 10.0  # of a planned tree over the first
_PLANNING_SHARE = 0.2  # of the time limit, so that the search has most of it if planning fails
_DENSE = 0.5  # the width, as a share of the variables
_BRIEF_SECONDS = 1.0  # on the first tree, which no search with sums below will beat by much
_SUMS_SHARE = 0.05  # of the first tree's time, for such a search to make its first sums
_WORTH_DELETING = 100.0  # seconds on the first tree; a cheaper one is planned in a moment
_WORTH_PLANNING_AGAIN = 0.1  # the share of the states that a bound has ruled out


def prepare(problem: Problem, draft: Draft) -> Program:
    task = problem.task
    has_other_inputs = set(task.inputs) != {(variable,) for variable in problem.likelihoods}
    is_brief = _is_brief(problem, draft)
    is_beyond_gain = is_brief and not draft.simplified.rank.all()  # for a search with sums below
    if task.output != "choices" or task.kept or has_other_inputs or is_beyond_gain:
        return elimination.prepare(problem, draft)
    limits = problem.limits
    if is_brief and not limits.memory and least_bytes(draft.simplified) <= ALWAYS_AVAILABLE:
        limits = limits._replace(memory=ALWAYS_AVAILABLE)  # asking the machine takes longer
    else:
        limits = limits._replace(memory=limits.budget)
        problem = problem._replace(limits=limits)
    limits = limits._replace(most_effort=min(1.0, _SHARE * draft.seconds))
    search = searching(problem._replace(limits=limits), draft.simplified)
    if not search.plan.reduction.possible:
        return elimination.prepare(problem, draft)
    return _SearchFirst(problem, draft, search)


class _SearchFirst(Program):
    takes_other_findings = False

    def __init__(self, problem: Problem, draft: Draft, search: Searching) -> None:
        self.task, self.is_reusable = search.task, search.is_reusable
        at_worst = draft.seconds if _is_brief(problem, draft) else None
        self.plan = replace(search.plan, first_width=draft.width, predicted_seconds=at_worst)
        self._problem, self._draft, self._search = problem, draft, search
        self._fallback: Program | None = None  # once a search has lost to it

    def run(self, query: Query, executor: Executor) -> Solution:
        if self._fallback and query.ranks == 1:
            return self._fallback.run(query, executor)
        with self._search.contest_for(query, executor) as contest:
            fallback = self._search_or_plan(contest, query)
            if contest.is_finished:
                return self._search.solution(contest, query)._replace(plan=self.plan)
            if not fallback:
                raise self._unproved(contest, query)
        self._fallback = fallback
        return fallback.run(query, executor)

    def _search_or_plan(self, contest: Contest, query: Query) -> Program | None:
        """Returns the program to fall back on, if the search has not finished and there is one."""
        runs, executor = 3 * query.ranks - 2, contest.executor  # that elimination makes
        if runs * _least_seconds(self._draft) < self._problem.limits.time_limit:
            self._give_share(contest, runs * _likely_seconds(self._draft))
            program = None if contest.is_finished else self._elimination(contest)
            seconds = runs * (program.plan.predicted_seconds or 0.0) if program else math.inf
            if seconds < executor.deadline - perf_counter():
                self._give_share(contest, seconds)
                return program
        if not contest.is_finished:
            contest.run_to_the_end()
        return None

    def _give_share(self, contest: Contest, seconds: float) -> None:
        """Of an elimination that takes so long. Earlier work in this thread counts towards it."""
        with suppress(Refused):  # the search cannot do it, but elimination may
            # A checkpoint needs runs that repeat, so no clock may end one that another follows.
            if seconds > _LONG_SECONDS and not contest.executor.checkpoint:
                contest.run_on_workers(perf_counter() + _LONG_SHARE * seconds)
            else:
                _run_while_closing(contest, max(_SHARE * seconds, self._opening_seconds()), seconds)

    def _opening_seconds(self) -> float:
        """In less time than this, the search could show nothing."""
        if isinstance(self._search, Explaining):
            return costs.SEARCH_ENTRY_SECONDS * len(self._search.plan.model.values)
        return min(_SUMS_SHARE * self._draft.seconds, _BRIEF_SECONDS / 2)

    def _elimination(self, contest: Contest) -> Program | None:
        """None if it is out of reach."""
        limits = self._problem.limits
        limits = limits._replace(
            ceiling=limits.workers * limits.time_limit,
            most_effort=min(limits.most_effort, _PLANNING_SHARE * limits.time_limit),
        )
        problem = self._problem._replace(limits=limits)
        with suppress(Refused):
            if isinstance(contest, Proof) and isinstance(self._search, Explaining):
                return _bounded_elimination(problem, self._draft, self._search, contest)
            return elimination.prepare(problem, self._draft)
        return None

    def _unproved(self, contest: Contest, query: Query) -> Refused:
        limit = seconds_text(self._problem.limits.time_limit)
        if query.ranks > 1:
            return Refused(
                f"The {query.ranks:,} best were not all found within the time limit of {limit} "
                f"({contest.standing()}). Lower k, raise time_limit or give more evidence."
            )
        return Refused(
            f"No proof was found within the time limit of {limit} ({contest.standing()}). Raise "
            "time_limit, use more workers or give more evidence. The method branch-and-bound "
            "gives the best assignment so far."
        )


def _run_while_closing(contest: Contest, share: float, elimination_seconds: float) -> None:
    def gap_after(seconds: float) -> float:
        contest.run(seconds)
        lower, upper = contest.bounds()
        return upper - lower

    before, gap = gap_after(share / 2), gap_after(share)
    while gap < _CLOSE_BITS and share < _MOST_SHARE * elimination_seconds:
        if gap > _CLOSING * before and share > _TELLING_SECONDS:
            break
        share *= 2
        before, gap = gap, gap_after(share)


def _bounded_elimination(
    problem: Problem, draft: Draft, search: Explaining, proof: Proof
) -> Program:
    """Without the states, or the ranges of a cutset, that a bound rules out."""
    allowed = proof.survivors() if draft.seconds > _WORTH_DELETING else None
    if allowed is not None and 1 - allowed.mean() > _WORTH_PLANNING_AGAIN:
        program = elimination.prepare(problem._replace(model=search.model_within(allowed)))
        steps = ["cost shifting"]
    else:
        program, steps = elimination.prepare(problem, draft), []
    if program.plan.cutset:
        from sepset.methods.maxima.ranges import bounded

        known = max([log2 for log2, _ in proof.leaders()], default=-math.inf)
        if by_ranges := bounded(program, problem.limits, known):
            program, steps = by_ranges, ["cost shifting", "branch and bound"]
    return Rewritten(problem.task, program, *steps) if steps else program


def _is_brief(problem: Problem, draft: Draft) -> bool:
    return draft.seconds < min(_BRIEF_SECONDS, problem.limits.time_limit / 2)


def _least_seconds(draft: Draft) -> float:
    """What elimination takes even on the best tree. A dense model has none that is much better."""
    is_dense = _DENSE * draft.simplified.model.variables < draft.width
    return draft.seconds / (_MOST_DENSE_GAIN if is_dense else _MOST_GAIN)


def _likely_seconds(draft: Draft) -> float:
    """What planning and elimination take together. The curve is that of the linkage models."""
    planning = (
        costs.PLANNING_SECONDS + costs.PLANNING_FACTOR_SECONDS * draft.simplified.model.factors
    )
    return max(min(planning + 2 * draft.seconds, 0.05 * draft.seconds**0.25), _least_seconds(draft))
