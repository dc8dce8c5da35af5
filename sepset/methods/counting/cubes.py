"""The top of a search as subproblems. Each is a cube: the solutions that have some literals."""

import heapq
import math
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np

from sepset.algebra.values import Answer
from sepset.cluster.subproblems import Monitor, Subproblems
from sepset.methods.counting.counter import Counter, Instance, OutOfRoom, OutOfWork
from sepset.methods.counting.formula import starts
from sepset.methods.counting.kernels.trail import Lists
from sepset.methods.counting.questions import Question, added, answer

Cube = tuple[int, ...]  # literals
_DIVIDING_SECONDS = 0.3  # of counted work


class Division(NamedTuple):
    instance: Instance
    cubes: Lists  # each solution is in exactly one
    keeps_circuit: bool
    seconds: float  # of counted work that each worker is allowed


def divide(counter: Counter, given: list[int], count: int, check: Callable[[], None]) -> Lists:
    """About so many cubes, by the search's own decisions. Neighbours in the list share most."""
    waiting: list[tuple[float, Cube, int]] = []
    cubes: list[Cube] = []
    unchecked: list[Cube] = [()]
    most_seconds = counter.seconds + _DIVIDING_SECONDS

    def listen(_progress: float) -> None:
        check()
        if counter.seconds > most_seconds:
            raise OutOfWork

    with suppress(OutOfWork), counter.heard_by(listen):
        while unchecked:
            if counter.assume([*given, *unchecked[-1]]):
                variable, open_variables = counter.next_decision()
                if variable < 0:
                    cubes.append(unchecked[-1])
                else:
                    heapq.heappush(waiting, (-open_variables, unchecked[-1], variable))
            unchecked.pop()
            if not unchecked and 0 < len(waiting) < count - len(cubes):
                _, cube, variable = heapq.heappop(waiting)
                unchecked = _halves(cube, variable)
    hard = [*unchecked, *[cube for _, cube, _ in waiting]]
    for variable in np.argsort(-counter.solver.trail.activity, kind="stable").tolist():
        if not unchecked or 2 * len(hard) > count:
            break
        # Even checking the cubes was slow, so they are split blindly, where the conflicts were.
        hard = [half for cube in hard for half in _halves(cube, variable)]
    cubes = sorted([*cubes, *hard])
    sizes = np.array([len(cube) for cube in cubes], np.int64)
    return Lists(starts(sizes), np.array([*chain(*cubes)], np.int64))


def _halves(cube: Cube, variable: int) -> list[Cube]:
    return [(*cube, 2 * variable), (*cube, 2 * variable + 1)]


class Cubes(Subproblems[Division, Question, Answer]):
    """A worker's cache serves all its cubes. A failure travels in the totals, which keep it."""

    _counter: Counter | None = None

    @property
    def count(self) -> int:
        return len(self.data.cubes.start) - 1

    @property
    def working_bytes(self) -> int:
        return self.data.instance.working_bytes

    def solve(self, number: int, question: Question, monitor: Monitor) -> Answer | None:
        instance, (start, literals), keeps_circuit, seconds = self.data
        # A seed must give the same draws, whichever cubes came before.
        if self._counter is None or question.draws:
            self._counter = None
            self._counter = Counter(instance, keeps_circuit=keeps_circuit)
        counter, cube = self._counter, literals[start[number] : start[number + 1]].tolist()

        def listen(progress: float) -> None:
            monitor.report(progress)
            if counter.seconds > seconds or monitor.best > -math.inf:
                raise OutOfWork

        try:
            with counter.heard_by(listen):
                return answer(counter, question, cube)
        except OutOfWork:
            return self._blank(question, math.inf)
        except OutOfRoom:
            self._counter = None
            return self._blank(question, math.nan)

    def value(self, result: Answer) -> float:
        """One failure tells every worker to stop."""
        return -math.inf if (result.totals < math.inf).all() else 0.0

    def merge(self, one: Answer, other: Answer) -> Answer:
        with np.errstate(invalid="ignore"):
            return added(one, other)

    def fits(self, result: Answer, question: Question) -> bool:
        shapes = [array.shape for array in self._blank(question, 0.0)[:4]]
        return [array.shape for array in result[:4]] == shapes and not result.tables

    def _blank(self, question: Question, total: float) -> Answer:
        variables, draws = self.data.instance.formula.variables, question.draws
        return Answer(
            totals=np.full(question.entries, total),
            beliefs=np.zeros(2 * variables * question.wants_beliefs),
            chosen=np.zeros((variables if draws else 0, draws), np.int64),
            keys=np.zeros(draws),
            tables={},
        )


def raise_failure(result: Answer) -> None:
    if np.isnan(result.totals).any():
        raise OutOfRoom
    if np.isposinf(result.totals).any():
        raise OutOfWork
