"""The plan of a method that passes messages over a join graph."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sepset.algebra.builder import TapeBuilder
from sepset.algebra.values import Request
from sepset.errors import Refused
from sepset.hardware import ALWAYS_AVAILABLE
from sepset.methods.joingraph.graphs import JoinGraph
from sepset.planner import Limits
from sepset.planner.lower.stages import Stage
from sepset.planner.place import footprint, timing
from sepset.planner.plan import TapePlan
from sepset.planner.simplify.simplified import SimplifiedModel
from sepset.units import bytes_text

if TYPE_CHECKING:
    import networkx


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JoinGraphPlan(TapePlan):
    """Its clusters form a join graph, which may have loops, in place of a tree."""

    graph: JoinGraph
    fixed: Sequence[int] = ()  # variables that each request must fix
    repeats: tuple[int, ...] = (1,)  # how many times each stage runs

    @classmethod
    def of(
        cls,
        simplified: SimplifiedModel,
        graph: JoinGraph,
        builder: TapeBuilder,
        limits: Limits,
        fixed: Sequence[int] = (),
    ) -> "JoinGraphPlan":
        stage = Stage(builder.tapes())
        return cls(
            simplified=simplified,
            stages=(stage,),
            graph=graph,
            fixed=fixed,
            peak_bytes=footprint.peak_bytes([stage], limits),
            predicted_seconds=timing.predicted_seconds([stage], limits),
        )

    def after(self, earlier: "JoinGraphPlan") -> "JoinGraphPlan":
        """The figures of two plans that serve one query. It is for show, and is not run."""
        return replace(
            self,
            stages=earlier.stages + self.stages,
            repeats=earlier.repeats + self.repeats,
            peak_bytes=earlier.peak_bytes + self.peak_bytes,
            predicted_seconds=earlier.predicted_seconds + self.predicted_seconds,
        )

    def request(self) -> Request:
        """For no further findings and no beliefs."""
        nothing = np.full((1, self.model.variables), -1)
        return Request(nothing, nothing[0])

    @property
    def conditioned(self) -> Sequence[int]:
        return self.fixed

    @property
    def width(self) -> int:
        return max(max(map(len, self.graph.scopes)) - 1, 0)

    @property
    def subproblems(self) -> int:
        return self.repeats[-1]

    @property
    def multiply_adds(self) -> int:
        products = [sum(tape.products for tape in stage.tapes) for stage in self.stages]
        return int(np.dot(products, self.repeats))

    @property
    def remedy(self) -> str:
        return "Raise time_limit, or lower ibound, width, iterations or samples."

    @cached_property
    def tree(self) -> "networkx.Graph":
        """The join graph. Clusters over the same variables share a node."""
        scopes = self.graph.scopes
        clusters = [(scope, owner) for scope, owner in zip(scopes, self.graph.owner) if scope]
        arcs = [(scopes[one], scopes[other], label) for one, other, label in self.graph.arcs]
        return self._graph(clusters, arcs)


def fits(needed: float, limits: Limits) -> bool:
    return needed <= (limits.memory or ALWAYS_AVAILABLE) or needed <= limits.budget


def too_large(needed: float, limits: Limits, remedy: str = "Raise memory.") -> Refused:
    return Refused(
        f"This job needs {bytes_text(needed)} for its tables, but the memory budget is "
        f"{bytes_text(limits.budget)}. {remedy}"
    )
