"""Plans: the figures that every method shows, tapes to run, and the planner's own result."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sepset.algebra.kernels import costs
from sepset.algebra.tape import Tape
from sepset.display import Displayed
from sepset.errors import QueryError, Refused
from sepset.model import Factor
from sepset.planner.cutset.loops import Loop
from sepset.planner.flat import Numbers
from sepset.planner.kernels.records import Factors
from sepset.planner.lower.stages import Stage
from sepset.planner.place.grouping import cliques
from sepset.planner.simplify.reduction import Reduction
from sepset.planner.simplify.sharing import SharedValues, admits
from sepset.planner.simplify.simplified import SimplifiedModel
from sepset.planner.task import Task
from sepset.planner.tree.contraction import Contraction
from sepset.planner.tree.view import TreeView
from sepset.units import bytes_text, seconds_text

if TYPE_CHECKING:
    import networkx

FIGURES = (
    "width",
    "clusters",
    "cutset",
    "subproblems",
    "multiply_adds",
    "peak_bytes",
    "predicted_seconds",
    "techniques",
)
_REMADE = ("tree", "view", "cliques")  # large, and made again on demand
Scope = Collection[int]


class NoTree(QueryError, AttributeError):
    """It is an `AttributeError` too, so that `hasattr` works."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Plan(Displayed):
    """How a query is carried out, and what that is forecast to take."""

    peak_bytes: int
    predicted_seconds: float | None  # None where only running can tell

    @property
    def width(self) -> int:
        """The induced width of the simplified model once the cutset is fixed."""
        return 0

    @property
    def cutset(self) -> tuple[str, ...]:
        """Every variable that is conditioned on."""
        return ()

    @property
    def subproblems(self) -> int:
        return 1

    @property
    def clusters(self) -> int:
        """The most cluster actors that share one copy of the tree."""
        return 1

    @property
    def multiply_adds(self) -> int:
        return 0

    @property
    def techniques(self) -> tuple[str, ...]:
        """The exact techniques that it uses, in words, in the order in which they apply."""
        return ()

    @property
    def plain(self) -> "Plan":
        """The plan to trace, draw or save: this one, unless `auto` left plain elimination."""
        return self

    @property
    def tree(self) -> "networkx.Graph":
        raise self.no_tree()

    @property
    def pass_seconds(self) -> float:
        """One pass on one core with no limit on memory, by which plans for a task compare."""
        return math.inf if self.predicted_seconds is None else self.predicted_seconds

    @property
    def least_seconds(self) -> float:
        """What a run takes however much its findings slice away."""
        return 0.0

    @property
    def remedy(self) -> str:
        """What to do if it takes too long."""
        return "Raise time_limit, or give more evidence."

    def figures(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in FIGURES}

    def summary(self) -> "Plan":
        """The figures without the model and the tapes."""
        return PlanSummary(
            peak_bytes=self.peak_bytes,
            predicted_seconds=self.predicted_seconds,
            kept=self.figures(),
        )

    def to_bytes(self) -> bytes:
        """What `save_plan` writes."""
        raise self.no_tree()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name not in _REMADE}

    def __repr__(self) -> str:
        shown = {**self.figures(), "cutset": f"{len(self.cutset)} variables"}
        return f"<Plan {', '.join(f'{name}={value}' for name, value in shown.items())}>"

    def no_tree(self) -> NoTree:
        return NoTree(
            "This plan is not a tree decomposition, so it cannot be saved, traced or drawn as "
            "one. Use a method that eliminates, such as cte."
        )


