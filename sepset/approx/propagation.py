"""IBP and IJGP: the same sweeps, over the factor graph or over a graph of mini-buckets."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sepset.algebra.values import Answer
from sepset.approx.buckets import MiniBuckets, Price, Splitter
from sepset.approx.graphs import JoinGraph, factor_graph
from sepset.approx.scheme import Scheme, fits, too_large
from sepset.approx.sweeps import ITERATIONS, RESIDUAL, Sweeps
from sepset.approx.writer import Writer
from sepset.planner.drafts import Draft
from sepset.planner.flat import with_inputs
from sepset.planner.task import Limits

_TOLERANCE = 1e-6
_ITERATIONS = {"ibp": 200, "ijgp": 20}
_IJGP_SECONDS = 4.0  # if every iteration is needed
_SWEEP_ENTRY_SECONDS = 1e-8
_FRESH_ENTRY_SECONDS = 2e-8
_MOST_ITERATIONS = 1 << 50


class Stopping(NamedTuple):
    iterations: int
    tolerance: float
    damping: float

    @classmethod
    def of(
        cls, method: str, iterations: int | None, tolerance: float | None, damping: float | None
    ) -> "Stopping":
        """With a default for whatever is not given."""
        iterations = min(iterations or _ITERATIONS.get(method, 1), _MOST_ITERATIONS)
        return cls(iterations, min(tolerance or _TOLERANCE, 1.0), damping or 0.0)

    def quality(self, answer: Answer | None) -> dict[str, Any]:
        """On a tree, or with no answer at all, one sweep settles everything."""
        turns, residual = 1.0, 0.0
        if answer and answer.tables:
            turns, residual = (2 ** answer.tables[k].log2().item() for k in (ITERATIONS, RESIDUAL))
        converged = residual <= self.tolerance or round(turns) < self.iterations
        return {"converged": converged, "iterations": round(turns), "residual": residual}


def plan_ibp(draft: Draft, stopping: Stopping, limits: Limits) -> Scheme:
    graph = factor_graph(draft.model)
    scheme = _scheme(draft, graph, range(draft.model.variables), stopping, limits)
    if not fits(scheme.peak_bytes, limits):
        raise too_large(scheme.peak_bytes, limits)
    return scheme


def plan_ijgp(splitter: Splitter, ibound: int | None, stopping: Stopping, limits: Limits) -> Scheme:
    def write(buckets: MiniBuckets) -> Scheme:
        return _scheme(splitter.draft, buckets.join_graph(), splitter.position, stopping, limits)

    sweeps = 1 + stopping.iterations
    price = Price(_SWEEP_ENTRY_SECONDS, _SWEEP_ENTRY_SECONDS, _FRESH_ENTRY_SECONDS, 16, sweeps)
    return splitter.fit(write, price, limits, _IJGP_SECONDS, ibound)[1]


def _scheme(
    draft: Draft, graph: JoinGraph, position: Sequence[int], stopping: Stopping, limits: Limits
) -> Scheme:
    model, graph = draft.model, graph.shared(draft.model, limits)
    beliefs = draft.task.gives == "beliefs"
    if graph.is_forest:
        writer = Writer(model, position)
        Sweeps(writer, graph).once(beliefs)
        return Scheme(draft, graph, writer.stage(), limits)
    # The iterations are the states of one more variable, and the tolerance is one more source.
    cards = np.append(model.cards, stopping.iterations)
    counting = model._replace(variables=len(cards), cards=cards)
    sources = with_inputs(counting, [()])
    sources.values[-1] = stopping.tolerance
    writer = Writer(sources, position)
    Sweeps(writer, graph).repeatedly(model.variables, model.factors, stopping.damping, beliefs)
    return Scheme(draft._replace(model=counting), graph, writer.stage(), limits)
