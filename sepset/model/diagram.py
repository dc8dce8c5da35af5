"""Influence diagrams: chance variables, decisions and utilities that add."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sepset.errors import ModelError
from sepset.model.directed import DirectedNetwork, Tables
from sepset.model.network import split_entry
from sepset.model.parts import Factor, NodeError, States, Table, flat_table, frozen
from sepset.model.rows import RowRule
from sepset.model.wording import nearest, quoted


class Stage(NamedTuple):
    """A decision, and the chance variables that are first seen just before it."""

    observed: tuple[int, ...]
    decision: int


class InfluenceDiagram(DirectedNetwork):
    """A decision problem in which each decision remembers earlier ones and what those saw.

    Parameters:
        variables: the states of each chance variable and decision, by its name.
        tables: for each chance variable, its parents and table, as in `BayesianNetwork`.
        decisions: for each decision, the variables that are known when it is made.
        utilities: for each utility's name, its parents and a table with an axis for each.

    Attributes:
        factors: the chance tables alone.
        decisions: each decision's parents, all by number.
        stages: the decisions in time order. Where arcs leave a choice, the one declared
            first goes first, and `order_is_forced` is false.
    """

    utilities: Mapping[str, Factor]
    decisions: Mapping[int, tuple[int, ...]]
    stages: tuple[Stage, ...]
    order_is_forced: bool

    def __init__(
        self,
        variables: Mapping[str, States],
        tables: Tables,
        decisions: Mapping[str, Sequence[str]],
        utilities: Mapping[str, tuple[Sequence[str], Table]],
        *,
        name: str = "",
        rows: RowRule = "probabilities",
    ) -> None:
        super().__init__(variables, name)
        if not isinstance(decisions, Mapping) or not isinstance(utilities, Mapping):
            raise ModelError("Give the decisions and the utilities as mappings from their names.")
        known = {self._decision(key): self._scope(key, seen) for key, seen in decisions.items()}
        self._set(decisions=dict(sorted(known.items())))
        self._set(order_is_forced=self._build(tables, rows, self.decisions))
        self._set(
            stages=self._stages(),
            utilities={key: self._utility(key, entry) for key, entry in utilities.items()},
        )

    def do(self, interventions: Mapping[str, object]) -> "InfluenceDiagram":
        """Give a new diagram with the named variables set; a decision becomes a certainty.

        The other decisions keep their order and all that they knew.
        """
        tables = self._intervened_tables(interventions)
        decisions: dict[str, list[str]] = {}
        remembered: list[str] = []
        for _, decision in self.stages:
            name = self.names[decision]
            if name in tables:
                remembered += [*self.parents(name), name]
            else:
                decisions[name] = list(dict.fromkeys([*self.parents(name), *remembered]))
                remembered = [name]
        utilities = {
            name: ([self.names[v] for v in utility.scope], utility.values)
            for name, utility in self.utilities.items()
        }
        diagram = InfluenceDiagram(
            self.variables, tables, decisions, utilities, name=self.name, rows=self._rule
        )
        diagram._set(order_is_forced=self.order_is_forced)
        return diagram

    def _decision(self, name: str) -> int:
        if name not in self.index:
            raise NodeError(
                f"Decision {quoted(name)} is not a declared variable. {nearest(name, self.names)}",
                name,
            )
        return self.index[name]

    def _stages(self) -> tuple[Stage, ...]:
        stages, known = [], set(self.decisions)
        for decision in filter(self.decisions.__contains__, self.order):
            observed = tuple(v for v in self.decisions[decision] if v not in known)
            known.update(observed)
            stages.append(Stage(observed, decision))
        return tuple(stages)

    def _utility(self, name: str, entry: Any) -> Factor:
        if not isinstance(name, str) or name in self.index:
            raise NodeError(f"Utility {quoted(name)} needs a name that no variable has.", name)
        parents, table = split_entry(name, entry)
        scope = self._scope(name, parents)
        values = flat_table(name, table, [self.cards[v] for v in scope])
        if not np.isfinite(values).all():
            raise NodeError(f"Every value of utility {quoted(name)} must be finite.", name)
        return Factor(scope, frozen(values))

    def _identity(self) -> tuple[Any, Sequence[Factor]]:
        return [self.stages, list(self.utilities)], [*self.factors, *self.utilities.values()]
