"""Solving many rows of findings: on one plan for them all, or failing that on a plan for each."""

import math
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import NamedTuple

import numpy as np

from sepset.algebra.values import Request
from sepset.errors import QueryError, Refused
from sepset.model import Findings
from sepset.native import Floats, Ints
from sepset.planner.drafts import draft
from sepset.planner.plan import Plan
from sepset.planner.planning import fit_plan
from sepset.planner.search import search
from sepset.planner.task import Task
from sepset.queries.beliefs import BELIEFS
from sepset.queries.solver import LOG10_2, Solver
from sepset.queries.translation import Translation
from sepset.units import seconds_text

_ENTRIES_AT_ONCE = 1 << 19  # of findings and beliefs: 4 MiB, of which a few copies exist
_SECONDS_AT_ONCE = 0.5  # so that progress shows, and a job past its limit stops early
_STEP_SECONDS = 6e-8  # the least that a step takes, however much the findings slice away
_INVESTED = 0.05  # of the time that the rows will take, in the search for their plan
_MOST_EFFORT = 20.0
_MOST_SLICED = 1000  # findings are not expected to save a general plan more than this factor
_GROWTH = 10  # a plan is made again once it has served this many times the rows it was made for


class Workload(NamedTuple):
    targets: tuple[int, ...]
    observed: Sequence[int]  # the variable of each column
    rows: int  # in the whole batch, or an estimate


