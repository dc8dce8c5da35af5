"""Answering numbered queries about one flat model: find or prepare a program, and run it."""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from functools import partial
from time import perf_counter
from typing import NamedTuple

from sepset.actors.executor import Executor
from sepset.methods import METHODS, Problem, Program, Query, Settings, Solution, impossible
from sepset.model import Factor, Findings
from sepset.native import Floats
from sepset.planner import Factors, Limits, Numbers, PlanCache, QueryKind, Reuse, Task, too_long
from sepset.queries.options import Options
from sepset.queries.results import Run
from sepset.queries.seeds import Seeds

_NO_COUNTS = Run("", 0.0, 0.0)[3:-1]


class Context(NamedTuple):
    """What all the solvers of one engine share."""

    options: Options
    executor: Executor
    seeds: Seeds

    @classmethod
    def of(cls, options: Options) -> "Context":
        executor = Executor(options.resources, options.limits)
        return cls(options, executor, Seeds(options.seed, executor.checkpoint))


class Solver:
    """Not thread-safe: a solution points into working memory until the next one is asked for."""

    def __init__(
        self,
        model: Factors,
        names: Sequence[str],
        context: Context,
        *,
        adapts: bool = True,
        relies_on_values: bool = True,
    ) -> None:
        """Unless it `adapts`, the plan that a query takes does not depend on earlier queries.

        Unless it `relies_on_values`, the planner's own plans survive any `with_tables`. They then
        gain nothing from zeros or from barren variables.
        """
        self.numbers, self.names, self.context = Numbers(model), names, context
        self.options, self.executor, _ = context
        self.method, settings = METHODS[self.options.method], self.options.settings
        reuse = self.method.reuse
        if reuse is Reuse.ADAPTIVE:
            # A user's own structure, and a checkpoint's, belong to the findings that come with it.
            if settings != Settings(settings.method) or self.options.checkpoint:
                reuse = Reuse.SAME_FINDINGS
            elif not adapts:
                reuse = Reuse.REPEATABLE
        self._blank = Problem(
            model=model,
            names=names,
            task=Task(),
            limits=Limits(),
            settings=settings,
            checkpoint=self.executor.checkpoint,
            relies_on_values=relies_on_values,
        )
        # A bound method would make a cycle, which keeps a dropped engine's workers alive.
        prepare = partial(_prepare, self._blank, self.numbers)
        self.cache = PlanCache(model, len(names), prepare, self.executor.limits, reuse)

    @property
    def model(self) -> Factors:
        return self.numbers.model

    def with_tables(self, tables: Mapping[int, Factor], context: Context | None = None) -> "Solver":
        """A solver for this model with other values in some tables. This one stays as it is.

        `tables` are by their place among the network's `factors`. Each keeps its scope, and its
        values are shared, so they must not change afterwards. Every plan that still holds is kept,
        and the cost does not grow with the tables that stay.

        By default the two solvers share an executor, whose warm machines refill only the tables
        that differ. Another `context` must have the same options.
        """
        edits = {place + 1: table for place, table in tables.items()}  # the constant comes first
        solver, numbers = copy(self), self.numbers.with_tables(edits)
        solver.numbers, solver.context = numbers, context or self.context
        solver.options, solver.executor, _ = solver.context
        checkpoint = solver.executor.checkpoint  # which knows a plan by the numbers it was made for
        solver._blank = self._blank._replace(model=numbers.base, checkpoint=checkpoint)
        solver.cache = self.cache.carried_over(
            prepare=partial(_prepare, solver._blank, numbers),
            limits=solver.executor.limits,
            carry=lambda program: None if checkpoint else program.with_numbers(numbers, edits),
        )
        return solver

    def close(self) -> None:
        """Let go of all but the model."""
        self.executor.close()
        self.cache.clear()
        self.numbers.drop_copy()

    def retire(self) -> None:
        """Its engine is gone. Keep only the plans and a little warm memory, for `with_tables`."""
        self.executor.retire()
        self.numbers.drop_copy()

    def solve(self, kind: QueryKind, query: Query) -> tuple[Solution, Run]:
        started, executor, time_limit = perf_counter(), self.executor, self.options.time_limit
        if started > executor.clock.ends:
            executor.clock.check()
        plans = self.cache.plans(kind, bool(query.findings.soft))
        program = plans.for_query(query.findings, query.targets)
        if program.forecast and program.forecast > time_limit:
            raise too_long(program.plan, program.forecast, time_limit)
        if self.method.is_random:
            query = query._replace(seed=self.context.seeds.pick())
        planned = perf_counter()
        try:
            solution = program.run(query, executor)
        finally:
            seconds, counts = executor.take_usage()
        plans.record(program, seconds)
        times = self.options.backend, planned - started, perf_counter() - planned
        # As `Run(...)` would, which takes a tenth of a small query.
        run = tuple.__new__(Run, (*times, *_NO_COUNTS, solution.plan.techniques))
        if counts or query.seed is not None:
            run = run._replace(**counts or {}, seed=query.seed)  # type: ignore[arg-type]
        return solution, run

    def solve_possible(self, kind: QueryKind, query: Query) -> tuple[Solution, Run]:
        """For a query that has no answer if its findings are impossible."""
        solution, run = self.solve(kind, query)
        if solution.log2 == -math.inf:
            raise impossible()
        return solution, run

    def problem(self) -> Problem:
        """With no task yet."""
        return self._blank._replace(model=self.model, limits=self.executor.limits())

    def special_program(
        self, kind: QueryKind, findings: Findings, targets: tuple[int, ...] | None
    ) -> Program:
        """The program for just this query. The query itself will then take it."""
        return self.cache.plans(kind, bool(findings.soft)).special(findings, targets)


def _prepare(
    blank: Problem, numbers: Numbers, task: Task, limits: Limits, likelihoods: Mapping[int, Floats]
) -> Program:
    problem = blank._replace(model=numbers.model, task=task, limits=limits, likelihoods=likelihoods)
    return METHODS[problem.settings.method].prepare(problem)
