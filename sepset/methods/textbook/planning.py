"""Each method, put together from a tree of clusters, loops and actors."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from sepset.errors import QueryError
from sepset.methods.interface import Problem
from sepset.methods.textbook import looping
from sepset.methods.textbook.buckets import Hypergraph, absorbers, too_wide
from sepset.methods.textbook.clusters import Scope, TreeCluster, functions_of, width_of, without
from sepset.methods.textbook.cutsets import q_cutset, refuse_hopeless
from sepset.methods.textbook.decompositions import filled
from sepset.methods.textbook.outline import Kind, Outline, with_outline
from sepset.methods.textbook.polytrees import family_tree, find_loop, loop_cutset
from sepset.methods.textbook.refinement import Refinement, refine
from sepset.methods.textbook.variants import Variant
from sepset.model.wording import listed, quoted
from sepset.planner.assembly import assemble_plan
from sepset.planner.cutset.loops import Loop
from sepset.planner.flat import scope_lists
from sepset.planner.kernels.records import KEPT
from sepset.planner.limiting import fit_plan_inside
from sepset.planner.plan import TreePlan
from sepset.planner.planning import fit_plan
from sepset.planner.simplify.simplified import SimplifiedModel, simplified_for
from sepset.planner.tree.view import TreeView

# Every actor answers with a row of all the beliefs, so actors times states must stay bounded.
_MOST_BELIEF_ENTRIES = 1 << 23
_LOOP_SHOWN = 12
_WIDEST = 120  # no cutset brings a wider tree within reach


class GivenStructure(NamedTuple):
    """What the user gave. Variables have the model's own numbers."""

    order: Sequence[int] | None = None
    cutset: Sequence[int] | None = None
    decomposition: Sequence[TreeCluster] | None = None
    separator: int | None = None


