"""Noisy-MAX and noisy-OR nodes, and the chain of small tables that stands for one."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from sepset.model.parts import Array, NodeError, Table, Variable, flat_table, table_size
from sepset.model.rows import Rows
from sepset.model.wording import nearest, quoted


@dataclass(frozen=True, eq=False)
class NoisyMax:
    """A child that takes the strongest of the states that its parents and a leak each cause.

    Attributes:
        effects: for each parent, a table with a row for each of its states. The row is the
            child's distribution if that parent were the only cause, with no leak.
        leak: the child's distribution when no parent acts; by default all on `absent`.
        absent: the child's weakest state. It is the first or the last, and the others follow
            it in order of strength.
    """

    effects: Sequence[Table]
    leak: Table = None
    _: KW_ONLY
    absent: str

    def checked(self, child: Variable, parents: Sequence[Variable]) -> "NoisyMax":
        """Give this node with its rows normalised and held in read-only arrays."""
        name, states = child
        _check_count(name, len(self.effects), parents)
        absent = str(self.absent)
        if absent not in (states[0], states[-1]):
            raise NodeError(
                f"The absent state of {quoted(name)} must be its first or its last, "
                f"not {quoted(absent)}. List its states in order of strength.",
                name,
            )
        leak = [state == absent for state in states] if self.leak is None else self.leak
        scopes = [*([parent, child] for parent in parents), [child]]
        tables = [
            flat_table(name, table, [len(variable.states) for variable in scope])
            for table, scope in zip([*self.effects, leak], scopes)
        ]
        rows = Rows(tables, [len(states)] * len(tables), lambda table: (name, scopes[table]))
        if rows.apply("probabilities"):
            raise NodeError(
                f"Noisy node {quoted(name)} has a row of zeros. Make it sum to 1.", name
            )
        *effects, leak = rows.tables()
        return NoisyMax(tuple(e.reshape(-1, len(states)) for e in effects), leak, absent=absent)

    def chain(self, child: Variable) -> list[Array]:
        """Give the tables of a checked node's running maximum.

        The first is over (parent, maximum) and takes in the leak. Each other is over
        (maximum so far, parent, maximum). The last maximum is the child.
        """
        if not self.effects:
            return [self.leak]
        card = len(child.states)
        table_size([sum(map(len, self.effects)), card, card], child.name)
        stronger = np.triu(np.ones((card, card)), 1)  # [a, b]: b is stronger than a
        if self.absent != child.states[0]:
            stronger = stronger.T
        links = []
        for effect in self.effects:
            at_most = effect + effect @ stronger
            links.append(stronger[:, None] * effect + np.eye(card)[:, None] * at_most)
        links[0] = np.tensordot(self.leak, links[0], 1)
        return links

    def expanded(self, child: Variable) -> Array:
        """Give a checked node's full table, flat."""
        card = len(child.states)
        table_size([*map(len, self.effects), card], child.name)
        table, *links = self.chain(child)
        for link in links:
            table = table.reshape(-1, card) @ link.reshape(card, -1)
        return table.reshape(-1)


@dataclass(frozen=True, eq=False)
class NoisyOr:
    """A two-state child that each present parent, or a leak, can make present.

    Attributes:
        strengths: for each parent, the probability that it alone makes the child present.
        leak: the probability that the child is present when no parent is.
        present: the state that means present, for the child and every parent, or a mapping
            from each of their names to that state.
    """

    strengths: Sequence[float]
    leak: float = 0.0
    _: KW_ONLY
    present: str | Mapping[str, str]

    def checked(self, child: Variable, parents: Sequence[Variable]) -> NoisyMax:
        """Give the noisy-MAX node that this is a case of."""
        name = child.name
        if len(child.states) != 2:
            raise NodeError(f"Noisy-OR node {quoted(name)} needs two states; use NoisyMax.", name)
        _check_count(name, len(self.strengths), parents)
        *strengths, leak = flat_table(name, [*self.strengths, self.leak], [len(parents) + 1])
        on = self._is_present(child, name)
        effects = []
        for parent, strength in zip(parents, strengths):
            caused = strength * self._is_present(parent, name)[:, None]
            effects.append(np.where(on, caused, 1 - caused))
        node = NoisyMax(effects, np.where(on, leak, 1 - leak), absent=child.states[on.argmin()])
        return node.checked(child, parents)

    def _is_present(self, variable: Variable, node: str) -> np.ndarray:
        given = self.present
        state = str(given.get(variable.name) if isinstance(given, Mapping) else given)
        if state not in variable.states:
            raise NodeError(
                f"Noisy-OR node {quoted(node)} needs the present state of {quoted(variable.name)}, "
                f"which has no state {quoted(state)}. {nearest(state, variable.states)}",
                node,
            )
        return np.array([candidate == state for candidate in variable.states])


def _check_count(name: str, count: int, parents: Sequence[Variable]) -> None:
    if count != len(parents):
        raise NodeError(
            f"Noisy node {quoted(name)} has {len(parents)} parents but {count} effects. "
            "Give one for each parent.",
            name,
        )