class SharedPlans:
    """An engine's plan for batches. It is kept while it serves the variables that are asked."""

    def __init__(self, solver: Solver) -> None:
        if solver.runner.options.checkpoint:
            raise QueryError("batch cannot use a checkpoint. Leave it out, or split the cases.")
        self.solver = solver
        self._shared: Translation | None = None
        self._made_for = self._served = 0

    def plan_for(self, work: Workload, sample: Ints) -> Translation | None:
        """None if each row is better off with a plan that has its findings built in."""
        needed = {*work.targets, *work.observed}
        self._served += work.rows
        shared = self._shared
        if not shared or not needed.issubset(shared.plan.task.targets or ()):
            self._served, shared = work.rows, None
        if not shared or self._served > _GROWTH * self._made_for:
            task = Task("beliefs", targets=tuple(sorted(needed)))
            plan = self._new_plan(task, work._replace(rows=self._served), sample, bool(shared))
            self._shared = Translation(plan) if plan else shared
            self._made_for = self._served
        return self._shared

    def row_seconds(self, work: Workload, sample: Ints) -> float:
        """What a typical row would take on a plan of its own."""
        counts = (sample >= 0).sum(0)
        typical = _findings(work, sample[:, np.argsort(counts)[len(counts) // 2]])
        try:
            plan = self.solver.special_plan(BELIEFS, typical, work.targets).plan
        except Refused:
            return math.inf
        return self.solver.planning_seconds + 2 * plan.predicted_seconds

    def _new_plan(self, task: Task, work: Workload, sample: Ints, has_one: bool) -> Plan | None:
        solver, options = self.solver, self.solver.runner.options
        if options.is_named_method or options.plan:
            return solver.plan(task)
        limits, drafted = solver.runner.limits(), draft(solver.model, solver.names, task)
        tree = search(drafted.model, drafted.rank, 1, limits._replace(most_effort=0.0))
        allowance = min(work.rows, _MOST_SLICED)
        if tree.seconds > allowance * solver.planning_seconds and (
            tree.seconds > allowance * self.row_seconds(work, sample)
        ):
            return None
        # Findings on a share of the variables take about that share off the exponent.
        known = min((sample >= 0).sum() / sample.shape[1] / max(drafted.model.variables, 1), 1)
        floor = _STEP_SECONDS * tree.nodes
        sliced = floor * max(tree.seconds / floor, 1) ** (1 - known)
        effort = min(_INVESTED * min(work.rows * (sliced - floor), limits.time_limit), _MOST_EFFORT)
        if effort > solver.planning_seconds:
            patient = limits._replace(effort=effort, most_effort=effort)
            tree = search(drafted.model, drafted.rank, 1, patient)
        elif has_one:
            return None
        try:
            plan = fit_plan(drafted.arranged(tree), tree, limits)
        except Refused:
            return None
        return plan if plan.predicted_seconds <= limits.time_limit else None


class CaseRun:
    """One batch, fed in chunks. Codes have a row for each column of the cases, and -1 is empty."""

    def __init__(self, plans: SharedPlans, work: Workload, sample: Ints) -> None:
        self._started = perf_counter()
        self._plans, self._solver, self.work = plans, plans.solver, work
        self._translation = plans.plan_for(work, sample)
        cards = self._solver.model.cards
        self._width = int(cards[list(work.targets)].sum()) + 1
        self._most_rows = max(_ENTRIES_AT_ONCE // (len(cards) + self._width), 1)
        self._own_seconds: float | None = None
        plan = self._translation and self._translation.plan
        self._forecast = plan.predicted_seconds if plan else math.inf  # for a row with no findings
        self._pace = self._forecast  # seconds a row
        self._done, self._busy = 0, 0.0
        if plan:
            steps = work.rows * (plan.contraction.nodes - plan.model.factors)
            self._check_time(steps * _STEP_SECONDS / self._solver.runner.limits().workers)

    def solve(self, codes: Ints, show: Callable[[float], None] | None) -> Floats:
        """A row for each case: the targets' posteriors, and then log10 of P(e)."""
        count, first = codes.shape[1], 0
        results = np.empty((count, self._width))
        while first < count:
            stop = first + min(int(_SECONDS_AT_ONCE / self._pace) + 1, self._most_rows)
            part, out, began = codes[:, first:stop], results[first:stop], perf_counter()
            if self._translation:
                self._on_shared_plan(self._translation, part, out)
            else:
                self._on_own_plans(part, out)
            self._review(part, perf_counter() - began)
            first = stop
            if show:
                show(self._done / max(self.work.rows, self._done))
        results[results[:, -1] == -np.inf, :-1] = np.nan
        return results

    def _on_shared_plan(self, translation: Translation, codes: Ints, out: Floats) -> None:
        cases = np.full((len(out), self._solver.model.variables), -1, np.int64)
        cases[:, self.work.observed] = codes.T
        states, fails = translation.enter_cases(cases)
        readout = translation.readout(self.work.targets)
        request = Request(states, readout.columns, readout.width)
        answer, _, _ = self._solver.runner.run(translation.plan, request)
        out[:, :-1] = readout.beliefs(answer.beliefs)
        out[:, -1] = np.where(fails, -np.inf, answer.totals * LOG10_2)

    def _on_own_plans(self, codes: Ints, out: Floats) -> None:
        targets = self.work.targets
        for case, row in zip(codes.T, out):
            solution = self._solver.solve(BELIEFS, _findings(self.work, case), targets)
            row[-1] = solution.log10
            if solution.answer:
                row[:-1] = solution.translation.readout(targets).beliefs(solution.answer.beliefs)

    def _review(self, codes: Ints, seconds: float) -> None:
        """What findings save shows only once rows have run, so the pace is measured."""
        is_first, rows = not self._done, codes.shape[1]
        self._done, self._busy = self._done + rows, self._busy + seconds
        self._pace = min(seconds / rows, self._forecast) or 1e-9
        left = self.work.rows - self._done
        if left <= 0:
            return
        if self._translation and not is_first and self._pace > 3 * self._solver.planning_seconds:
            self._own_seconds = self._own_seconds or self._plans.row_seconds(self.work, codes)
            options = self._solver.runner.options
            if self._pace > 3 * self._own_seconds and not (options.is_named_method or options.plan):
                self._translation, self._forecast, self._pace = None, math.inf, self._own_seconds
        if not is_first:  # the first rows also pay for starting the workers
            pace = min(self._pace, self._busy / self._done)
            self._check_time(perf_counter() - self._started + left * pace)

    def _check_time(self, seconds: float) -> None:
        if seconds > (limit := self._solver.runner.options.time_limit):
            raise Refused(
                f"These cases are forecast to take at least {seconds_text(seconds)}, which passes "
                f"the time limit of {seconds_text(limit)}. What would help: a higher time_limit, "
                "more workers, fewer cases or fewer variables."
            )


def _findings(work: Workload, case: Ints) -> Findings:
    return Findings({v: state for v, state in zip(work.observed, case.tolist()) if state >= 0}, {})
