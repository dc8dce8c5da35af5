"""The plans that an engine keeps for one model, and which of them each query takes.

A general plan serves any findings at no cost in planning. A special one is made for a query's own
findings and targets, and is often far cheaper to run. A first query gets a special plan, since it
may be the only one. After that each query takes whichever has been cheaper, and the general plan
is improved as the time spent adds up. Costs come from counts of work, so the choices repeat.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from enum import Enum, auto
from functools import cached_property
from typing import Generic, NamedTuple, Protocol, TypeVar

from sepset.algebra.kernels import costs
from sepset.errors import Refused
from sepset.hardware import ALWAYS_AVAILABLE
from sepset.model import Findings
from sepset.native import Floats
from sepset.planner.kernels.records import Factors
from sepset.planner.plan import Plan
from sepset.planner.planning import TooCostly
from sepset.planner.task import DAY, Limits, Task

_SMALL_MODEL = 1000  # entries; a general plan for so few is as quick to make as a special one
_NARROW = 0.02  # seconds a pass; a general plan that takes longer is not made unasked

_FIRST_RUN = 2  # what it costs, in warm runs

_MOST_KINDS, _PLANS_OF_A_KIND = 256, 3
_IDLE_SHARE = 0.05  # of the memory budget, for the plans of kinds other than the one at hand
_PLAN_FACTOR_BYTES = 800  # that a plan's tree and tapes take for each factor
_PLAN_ENTRY_BYTES = 16  # that it takes for each entry, unless it shares the model's values

_PLANS_BETWEEN_REVIEWS = 10  # reviews are at least the time of making so many plans apart
_REVIEW_GROWTH = 4  # and the time spent grows by this factor
_REINVESTED = 0.3  # of the time spent on queries, in improving the general plan
_MOST_RUNS_INVESTED = 200  # no search is longer than this many runs of the plan
_FINDINGS_GAIN = 4  # a guess at what findings save a general plan, until it has run
_WORTH_KEEPING = 30  # a general plan is dropped if it is this many times dearer than special ones
_WORTH_REPLACING = 0.95
_INERTIA = 0.8  # of the running averages

_INVESTED_FOR_CASES = 0.05  # of the time that the cases will take, in the search for their plan
_MOST_EFFORT_FOR_CASES = 20.0
_MOST_SLICED = 1000  # findings are not expected to save a general plan more than this factor
_SHORTEST_RUN = 1e-9  # seconds; it is divided by
_GROWTH = 10  # a plan is made again once it has served this many times the cases it was made for


class Reuse(Enum):
    """Which queries a method's plan may serve."""

    SAME_FINDINGS = auto()
    ANY_FINDINGS = auto()
    REPEATABLE = auto()  # either, by a rule that does not look at earlier queries
    ADAPTIVE = auto()  # whichever has been cheaper


class Prepared(Protocol):
    """A plan that is ready to run."""

    task: Task
    plan: Plan
    is_reusable: bool
    takes_other_findings: bool
    shares_values: bool

    @property
    def forecast(self) -> float | None: ...


P = TypeVar("P", bound=Prepared)
Prepare = Callable[[Task, Limits, Mapping[int, Floats]], P]


class QueryKind:
    """A task without findings or targets. Reuse one, since it hashes but once."""

    __slots__ = ("_hash", "task")

    def __init__(self, task: Task) -> None:
        self.task, self._hash = task, hash((task.output, task.maximised, task.kept, task.inputs))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, QueryKind) and self.task == other.task


class CaseLoad(NamedTuple):
    """Many rows of hard findings that are to share a plan."""

    variables: frozenset[int]  # that they observe or ask about
    rows: int
    observed_share: float  # of the model's variables, in a typical row
    own_seconds: Callable[[], float]  # what a typical row would take on a special plan


