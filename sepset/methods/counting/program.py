"""The method `counting`: from a model and a query to a formula and a question, and back."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sepset.actors.executor import Executor
from sepset.algebra.values import Answer, Table
from sepset.methods.counting.attempt import Attempt
from sepset.methods.counting.counter import Instance, OutOfRoom
from sepset.methods.counting.encoding import LITERAL_BYTES, Encoding, NoRoom, encode
from sepset.methods.counting.formula import FALSE, TRUE, literal_map
from sepset.methods.counting.ordering import rank_variables
from sepset.methods.counting.questions import Question
from sepset.methods.counting.rival import SIMPLIFIED
from sepset.methods.counting.shortening import shortened
from sepset.methods.counting.simplifying import simplify
from sepset.methods.counting.unchaining import unchained
from sepset.methods.interface import Problem, Program, Query, Solution
from sepset.native import Floats
from sepset.planner import Limits, Plan
from sepset.planner.simplify.simplified import SimplifiedModel
from sepset.planner.task import refuse_large_result
from sepset.units import bytes_text

SEARCH = "counting search"
_LEAST_ROOM = 1 << 14
_ANSWER_COPIES = 4  # of a joint table: a cube's, a worker's, the ledger's and their sum


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SearchPlan(Plan):
    """`peak_bytes` is what the caches may grow to."""

    steps: tuple[str, ...]
    tree_width: int = 0
    cubes: int = 1

    @property
    def width(self) -> int:
        return self.tree_width

    @property
    def subproblems(self) -> int:
        return self.cubes

    @property
    def techniques(self) -> tuple[str, ...]:
        return self.steps


def with_fixed_budget(problem: Problem) -> Problem:
    """The default follows the free memory, which is slow to read and which a search uses up."""
    return problem._replace(limits=problem.limits._replace(memory=problem.limits.budget))


def prepare(problem: Problem) -> Program:
    problem = with_fixed_budget(problem)
    encoding = simplified_logic(problem.with_likelihoods(), problem.limits)
    return Counting(problem, encoding) if encoding else Unsatisfiable(problem)


def simplified_logic(
    simplified: SimplifiedModel, limits: Limits, conflicts: float = math.inf
) -> Encoding | None:
    """For the original's variables that a query can mention. None if nothing has any weight."""
    if not simplified.reduction.possible:
        return None
    task = simplified.task
    last = max([len(simplified.names) - 1, *(task.targets or ()), *task.kept, *task.findings])
    encoding = encode(simplified.model, limits.budget).decoded(simplified.reduction.coding)
    return simplify(unchained(encoding.of(range(last + 1))), limits, conflicts)


class Unsatisfiable(Program):
    def __init__(self, problem: Problem) -> None:
        self.task, self.is_reusable = problem.task, not problem.likelihoods
        self.plan = SearchPlan(peak_bytes=0, predicted_seconds=0.0, steps=(SIMPLIFIED,))

    def run(self, query: Query, executor: Executor) -> Solution:
        return Solution(self.plan, -math.inf)


class Counting(Program):
    """It holds the problem's soft findings as weights. Further hard ones are assumed."""

    plan: SearchPlan

    def __init__(self, problem: Problem, encoding: Encoding) -> None:
        self.task, self.is_reusable = problem.task, not problem.likelihoods
        self._limits, self._named, budget = (
            problem.limits,
            len(problem.names),
            problem.limits.budget,
        )
        entries = math.prod(problem.model.cards[list(self.task.kept)].tolist())
        refuse_large_result(entries, budget)
        encoding = encoding._replace(formula=shortened(encoding.formula, problem.limits))
        ranking = rank_variables(encoding.formula, problem.limits.seed)
        self._encoding = encoding.substituted(literal_map(2 * ranking.order.argsort()))
        formula = self._encoding.formula
        held = LITERAL_BYTES * (len(formula.literals) + len(formula.weights))
        held += 8 * _ANSWER_COPIES * entries
        if budget - held < _LEAST_ROOM:
            raise _no_room(budget)
        self._instance = Instance(formula, ranking.priority[ranking.order], held, budget - held)
        self.plan = SearchPlan(
            peak_bytes=budget,
            predicted_seconds=None,
            steps=(SIMPLIFIED, SEARCH) if 0 in problem.model.values else (SEARCH,),
            tree_width=ranking.width,
        )

    def run(self, query: Query, executor: Executor) -> Solution:
        return self.solve(query, executor, Attempt.within)

    def solve(
        self, query: Query, executor: Executor, search: Callable[[Attempt], Answer | None]
    ) -> Solution:
        if (question := self._question(query)) is None:
            return Solution(self.plan, -math.inf)
        attempt = Attempt(self._instance, question, self._limits, executor)
        try:
            found = search(attempt)
        except OutOfRoom:
            raise _no_room(self._limits.budget) from None
        if found is None:
            return Solution(self.plan, -math.inf)
        plan = replace(self.plan, cubes=attempt.cubes)
        if self.task.kept:
            shape = tuple(np.diff(question.first_kept).tolist())
            table = Table(tuple(query.variables), shape, found.totals, in_logs=True)
            return Solution(plan, math.nan, table=table)
        if question.draws:
            states = self._encoding.of(query.variables).states(found.chosen)
            return Solution(plan, found.totals.item(), states=states)
        beliefs = self._beliefs(query, found) if question.wants_beliefs else None
        return Solution(plan, found.totals.item(), beliefs)

    def _question(self, query: Query) -> Question | None:
        """None if the findings are already known to be impossible."""
        hard, encoding = query.findings.hard, self._encoding
        states = encoding.first_state[list(hard)] + np.array(list(hard.values()), np.int64)
        given = encoding.state_literals[states]
        if FALSE in given:
            return None
        kept = encoding.of(query.variables if self.task.kept else ())
        return Question(
            given=given[given != TRUE],
            first_kept=kept.first_state,
            kept=kept.state_literals,
            wants_beliefs=self.task.output == "beliefs",
            draws=query.draws if self.task.output == "choices" else 0,
            seed=query.seed or 0,
        )

    def _beliefs(self, query: Query, found: Answer) -> Floats:
        targets = self._encoding.of(range(self._named) if query.targets is None else query.targets)
        log2, first = found.totals.item(), targets.first_state
        logs = np.append(found.beliefs, [-math.inf, log2])[targets.state_literals]
        if query.in_logs:
            return logs
        weights = np.exp2(logs - log2)
        return weights / np.add.reduceat(weights, first[:-1]).repeat(np.diff(first))


def _no_room(budget: int) -> NoRoom:
    return NoRoom(
        f"A memory budget of {bytes_text(budget)} is too small for the counting search on this "
        "model. Raise memory, or use fewer workers."
    )
