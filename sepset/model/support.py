"""Decide exactly whether the parent states of a row of zeros can occur.

A pass down the graph rules out single states. Each row that survives is then searched for
upwards: the latest variable with a required state picks a row of its own table that allows that
state, which requires states of its parents in turn. Variables are settled latest first, so what
remains to be shown is only the set of open requirements, and one that failed is never tried again.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from sepset.model.parts import Factor

MAX_SEARCH_STEPS = 2_000_000

Requirements = tuple[tuple[int, int], ...]  # (place in topological order, state), sorted


class SearchTooLong(Exception):
    """The search passed its work limit."""


class Support:
    """The assignments of positive probability. A variable without a table may take any state."""

    def __init__(
        self, tables: Mapping[int, Factor], cards: Sequence[int], order: Sequence[int]
    ) -> None:
        self._tables, self._cards, self._order = tables, cards, order
        self._place = {variable: place for place, variable in enumerate(order)}
        self._failed: set[Requirements] = set()
        self._steps = 0
        self._possible: dict[int, np.ndarray] = {}  # only for variables that lost a state
        self._allowing: dict[tuple[int, int], list[int] | None] = {}
        for variable in order:
            if variable in tables and not tables[variable].values.all():
                possible = self._rows(variable)[self._live_rows(variable)].any(axis=0)
                if not possible.all():
                    self._possible[variable] = possible

    def occurring_zero_row(self, variable: int) -> int | None:
        """Find a row of zeros whose parent states can occur. Ask about ancestors first."""
        suspects = self._live_rows(variable) & ~self._rows(variable).any(axis=1)
        for row in suspects.nonzero()[0].tolist():
            if self._can_hold(tuple(sorted(self._parent_states(variable, row)))):
                return row
        return None

    def _rows(self, variable: int) -> np.ndarray:
        return self._tables[variable].values.reshape(-1, self._cards[variable])

    def _live_rows(self, variable: int) -> np.ndarray:
        """Mark the rows in which no parent has a state that is ruled out."""
        live = np.ones(len(self._rows(variable)), dtype=bool)
        before = 1
        for parent in self._tables[variable].scope[:-1]:
            if parent in self._possible:
                live.reshape(before, self._cards[parent], -1)[:, ~self._possible[parent]] = False
            before *= self._cards[parent]
        return live

    def _parent_states(self, variable: int, row: int) -> Iterator[tuple[int, int]]:
        for parent in reversed(self._tables[variable].scope[:-1]):
            row, state = divmod(row, self._cards[parent])
            yield self._place[parent], state

    def _rows_allowing(self, variable: int, state: int) -> list[int] | None:
        """List the live rows that allow a state, or give None if it needs nothing of them."""
        if variable not in self._tables:
            return None
        if (variable, state) not in self._allowing:
            live = self._live_rows(variable)
            allowing = live & (self._rows(variable)[:, state] > 0)
            free = live.any() and (allowing == live).all()
            self._allowing[variable, state] = None if free else allowing.nonzero()[0].tolist()
        return self._allowing[variable, state]

    def _can_hold(self, start: Requirements) -> bool:
        path: list[tuple[Requirements, Iterator[Requirements]]] = []
        following: Requirements | None = start
        while following != ():
            if following is None:
                self._failed.add(path.pop()[0])
            elif following not in self._failed:
                path.append((following, self._settle_latest(following)))
            if not path:
                return False
            following = next(path[-1][1], None)
        return True

    def _settle_latest(self, required: Requirements) -> Iterator[Requirements]:
        """Yield what remains open after each way of meeting the last requirement."""
        place, state = required[-1]
        variable = self._order[place]
        rows = self._rows_allowing(variable, state)
        if rows is None:
            self._spend(len(required))
            yield required[:-1]
            return
        for row in rows:
            self._spend(len(required) + len(self._tables[variable].scope))
            merged = dict(required[:-1])
            if all(merged.setdefault(p, s) == s for p, s in self._parent_states(variable, row)):
                yield tuple(sorted(merged.items()))

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_SEARCH_STEPS + 100 * len(self._order):
            raise SearchTooLong