class PlanCache(Generic[P]):
    def __init__(
        self,
        model: Factors,
        named: int,
        prepare: Prepare[P],
        limits: Callable[[], Limits],
        reuse: Reuse,
    ) -> None:
        """`prepare` is also given the soft findings of the query at hand. The first `named`
        variables are those that can have findings."""
        self.named, self.prepare, self.limits, self.reuse = named, prepare, limits, reuse
        factors, entries = model.factors, len(model.values)
        self._factor_bytes = _PLAN_FACTOR_BYTES * factors
        self._entry_bytes = _PLAN_ENTRY_BYTES * entries
        self.planning_seconds = (
            costs.PLANNING_SECONDS
            + costs.PLANNING_FACTOR_SECONDS * factors
            + costs.PLANNING_ENTRY_SECONDS * entries
        )
        self.is_small = entries < _SMALL_MODEL
        self._kinds: dict[tuple[QueryKind, bool], KindPlans[P]] = {}

    def plans(self, kind: QueryKind, has_soft_findings: bool) -> "KindPlans[P]":
        plans = self._kinds.get((kind, has_soft_findings))
        if plans is None:
            self._make_room()
            plans = KindPlans(self, kind.task, has_soft_findings)
            self._kinds[kind, has_soft_findings] = plans
        return plans

    @property
    def is_empty(self) -> bool:
        return not self._kinds

    def carried_over(
        self, prepare: Prepare[P], limits: Callable[[], Limits], carry: Callable[[P], P | None]
    ) -> "PlanCache[P]":
        """A cache for the same structure, with what `carry` makes of each plan."""
        cache = copy(self)
        cache.prepare, cache.limits = prepare, limits
        cache._kinds = {key: old.carried_over(cache, carry) for key, old in self._kinds.items()}
        return cache

    def clear(self) -> None:
        self._kinds.clear()

    def _make_room(self) -> None:
        """Drop the oldest kinds, until the rest are within their share of the memory."""
        count, largest = len(self._kinds), self._factor_bytes + self._entry_bytes
        if count <= _MOST_KINDS and count * _PLANS_OF_A_KIND * largest <= ALWAYS_AVAILABLE:
            return
        sizes = [sum(map(self._bytes, plans.kept())) for plans in self._kinds.values()]
        held = sum(sizes)
        room = self._idle_room if held > ALWAYS_AVAILABLE else ALWAYS_AVAILABLE
        for key, size in zip(list(self._kinds), sizes):
            if held <= room and len(self._kinds) <= _MOST_KINDS:
                break
            del self._kinds[key]
            held -= size

    @cached_property
    def _idle_room(self) -> int:
        """To ask the machine for its memory takes longer than many a query."""
        return max(ALWAYS_AVAILABLE, int(_IDLE_SHARE * self.limits().budget))

    def _bytes(self, prepared: P) -> int:
        return self._factor_bytes + (0 if prepared.shares_values else self._entry_bytes)


