"""The queries that pick states: MPE, marginal MAP, the k best, and samples."""

from collections.abc import Iterator, Sequence
from functools import reduce
from heapq import heappop, heappush
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from sepset.model import Findings, Network
from sepset.native import Floats, Ints
from sepset.planner.task import Task
from sepset.queries.results import Explanation, Run
from sepset.queries.solver import Question, Solver

if TYPE_CHECKING:
    import pandas

SAMPLES = Question(Task("choices"))
_STATES_AT_ONCE = 1 << 20  # draws times variables: 8 MiB of working memory


class Explainer:
    """Maximises some variables, and sums the rest."""

    def __init__(self, solver: Solver, net: Network, variables: Sequence[int]) -> None:
        self._solver, self._variables = solver, np.array(variables, np.int64)
        self._names = [net.names[variable] for variable in variables]
        self._states = [net.variables[name].states for name in self._names]
        self.question = Question(Task("choices", maximised=tuple(sorted(variables))))

    def best(self, findings: Findings) -> Explanation:
        return self._best(findings)[0]

    def in_order(self, findings: Findings) -> Iterator[Explanation]:
        """Every possible assignment, best first.

        Each one found is the best of a part of the space. The part's runner-up differs from it
        somewhere, and max-marginals show where; the part is split there (Yanover and Weiss).
        """
        question = Question(self.question.task._replace(gives="beliefs"))
        cards = [len(states) for states in self._states]
        starts, owner = np.cumsum([0, *cards]), np.arange(len(cards)).repeat(cards)
        targets, tie_break = tuple(self._variables.tolist()), count()
        heap: list[tuple[float, int, Findings, Ints, int]] = []

        def queue_runner_up(part: Findings, best: Ints) -> None:
            solution = self._solver.solve(question, part, targets, in_logs=True)
            readout = solution.translation.readout(targets)
            weights = readout.beliefs(solution.possible_answer().beliefs, in_logs=True)[0]
            weights[starts[:-1] + best] = -np.inf
            if len(weights) and weights[place := int(weights.argmax())] > -np.inf:
                heappush(heap, (-weights[place], next(tie_break), part, best, place))

        explanation, best = self._best(findings)
        yield explanation
        queue_runner_up(findings, best)
        while heap:
            _, _, part, best, place = heappop(heap)
            at = owner[place]
            is_state = np.arange(cards[at]) == place - starts[at]
            inside, outside = (_narrowed(part, targets[at], m) for m in (is_state, ~is_state))
            explanation, new_best = self._best(inside)
            yield explanation
            queue_runner_up(inside, new_best)
            queue_runner_up(outside, best)

    def _best(self, findings: Findings) -> tuple[Explanation, Ints]:
        translation, _, run = solution = self._solver.solve(self.question, findings, (), draws=1)
        states = translation.assignments(solution.possible_answer().chosen, self._variables)[:, 0]
        assignment = dict(zip(self._names, map(tuple.__getitem__, self._states, states.tolist())))
        return Explanation(assignment, solution.log10, translation.plan, run), states


def _narrowed(findings: Findings, variable: int, allowed: Floats) -> Findings:
    weights = allowed * findings.soft.get(variable, 1.0)
    return findings._replace(soft={**findings.soft, variable: weights})


def sample(
    solver: Solver, net: Network, findings: Findings, total: int, seeds: "np.random.Generator"
) -> "pandas.DataFrame":
    import pandas

    variables = np.arange(len(net.names))
    states = np.empty((len(variables), total), np.min_scalar_type(-max(net.cards, default=1)))
    at_once = max(64, _STATES_AT_ONCE // max(len(net.cards), 1))
    runs = []
    for first in range(0, max(total, 1), at_once):
        draws = min(at_once, total - first)
        seed = int(seeds.integers(1 << 62))
        solution = solver.solve(SAMPLES, findings, draws=max(draws, 1), seed=seed)
        chosen = solution.possible_answer().chosen[:, :draws]
        states[:, first : first + draws] = solution.translation.assignments(chosen, variables)
        runs.append(solution.run)
    kinds = {s: pandas.CategoricalDtype(s) for s in {v.states for v in net.variables.values()}}
    columns = {
        name: pandas.Categorical.from_codes(codes, dtype=kinds[known], validate=False)
        for (name, known), codes in zip(net.variables.values(), states)
    }
    frame = pandas.DataFrame(columns, index=pandas.RangeIndex(total), copy=False)
    run = reduce(Run.then, runs)
    frame.attrs = {"plan": solution.translation.plan.figures(), "run": run._asdict()}
    return frame