class TextbookPlanner:
    """Variables here have the numbers of a model from which only findings are gone."""

    def __init__(self, problem: Problem, variant: Variant, given: GivenStructure) -> None:
        self._variant, self._given = variant, given
        self._limits = problem.limits._replace(memory=problem.limits.budget)
        self._simplified = sliced = self._sliced(problem)
        self._home: list[int] = sliced.reduction.coding.home.tolist()
        named, present = len(sliced.names), [v for v, at in enumerate(self._home) if at >= 0]
        self._names = [sliced.names[v] if v < named else f"~{v}" for v in present]
        self._hidden = set(self._here(range(named, len(self._home))))
        self._cutset = self._here(given.cutset or ())

    def plan(self) -> TreePlan:
        if self._given.decomposition is not None:
            return self._on_decomposition(self._given.decomposition)
        return self._on_families() if self._variant.clusters == "families" else self._on_buckets()

    def _sliced(self, problem: Problem) -> SimplifiedModel:
        """Slice out the findings, except where the method's tree keeps their variables. Those are
        entered when the plan runs."""
        kept = Scope().union(*[cluster.variables for cluster in self._given.decomposition or ()])
        findings = problem.task.findings if self._variant.slices_findings else {}
        task = problem.task._replace(findings={v: s for v, s in findings.items() if v not in kept})
        sliced = simplified_for(problem.model, problem.names, task, shortcuts=False)
        return sliced._replace(task=problem.task)

    def _on_buckets(self) -> TreePlan:
        model, rank, q = self._simplified.model, self._simplified.rank, self._limits.width
        first = () if self._given.order is None else self._checked_order(self._given.order)
        graph = Hypergraph(self._names, model, rank, functions_of(model), first, self._limits.seed)
        order = graph.order(self._cutset)
        tree = graph.buckets(order, self._cutset)
        wants_q_cutset = self._variant.cutset == "q-cutset"
        if wants_q_cutset and self._given.cutset is not None:
            if q is not None and width_of(tree) > q:
                raise QueryError(
                    f"The cutset is not a {q}-cutset: it leaves an induced width of "
                    f"{width_of(tree)} along the order that was "
                    f"{'found' if self._given.order is None else 'given'}. Add to it, or raise "
                    "width."
                )
        elif wants_q_cutset or (q is not None and self._cutset):
            q = max(width_of(tree) - 1, 1) if q is None else q
            self._cutset, order = q_cutset(graph, q, order, self._cutset)
            tree = graph.buckets(order, self._cutset)
        refined = refine(self._simplified, tree)
        if self._variant.clusters == "cliques":
            return self._finish("cluster", refined.merged(absorbers(tree)))
        return self._finish("bucket", refined)

    def _on_decomposition(self, given: Sequence[TreeCluster]) -> TreePlan:
        fixed = set(self._cutset)
        tree = [c._replace(variables=Scope(self._here(c.variables)) - fixed) for c in given]
        functions = without(functions_of(self._simplified.model, self._hidden), fixed)
        tree = filled(tree, functions, self._names)
        # A pass back of tables needs whole separators, for every cluster to be calibrated.
        one_pass = self._simplified.task.output in ("total", "choices")
        refined = refine(self._simplified, tree, one_pass and self._given.separator is None)
        return self._finish("cluster", refined)

    def _on_families(self) -> TreePlan:
        model, original = self._simplified.model, self._simplified.original
        # A noisy node's own variables are summed, so under a maximum they must go at once.
        functions = functions_of(model, self._hidden if self._simplified.task.maximised else ())
        if self._variant.cutset == "loop" and self._given.cutset is None:
            self._cutset = loop_cutset(model.cards.tolist(), functions)
        self._refuse_loop()
        own: dict[int, int] = {}  # of each variable: the first factor that ends in it
        for factor, scope in enumerate(scope_lists(original.scopes, original.factors)):
            if scope:
                own.setdefault(scope[-1], factor)
        names = self._simplified.names
        children = {
            factor: (names[v] if v < len(names) else f"~{v}", self._home[v])
            for v, factor in own.items()
        }
        tree = family_tree(without(functions, self._cutset), children)
        return self._finish("node", refine(self._simplified, tree))

    def _here(self, variables: Sequence[int] | Scope) -> list[int]:
        return [self._home[variable] for variable in variables if self._home[variable] >= 0]

    def _refuse_loop(self) -> None:
        model, fixed = self._simplified.model, set(self._cutset)
        scopes = [
            [v for v in s if v not in fixed] for s in scope_lists(model.scopes, model.factors)
        ]
        names = [
            self._names[v] for v in find_loop(model.variables, scopes) if v not in self._hidden
        ]
        if not names:
            return
        shown = [*map(quoted, names[:_LOOP_SHOWN]), *["..."] * (len(names) > _LOOP_SHOWN)]
        loop = " - ".join([*shown, shown[0]])
        if self._variant.cutset is None:
            raise QueryError(
                f"The model is not a polytree: it has the loop {loop}. "
                "Use the method loop-cutset, cte or auto."
            )
        raise QueryError(
            f"The cutset is not a loop cutset: it leaves the loop {loop}. Fixing a variable cuts "
            "only its outgoing arcs. Add one from this loop."
        )

    def _checked_order(self, order: Sequence[int]) -> list[int]:
        task, rank, fixed = self._simplified.task, self._simplified.rank.tolist(), set(self._cutset)
        given = [v for v in self._here(order) if v not in fixed and rank[v] != KEPT]
        asked = self._here([*(task.targets or ()), *task.kept])
        if len(task.maximised) < len(self._simplified.names):
            asked += self._here(task.maximised)
        if missing := set(range(len(rank))).difference(given, asked, fixed, self._hidden):
            raise QueryError(
                f"The order leaves out {listed([self._names[v] for v in sorted(missing)])}. List "
                "every variable, except those that are observed, asked about or in the cutset."
            )
        for earlier, later in pairwise(given):
            if rank[earlier] > rank[later]:
                raise QueryError(
                    f"The order eliminates {quoted(self._names[earlier])}, which map maximises, "
                    f"before {quoted(self._names[later])}, which it sums. Put the variables of "
                    "the query last, or leave them out."
                )
        return self._with_hidden(given)

    def _with_hidden(self, order: list[int]) -> list[int]:
        """A noisy node's own variables go before any maximum, or else each after its parent."""
        model, rank = self._simplified.model, self._simplified.rank
        place: dict[int, float] = {variable: at for at, variable in enumerate(order)}
        for scope in scope_lists(model.scopes, model.factors) if self._hidden else ():
            if scope and scope[-1] in self._hidden:
                summed = [place.get(v, -1) for v in scope if v not in self._hidden and not rank[v]]
                place[scope[-1]] = max(summed, default=-1) + 0.5
        return sorted(place, key=place.__getitem__)

    def _finish(self, kind: Kind, refined: Refinement) -> TreePlan:
        """Add the method's loops and actors. Where those pass the limits, condition further."""
        refuse_hopeless(self._simplified.model.cards, self._cutset)
        view = TreeView(refined.simplified.model, refined.tree)
        loops = self._loops(view, width_of(refined.clusters))
        body = next((each for each in loops if looping.within(view, each, self._limits)), None)
        if self._given.separator is not None:
            refined = _merged_above(self._given.separator, refined, view)
        outline = _outline(kind, refined, view, self._cutset)
        plan = body and (
            self._with_actors(refined, view, body, outline)
            or looping.placed(refined.simplified, view, self._limits, body)
        )
        if plan is None or self._needs_loops_to_resume(plan):
            plan = self._conditioned(refined.simplified, view)
            outline = _outline(kind, refined, view, plan.conditioned)
        shown = with_outline(plan, outline)
        return shown if self._limits.width is None or shown.width <= self._limits.width else plan

    def _loops(self, view: TreeView, width: int) -> Iterator[Loop]:
        """The method's ways to run the tree, the best first."""
        rank, cutset, q = self._simplified.rank, self._cutset, self._limits.width
        if self._given.separator is not None:
            if body := looping.super_buckets(view, rank, self._given.separator):
                yield body
            return
        if self._variant.alternates and all(rank[v] >= view.rank[view.root] for v in cutset):
            yield looping.alternating(view, cutset, width if q is None else q)
        yield looping.flat(view, rank, cutset)

    def _needs_loops_to_resume(self, plan: TreePlan) -> bool:
        """Whether it is so long that a checkpoint needs loops to count."""
        if not self._limits.resumable or plan.cutset:
            return False
        return bool(fit_plan(plan.simplified, plan.contraction, self._limits).cutset)

    def _with_actors(
        self, refined: Refinement, view: TreeView, body: Loop, outline: Outline
    ) -> TreePlan | None:
        """An actor for each cluster, or on a very large model for each run of clusters."""
        arranged, limits, count = refined.simplified, self._limits, len(outline.labels)
        if not self._variant.actor_per_cluster or self._cutset:
            return None
        if limits.clusters not in (None, "cliques") or count == 1:
            return None
        task = arranged.task
        actors = max(1, min(count, _MOST_BELIEF_ENTRIES // (1 + int(arranged.model.cards.sum()))))
        everywhere = task.targets is None and not task.maximised and not any(body.loops())
        actor = [(count - 1 - cluster) * actors // count for cluster in refined.owner]
        # A checkpoint must be able to remake the tapes, and it stores no readings.
        readings = outline.readings(view) if everywhere and not limits.resumable else ()
        plan = assemble_plan(arranged, view.tree, limits, body, actor, readings)
        return plan if plan.peak_bytes <= limits.budget else None

    def _conditioned(self, arranged: SimplifiedModel, view: TreeView) -> TreePlan:
        if (width := view.tree.sizes.bag.max() - len(self._cutset) - 1) > _WIDEST:
            raise too_wide(width, given=self._given.order is not None)
        if self._cutset:
            return fit_plan_inside(self._cutset, arranged, view, self._limits)
        return fit_plan(arranged, view.tree, looping.narrowed(self._limits, self._given.separator))


def _merged_above(most: int, refined: Refinement, view: TreeView) -> Refinement:
    """Merge each cluster with its parent if their separator has more than so many variables."""
    tops = {cluster: node for node, cluster in enumerate(refined.owner)}
    wide = {at for at in range(len(refined.clusters) - 1) if len(view.scope[tops[at]]) > most}
    return refined.merged(wide) if wide else refined


def _outline(kind: Kind, refined: Refinement, view: TreeView, cutset: Sequence[int]) -> Outline:
    """A cluster also counts the variables that it carries for a joint or a maximum."""
    variables, fixed = [set(cluster.variables) for cluster in refined.clusters], Scope(cutset)
    for node in view.inner_nodes():
        variables[refined.owner[node]].update(view.bag[node])
    labels = [cluster.label for cluster in refined.clusters]
    return Outline(kind, labels, [Scope(each - fixed) for each in variables], refined.owner)