class KindPlans(Generic[P]):
    """For one kind of query: a general plan, the last special one, and one for batches."""

    def __init__(self, cache: PlanCache[P], task: Task, has_soft_findings: bool) -> None:
        self._prepare, self._limits = cache.prepare, cache.limits()
        self._planning_seconds = cache.planning_seconds
        self._task = self._general_task = task
        if has_soft_findings:  # an indicator on each variable lets any of them in
            self._general_task = _with_indicators(task, range(cache.named))
        self._adapts = cache.reuse is Reuse.ADAPTIVE
        is_simple = cache.is_small and self._limits.width is None and not has_soft_findings
        self._starts_general = cache.reuse is Reuse.ANY_FINDINGS or (
            is_simple and cache.reuse is not Reuse.SAME_FINDINGS
        )
        self._must_be_general = cache.reuse is Reuse.ANY_FINDINGS
        self._general: P | None = None
        self._special: P | None = None
        self._special_task = task
        self._general_seconds = self._special_seconds = 0.0  # running averages, for a query
        self._spent = 0.0
        self._next_review = 0.0 if self._adapts else math.inf
        self._shared: P | None = None
        self._shared_variables = frozenset[int]()
        self._made_for = self._served = 0

    def kept(self) -> list[P]:
        return [prepared for prepared in (self._general, self._special, self._shared) if prepared]

    def carried_over(self, cache: PlanCache[P], carry: Callable[[P], P | None]) -> "KindPlans[P]":
        plans = copy(self)
        plans._prepare, plans._limits = cache.prepare, cache.limits()
        plans._general = self._general and carry(self._general)
        plans._special = self._special and carry(self._special)
        plans._shared = self._shared and carry(self._shared)
        if self._general and not plans._general and self._adapts:
            plans._spent = plans._next_review = plans._general_seconds = 0.0
        return plans

    def for_query(self, findings: Findings, targets: tuple[int, ...] | None) -> P:
        special, task = self._special, self._special_task
        if special and task.findings == findings.hard and task == self._own(findings, targets):
            return special
        if self._spent > self._next_review:
            self._review()
        if self._general:
            is_cheaper = self._general_seconds <= self._special_seconds or not special
            if is_cheaper or not self._adapts:
                return self._general
        elif self._starts_general:
            if general := self._first_general():
                return self._adopt_general(general)
            self._starts_general = False
        return self.special(findings, targets)

    def special(self, findings: Findings, targets: tuple[int, ...] | None) -> P:
        """The plan for just this query. The query itself will then take it."""
        task = self._own(findings, targets)
        if self._special and task == self._special_task:
            return self._special
        if self._general and task == self._general_task:
            return self._general
        prepared = self._prepare(task, self._limits, findings.soft)
        if not prepared.is_reusable:
            return prepared
        is_general = prepared.task == self._general_task and prepared.takes_other_findings
        if is_general and (self._adapts or self._starts_general):
            return self._adopt_general(prepared)
        seconds = self.own_seconds(prepared)
        self._special, self._special_task = prepared, task
        if seconds < math.inf:
            self._special_seconds = _blend(self._special_seconds, seconds)
            self._spent += seconds
        return prepared

    def own_seconds(self, special: P) -> float:
        """What a query costs on a plan that is made for it."""
        forecast = special.forecast
        return math.inf if forecast is None else self._planning_seconds + _FIRST_RUN * forecast

    def record(self, prepared: P, seconds: float) -> None:
        """A run was worth so much work."""
        if prepared is self._general:
            self._general_seconds = _blend(self._general_seconds, seconds)
            self._spent += seconds

    def for_cases(self, load: CaseLoad) -> P | None:
        """None if each row is better off with a plan that has its findings built in."""
        self._served += load.rows
        if not self._shared or not load.variables <= self._shared_variables:
            self._served, self._shared = load.rows, None
        if not self._shared or self._served > _GROWTH * self._made_for:
            if prepared := self._plan_for_cases(load._replace(rows=self._served)):
                self._shared, self._shared_variables = prepared, load.variables
            self._made_for = self._served
        return self._shared

    def _own(self, findings: Findings, targets: tuple[int, ...] | None) -> Task:
        task = _with_indicators(self._task, sorted(findings.soft)) if findings.soft else self._task
        return task._replace(findings=findings.hard, targets=targets)

    def _first_general(self) -> P | None:
        """None for a model that is small but wide, whose queries need their findings built in."""
        limits = self._limits
        if not self._must_be_general:
            limits = limits._replace(ceiling=_NARROW, most_effort=_NARROW)
        try:
            return self._prepare(self._general_task, limits, {})
        except TooCostly:
            return None

    def _adopt_general(self, prepared: P) -> P:
        self._general = prepared
        if self._adapts:
            self._next_review = _PLANS_BETWEEN_REVIEWS * self._planning_seconds
        return prepared

    def _review(self) -> None:
        """Put a share of the time spent so far into a general plan, or into a better one."""
        effort, general = _REINVESTED * self._spent, self._general
        self._next_review = (
            _REVIEW_GROWTH * self._spent + _PLANS_BETWEEN_REVIEWS * self._planning_seconds
        )
        to_beat = self._limits.time_limit
        if general:
            to_beat = min(to_beat, general.forecast or to_beat)
            most_effort, ceiling = effort, _WORTH_REPLACING * general.plan.pass_seconds
            if effort > _MOST_RUNS_INVESTED * to_beat:
                self._next_review = math.inf
        else:
            most_effort = effort + self._special_seconds
            ceiling = _WORTH_KEEPING * self._special_seconds
        limits = self._limits._replace(effort=effort, most_effort=most_effort, ceiling=ceiling)
        try:
            prepared = self._prepare(self._general_task, limits, {})
        except TooCostly:
            return
        except Refused:
            limits.clock.check()
            self._next_review = math.inf
            return
        if prepared.forecast is not None and prepared.forecast <= to_beat:
            self._general, self._general_seconds = prepared, prepared.forecast / _FINDINGS_GAIN

    def _plan_for_cases(self, load: CaseLoad) -> P | None:
        task = self._task._replace(targets=tuple(sorted(load.variables)))
        if not self._adapts:
            prepared = self._prepare(task, self._limits, {})
            return prepared if prepared.takes_other_findings else None
        try:
            prepared = self._quick_plan(task, load)
            effort = self._effort_for(prepared.plan, load)
            if effort > self._planning_seconds:
                patient = self._limits._replace(effort=effort, most_effort=effort, ceiling=DAY)
                prepared = self._prepare(task, patient, {})
            elif self._shared:
                return None
        except Refused:
            self._limits.clock.check()
            return None
        is_in_time = prepared.forecast is not None and prepared.forecast <= self._limits.time_limit
        return prepared if is_in_time else None

    def _quick_plan(self, task: Task, load: CaseLoad) -> P:
        """With no search. Raises `TooCostly` if special plans would surely be quicker."""
        hasty, sliced = self._limits._replace(most_effort=0.0), min(load.rows, _MOST_SLICED)
        try:
            return self._prepare(task, hasty._replace(ceiling=sliced * self._planning_seconds), {})
        except TooCostly:
            return self._prepare(task, hasty._replace(ceiling=sliced * load.own_seconds()), {})

    def _effort_for(self, plan: Plan, load: CaseLoad) -> float:
        # Findings on a share of the variables take about that share off the exponent.
        floor = max(plan.least_seconds, _SHORTEST_RUN)
        sliced = floor * max(plan.pass_seconds / floor, 1) ** (1 - load.observed_share)
        avoidable = min(load.rows * (sliced - floor), self._limits.time_limit)
        return min(_INVESTED_FOR_CASES * avoidable, _MOST_EFFORT_FOR_CASES)


def _with_indicators(task: Task, variables: Iterable[int]) -> Task:
    scopes = [*task.inputs, *[(variable,) for variable in variables]]
    return task._replace(inputs=tuple(dict.fromkeys(scopes)))


def _blend(average: float, latest: float) -> float:
    return _INERTIA * average + (1 - _INERTIA) * latest if average else latest