def _kept(figure: str) -> Any:
    return property(lambda summary: summary.kept[figure])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PlanSummary(Plan):
    """What a pickled result keeps of its plan."""

    kept: dict[str, Any]

    width = _kept("width")
    cutset = _kept("cutset")
    subproblems = _kept("subproblems")
    clusters = _kept("clusters")
    multiply_adds = _kept("multiply_adds")
    techniques = _kept("techniques")

    def no_tree(self) -> NoTree:
        return NoTree(
            "A pickled result keeps only the figures of its plan. For the whole plan, pickle "
            "result.plan itself, or ask engine.plan."
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TapePlan(Plan):
    """Stages of tapes over a simplified model, which an executor can run."""

    predicted_seconds: float
    simplified: SimplifiedModel
    stages: tuple[Stage, ...]

    @property
    def task(self) -> Task:
        return self.simplified.task

    @property
    def original(self) -> Factors:
        return self.simplified.original

    @property
    def reduction(self) -> Reduction:
        return self.simplified.reduction

    @property
    def model(self) -> Factors:
        return self.simplified.model

    @cached_property
    def is_one_run(self) -> bool:
        """Whether it is a single tape, with no ranges to hand out."""
        stages = self.stages
        return len(stages) == len(stages[0].tapes) == 1 and not stages[0].digits

    @property
    def conditioned(self) -> Sequence[int]:
        """The cutset, by the numbers of the simplified model."""
        return ()

    @cached_property
    def cutset(self) -> tuple[str, ...]:
        return tuple(self.variable_names[variable] for variable in self.conditioned)

    @property
    def clusters(self) -> int:
        return max(len(stage.tapes) for stage in self.stages)

    @property
    def multiply_adds(self) -> int:
        return int(sum(tape.products for stage in self.stages for tape in stage.tapes))

    @cached_property
    def variable_names(self) -> list[str]:
        """A name for each variable of the simplified model: that of its first member."""
        names, own = [""] * self.model.variables, self.simplified.names
        for variable, home in reversed(list(enumerate(self.reduction.coding.home.tolist()))):
            if home >= 0:
                names[home] = own[variable] if variable < len(own) else f"~{variable}"
        return names

    @property
    def inputs(self) -> range:
        """The sources that stand for the task's inputs, in their order."""
        count = len(self.task.inputs) if self.reduction.possible else 0
        return range(self.model.factors - count, self.model.factors)

    def _graph(
        self, clusters: Iterable[tuple[Scope, int]], edges: Iterable[tuple[Scope, Scope, Scope]]
    ) -> "networkx.Graph":
        """From each cluster's variables and actor, and each edge's ends and separator."""
        import networkx

        names, cards = self.variable_names, self.model.cards.tolist()
        homes = list(zip(self.simplified.names, self.reduction.coding.home.tolist()))
        graph = networkx.Graph(
            merged={name: names[home] for name, home in homes if home >= 0 and names[home] != name},
            removed=[name for name, home in homes if home < 0],
        )

        def named(scope: Scope) -> frozenset[str]:
            return frozenset(names[variable] for variable in scope)

        for scope, actor in clusters:
            graph.add_node(named(scope), entries=math.prod(cards[v] for v in scope), cluster=actor)
        for one, other, separator in edges:
            if named(one) != named(other):
                graph.add_edge(named(one), named(other), separator=named(separator))
        return networkx.freeze(graph)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TreePlan(TapePlan):
    """Elimination along a tree, with cutset loops.

    Invariant: `contraction` is a tree decomposition of `model`, which `reduction` makes equal to
    the original wherever the task's findings hold. `body` runs each inner node exactly once for
    each assignment of the loops around it. `stages` follow from these.
    """

    contraction: Contraction
    body: Loop
    cluster: Sequence[int] | None  # of each node, within the team that runs it

    @cached_property
    def conditioned(self) -> Sequence[int]:
        loops = self.body.loops()
        return list(dict.fromkeys(v for loop in loops for v in loop.abreast + loop.variables))

    @cached_property
    def techniques(self) -> tuple[str, ...]:
        return ("cutset conditioning", "elimination") if self.conditioned else ("elimination",)

    @cached_property
    def width(self) -> int:
        if not self.conditioned:
            return max(int(self.contraction.sizes.bag.max()) - 1, 0)
        return max(max(map(len, self.cliques[1].values())) - 1, 0)

    @cached_property
    def subproblems(self) -> int:
        """How many times an innermost loop's body runs in a pass. Separate loops add."""
        return _subproblems(self.body, self.model.cards.tolist()) or 1

    @cached_property
    def tree(self) -> "networkx.Graph":
        """The tree decomposition of the simplified model less the cutset.

        Each node is a maximal clique, a frozenset of names, with its `entries` and `cluster`.
        Each edge has its `separator`. The graph's `merged` maps each variable that another stands
        for to that other, and `removed` lists those that were observed, forced or barren.
        """
        view, (top, bags) = self.view, self.cliques
        clusters = [(bag, self.cluster[node] if self.cluster else 0) for node, bag in bags.items()]
        ends = [(bags[node], bags[top[view.parent[node]]]) for node in bags.keys() - {view.root}]
        return self._graph(clusters, [(bag, above, bag & above) for bag, above in ends])

    @property
    def pass_seconds(self) -> float:
        return self.contraction.seconds

    @property
    def least_seconds(self) -> float:
        return costs.STEP_SECONDS * (self.contraction.nodes - self.model.factors)

    @property
    def remedy(self) -> str:
        conditioned = f", a cutset of {len(self.cutset):,} variables" if self.cutset else ""
        return (
            f"Its plan has width {self.width}{conditioned} and {bytes_text(self.peak_bytes)} of "
            "tables. What would help: a higher time_limit, "
            f"{'more memory or a larger width, ' if self.cutset else ''}more workers, more "
            "evidence or fewer variables. The methods ibp, ijgp, mini-bucket and sampling give "
            "approximate answers."
        )

    @cached_property
    def view(self) -> TreeView:
        return TreeView(self.model, self.contraction)

    @cached_property
    def cliques(self) -> tuple[dict[int, int], dict[int, set[int]]]:
        """The top node of each inner node's clique, and each clique's variables by its top."""
        return cliques(self.view, set(self.conditioned))

    def with_numbers(self, numbers: Numbers, tables: Mapping[int, Factor]) -> "TreePlan | None":
        """This plan over numbers that differ from its own in `tables`, or None if those break a
        fact that it relies on. `simplify/sharing.py` lists the facts."""
        old = self.simplified
        new = old._replace(original=numbers.base, changed=numbers.changed)
        if not all(admits(old, new, factor, table) for factor, table in tables.items()):
            return None
        plan = object.__new__(type(self))  # it keeps what has been worked out of the structure
        vars(plan).update(vars(self), simplified=new, stages=sharing_values(self.stages, new))
        return plan

    def to_bytes(self) -> bytes:
        from sepset.planner.storage import dump_plan

        return dump_plan(self)


def sharing_values(stages: Sequence[Stage], simplified: SimplifiedModel) -> tuple[Stage, ...]:
    """The stages, with tapes that read their sources from this model."""

    def shared(tape: Tape) -> Tape:
        values = SharedValues(simplified, tape.listing)
        return tape._replace(listing=tape.listing._replace(values=values))

    return tuple([stage._replace(tapes=tuple(map(shared, stage.tapes))) for stage in stages])


def too_long(plan: Plan, seconds: float, time_limit: float) -> Refused:
    return Refused(
        f"This job is forecast to take {seconds_text(seconds)}, which passes the time limit of "
        f"{seconds_text(time_limit)}. {plan.remedy}"
    )


def _subproblems(loop: Loop, cards: list[int]) -> int:
    total, turns, inner = 0, math.prod(cards[variable] for variable in loop.abreast), 0
    for at, level in enumerate(loop.levels):
        turns *= math.prod(cards[variable] for variable in loop.variables[at : at + 1])
        inner = sum(_subproblems(item, cards) for item in level if isinstance(item, Loop))
        total += turns * inner
    return total + (turns if (loop.variables or loop.abreast) and not inner else 0)
