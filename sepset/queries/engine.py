"""The one object that users ask."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Self, TextIO

from sepset.actors import forks
from sepset.errors import ImpossibleEvidence, QueryError
from sepset.model import DynamicNetwork, Findings, Network, resolve_findings
from sepset.model.findings import Evidence
from sepset.model.wording import nearest, quoted
from sepset.planner import Plan
from sepset.queries import beliefs
from sepset.queries.diagnosis.blame import Blame
from sepset.queries.explanations import Explainer, Explanation, Explanations
from sepset.queries.inheritance import Tenure
from sepset.queries.options import checked_options, labels_in, require_query, whole_number
from sepset.queries.posteriors import Joint, Marginals, Probability, Spans, spans_of
from sepset.queries.samples import SAMPLES, Sampler
from sepset.queries.solver import Context
from sepset.queries.temporal.interface import TemporalQueries

if TYPE_CHECKING:
    import pandas

    from sepset.methods.textbook.trace import Trace
    from sepset.methods.textbook.trade_off import TradeOff
    from sepset.queries.batch.tables import Batcher
    from sepset.queries.decisions.decider import Decider
    from sepset.queries.decisions.policies import Strategy
    from sepset.queries.decisions.robustness import MeuSensitivity
    from sepset.queries.diagnosis.evaluation import Evaluation
    from sepset.queries.diagnosis.ranking import Ranker
    from sepset.queries.sensitivity import Sensitivity

PLANNED_QUERIES = ("marginals", "probability", "mpe", "map", "joint", "sample")


class Engine(TemporalQueries):
    """Answers queries on one model. Plans, memory and actors stay warm until `close`.

    Calls from several threads are safe, and take turns. A pickled or copied engine has the model
    and the options, and starts cold. A forked child may go on using one. If only the numbers of
    a model were edited, its engine takes over the plans of an earlier one with the same options.

    A `DynamicNetwork` is kept as `dynamic`, for the queries that take steps. The others see `net`,
    which is that network unrolled to its own number of slices.

    Parameters:
        backend: `inline`, `process` or `ray`. `auto` is Ray when an address is given or Ray is
            already initialised, and otherwise `inline`.
        workers: how many cores to use; by default all that the process may.
        address: a running Ray cluster. Without one, `ray` starts an embedded one.
        memory: the budget for tables on one machine, in bytes or as text such as `512MiB`; by
            default half of what is available.
        width: condition until the induced width is at most this.
        clusters: how many cluster actors share the tree, or `cliques` for one per maximal clique.
        method: `auto` is always exact. docs/methods.md describes the others, and their options
            `ibound`, `separator`, `damping`, `tolerance`, `iterations` and `samples`.
        checkpoint: a file to which a long run saves its progress, and from which it resumes.
        time_limit: seconds for each call, planning included. A job is refused if it is forecast to
            take longer, and stopped if it does. By default a day.
        seed: fixes the plan and the random draws. Without one the plan is that of seed 0, each
            query draws afresh, and its `run.seed` repeats it.
        order, cutset, decomposition: your own, in place of the planner's.
        plan: a `Plan`, or a file from `save_plan`, so that a long search is paid for once.
        progress: whether long runs show a bar on standard error; by default only on a terminal.

    Example:
        with Engine(sepset.read("examples/asia.bif")) as engine:
            engine.marginals({"dysp": "yes"})["lung"]["yes"]
    """

    def __init__(
        self,
        net: Network,
        backend: str = "auto",
        workers: int | None = None,
        address: str | None = None,
        memory: int | str | None = None,
        width: int | None = None,
        clusters: int | str | None = None,
        method: str = "auto",
        ibound: int | None = None,
        checkpoint: str | PathLike[str] | None = None,
        time_limit: float | None = None,
        seed: int | None = None,
        order: Sequence[str] | None = None,
        cutset: Sequence[str] | None = None,
        decomposition: Any = None,
        plan: Plan | str | PathLike[str] | None = None,
        *,
        separator: int | None = None,
        damping: float | None = None,
        tolerance: float | None = None,
        iterations: int | None = None,
        samples: int | None = None,
        progress: bool | None = None,
    ) -> None:
        given = dict(locals())
        del given["self"], given["net"]
        if not isinstance(net, Network):
            raise QueryError(
                f"An Engine needs a model, such as sepset.read(path), not {quoted(net)}."
            )
        self.dynamic = net if isinstance(net, DynamicNetwork) else None
        self.net, self._given = self.dynamic.unroll() if self.dynamic else net, given
        self._begin()
        forks.watch(self)

    def __getstate__(self) -> dict[str, Any]:
        return {"net": self.dynamic or self.net, **self._given}

    def __setstate__(self, arguments: dict[str, Any]) -> None:
        Engine.__init__(self, **arguments)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        """Start Ray or the worker processes now, so that the first query does not wait for them."""
        with self._lock:
            self._solver.executor.start()

    def close(self) -> None:
        """End the actors, and free all but the model. A later query plans and starts again."""
        with self._lock:
            self._forget_helpers()
            self._tenure.close()

    def marginals(
        self, evidence: Evidence | None = None, variables: Iterable[str] | None = None
    ) -> Marginals:
        """The posterior of every variable, or of `variables`."""
        targets = self._targets(variables)
        findings = self._findings("marginals", evidence, targets)
        spans = self._every_span if targets is None else spans_of(self.net, targets)
        try:  # as `with self._blame` does, which would add a tenth to a small query
            with self._lock:
                return beliefs.marginals(self._solver, findings, targets, spans)
        except ImpossibleEvidence:
            with self._blame(evidence):
                raise

    def probability(self, evidence: Evidence | None = None) -> Probability:
        """The probability of the evidence. Its `log10_pe` is minus infinity if that is zero."""
        findings = self._findings("probability", evidence, ())
        with self._lock:
            return beliefs.probability(self._solver, findings)

    def mpe(self, evidence: Evidence | None = None) -> Explanation:
        """The most probable assignment of all the variables."""
        findings = self._findings("mpe", evidence)
        try:
            with self._lock:
                return self._explainer.best(findings)
        except ImpossibleEvidence:
            with self._blame(evidence):
                raise

    def map(self, variables: Iterable[str], evidence: Evidence | None = None) -> Explanation:
        """The most probable assignment of `variables`, with the others summed out."""
        numbers = self._distinct(variables)
        findings = self._findings("map", evidence, numbers)
        with self._lock, self._blame(evidence):
            return Explainer(self._solver, self.net, numbers).best(findings)

    def k_best(self, k: int, evidence: Evidence | None = None) -> Explanations:
        """The `k` most probable assignments, best first, or as many as are possible."""
        count, findings = whole_number("k", k), self._findings("k_best", evidence)
        with self._lock, self._blame(evidence):
            return self._explainer.k_best(count, findings)

    def joint(self, variables: Iterable[str], evidence: Evidence | None = None) -> Joint:
        """The joint posterior of `variables`, with their axes in that order."""
        numbers = self._distinct(variables)
        findings = self._findings("joint", evidence, numbers)
        with self._lock, self._blame(evidence):
            return beliefs.joint(self._solver, self.net, findings, numbers)

    def sample(self, count: int, evidence: Evidence | None = None) -> "pandas.DataFrame":
        """Independent draws from the exact posterior: a row each, a column for each variable."""
        count, findings = whole_number("count", count, 0), self._findings("sample", evidence)
        with self._lock, self._blame(evidence):
            return self._sampler.sample(findings, count)

    def sensitivity(
        self, variable: str, state: str, evidence: Evidence | None = None, covary: bool = True
    ) -> "Sensitivity":
        """The derivative of P(variable = state | evidence) by each parameter of the model.

        In a directed model the rest of an entry's row changes in proportion, so that it stays a
        distribution. With `covary=False` each entry varies alone, and noisy nodes are left out.
        """
        from sepset.queries.sensitivity import sensitivity

        number = self.net.lookup(variable)
        findings = self._findings("sensitivity", evidence, [number])
        target = number, self.net.state_index(number, state)
        with self._lock, self._blame(evidence):
            return sensitivity(self._solver, self.net, findings, target, covary)

    def meu(self, evidence: Evidence | None = None) -> "Strategy":
        """The maximum expected utility of an influence diagram, and a policy that attains it."""
        require_query(self.options.method, "meu")
        with self._lock, self._blame(evidence):
            return self._decider.solve(resolve_findings(self.net, evidence, self._decider.targets))

    def value_of_information(
        self, variables: Iterable[str], before: str | None = None, evidence: Evidence | None = None
    ) -> float:
        """The gain in `meu` from seeing one variable, or several together, `before` a decision:
        by default the first."""
        from sepset.queries.decisions.information import value_of_information

        require_query(self.options.method, "meu")
        with self._lock, self._blame(evidence):
            return value_of_information(self._decider, self._distinct(variables), before, evidence)

    def meu_sensitivity(
        self,
        evidence: Evidence | None = None,
        tables: Iterable[str] | None = None,
        spread: float = 0.1,
    ) -> "MeuSensitivity":
        """For each probability and utility, or those in `tables`: how it moves the `meu`, and the
        range over which the policy stays best. A tornado moves each by `spread` times its value."""
        from sepset.queries.decisions.robustness import meu_sensitivity

        require_query(self.options.method, "meu")
        names = None if tables is None else labels_in(tables)
        with self._lock, self._blame(evidence):
            findings = resolve_findings(self.net, evidence, self._decider.targets)
            return meu_sensitivity(self._decider, findings, names, spread)

    def batch(
        self,
        cases: "pandas.DataFrame",
        variables: Iterable[str] | None = None,
        ignore: Iterable[str] | None = None,
    ) -> "pandas.DataFrame":
        """Posteriors and `log10_pe` for each row of findings. An empty cell is unobserved.

        The columns in `ignore` pass through, and are not findings.
        """
        with self._lock:
            return self._batcher.frame(cases, self._batch_targets(variables), labels_in(ignore))

    def batch_csv(
        self,
        source: str | PathLike[str],
        target: str | PathLike[str] | TextIO,
        variables: Iterable[str] | None = None,
        ignore: Iterable[str] | None = None,
    ) -> int:
        """`batch` from one CSV file to another, in bounded memory. Returns the number of cases."""
        with self._lock:
            return self._batcher.stream(
                source, target, self._batch_targets(variables), labels_in(ignore)
            )

    def rank_tests(
        self,
        targets: Iterable[str],
        evidence: Evidence | None = None,
        costs: Mapping[str, float] | None = None,
        tests: Iterable[str] | None = None,
    ) -> "pandas.DataFrame":
        """Each unobserved variable, or each of `tests`, by its mutual information in `bits` with
        one target or several. The best is first: with `costs`, by `bits_per_cost`."""
        numbers, candidates = self._distinct(targets), self._targets(tests)
        findings = self._findings("rank_tests", evidence, numbers)
        with self._lock, self._blame(evidence):
            return self._ranker.rank(findings, numbers, candidates, costs)

    def explain(self, target: str, evidence: Evidence | None = None) -> "pandas.DataFrame":
        """The target's posterior without each finding, the largest `shift` first.

        `conflict` is in bits, and above 0 where the other findings make one less likely. The
        frame's `attrs` have the `posterior` and the `conflict` of all the findings together.
        """
        from sepset.queries.diagnosis.influence import explain

        number = self.net.lookup(target)
        findings = self._findings("explain", evidence, [number])
        with self._lock, self._blame(evidence):
            return explain(self._solver, self.net, findings, number)

    def evaluate(
        self,
        cases: "pandas.DataFrame | str | PathLike[str]",
        target: str,
        ignore: Iterable[str] | None = None,
    ) -> "Evaluation":
        """Predict the `target` column of a frame or a CSV file from the others, and score that."""
        from sepset.queries.diagnosis.evaluation import evaluate

        require_query(self.options.method, "evaluate")
        with self._lock:
            return evaluate(
                self._solver, self.net, cases, self.net.lookup(target), labels_in(ignore)
            )

    def plan(
        self,
        evidence: Evidence | None = None,
        query: str = "marginals",
        variables: Iterable[str] | None = None,
    ) -> Plan:
        """How a query would be answered, and its forecast, without answering it."""
        if query == "marginals" and query not in self._solver.method.queries:
            query = self._solver.method.queries[0]  # the default is no choice of the user's
        return self._planned(evidence, query, variables)[0]

    def trade_off(
        self, evidence: Evidence | None = None, separators: bool = True
    ) -> "list[TradeOff]":
        """Forecasts for all marginals under each bound on the width, then on the `separators`."""
        from sepset.methods.textbook.trade_off import trade_off

        findings = self._findings(None, evidence)
        with self._lock:
            return trade_off(self._solver.problem(), findings, separators)

    def trace(
        self,
        evidence: Evidence | None = None,
        query: str = "marginals",
        variables: Iterable[str] | None = None,
    ) -> "Trace":
        """Run a query in this process, and record its clusters and messages. Print the result."""
        from sepset.methods.textbook.trace import trace

        require_query(self.options.method, "trace")
        plan, findings = self._planned(evidence, query, variables)
        with self._blame(evidence):
            return trace(self.net, plan, findings, self.options.limits)

    def cluster_beliefs(self, evidence: Evidence | None = None) -> dict[frozenset[str], Joint]:
        """The posterior of each cluster of `plan(evidence).tree`, from its calibrated messages."""
        require_query(self.options.method, "cluster_beliefs")
        plan, findings = self._planned(evidence, "marginals", None)
        with self._blame(evidence):
            return beliefs.cluster_beliefs(self._solver, self.net, plan, findings)

    def _planned(
        self, evidence: Evidence | None, query: str, variables: Iterable[str] | None
    ) -> tuple[Plan, Findings]:
        if query not in PLANNED_QUERIES:
            raise QueryError(f"There is no query {query!r}. {nearest(query, PLANNED_QUERIES)}")
        needs_variables = query in ("map", "joint")
        numbers = self._distinct(variables) if needs_variables else self._targets(variables)
        asked = {"probability": (), "mpe": None, "sample": None}.get(query, numbers)
        findings = self._findings(query, evidence, asked)
        with self._lock:
            solver, kind = self._solver, beliefs.TOTAL
            targets: tuple[int, ...] | None = ()
            if query == "marginals":
                kind, targets = beliefs.BELIEFS, None if numbers is None else tuple(numbers)
            elif query == "sample":
                solver, kind, targets = self._sampler.solver, SAMPLES, None
            elif query == "mpe":
                kind = self._explainer.kind
            elif query == "map":
                kind = Explainer(solver, self.net, numbers or ()).kind
            elif query == "joint":
                kind = beliefs.joint_kind(numbers or ())
            return solver.special_program(kind, findings, targets).plan, findings

    def _begin(self) -> None:
        options = checked_options(self._given)
        if options.backend == "ray" and forks.has_parents_ray():
            options = options._replace(backend="inline", address=None)
        context = Context.of(options)
        self.options, self._lock = options, context.executor.turn
        self._tenure = Tenure(self.net, context)
        self._solver = self._tenure.solver

    def _after_fork(self) -> None:
        """Plans stay warm, unless a query was changing them or they were made for Ray."""
        self._solver.executor.disown()
        if forks.was_held(self._lock) or self.options.backend == "ray":
            self._forget_helpers()
            self._begin()

    def _forget_helpers(self) -> None:
        for name, member in (vars(Engine) | vars(TemporalQueries)).items():
            if isinstance(member, cached_property):
                self.__dict__.pop(name, None)

    def _findings(
        self, query: str | None, evidence: Evidence | None, targets: Iterable[int] | None = None
    ) -> Findings:
        """`targets` are the variables whose tables the query needs. None is all of them."""
        if query and query not in self._solver.method.queries:
            require_query(self.options.method, query)
        findings = resolve_findings(self.net, evidence, targets)
        for decision in self.net.numbered.decisions:
            if decision not in findings.hard:
                raise QueryError(
                    f"The decision {quoted(self.net.names[decision])} has no probabilities. "
                    "Give its state as evidence, or ask for meu."
                )
        return findings

    def _blame(self, evidence: Evidence | None) -> Blame:
        return Blame(self.net, evidence, self.options)

    def _targets(self, variables: Iterable[str] | None) -> tuple[int, ...] | None:
        return None if variables is None else tuple(sorted(set(self._numbers(variables))))

    def _batch_targets(self, variables: Iterable[str] | None) -> tuple[int, ...]:
        numbers = range(len(self.net.names)) if variables is None else self._numbers(variables)
        return tuple(dict.fromkeys(numbers))

    def _distinct(self, variables: Iterable[str] | None) -> list[int]:
        numbers = self._numbers(variables or ())
        if not numbers:
            raise QueryError("This query needs at least one variable.")
        if len(set(numbers)) < len(numbers):
            twice = next(number for number in numbers if numbers.count(number) > 1)
            raise QueryError(f"The query names {quoted(self.net.names[twice])} twice. Remove one.")
        return numbers

    def _numbers(self, variables: Iterable[str]) -> list[int]:
        if isinstance(variables, str) or not hasattr(variables, "__iter__"):
            return [self.net.lookup(variables)]
        return [self.net.lookup(name) for name in variables]

    @cached_property
    def _every_span(self) -> Spans:
        return spans_of(self.net, None)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._solver, self.net, range(len(self.net.names)))

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self._solver, self.net)

    @cached_property
    def _batcher(self) -> "Batcher":
        from sepset.queries.batch.tables import Batcher

        require_query(self.options.method, "batch")
        return Batcher(self._solver, self.net)

    @cached_property
    def _ranker(self) -> "Ranker":
        from sepset.queries.diagnosis.ranking import Ranker

        return Ranker(self._solver, self.net)

    @cached_property
    def _decider(self) -> "Decider":
        from sepset.queries.decisions.decider import Decider

        return Decider(self._solver, self.net)


def save_plan(plan: Plan, path: str | PathLike[str]) -> None:
    """Write a plan for the `plan` option of a later engine."""
    from sepset.formats.files import atomic_write

    data = plan.to_bytes()
    with atomic_write(path) as file:
        file.write(data)
