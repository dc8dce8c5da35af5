"""Which columns of a table of cases are variables, and which state each cell names."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from sepset.errors import QueryError
from sepset.formats.numbers import is_number
from sepset.formats.problems import note
from sepset.model import Network
from sepset.model.parts import first_repeat
from sepset.model.wording import listed, nearest, quoted

UNOBSERVED = -1
_ALIKE = 0.75  # a column whose name is this like a variable's is taken for a slip
_ALIKE_WITH_STATES = 0.5  # and so is this, if its cells are all that variable's states
_LONGEST_COMPARED = 80
_WORDS_FOR_MISSING = {"na", "n/a", "#n/a", "nan", "none", "null", "?", "-", "*", "missing"}


class Names:
    """Finds a name as it comes back from a person or a spreadsheet: padded, in another letter
    case, marked as text, or as a number written another way. Only a sole match counts."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names, self._exact = names, dict(zip(names, range(len(names))))

    def find(self, cell: Any) -> int | None:
        if isinstance(cell, Real) and not isinstance(cell, int | np.integer):
            return self._loose.get(float(cell))  # a float has lost its spelling
        if not isinstance(cell, str | int | np.integer | np.bool_):
            return None
        text = str(cell)
        for spelling in (text, text.strip(), text.strip().removeprefix("'")):
            if spelling in self._exact:
                return self._exact[spelling]
        return self._loose.get(_loosened(text))

    def holds(self, cell: Any) -> bool:
        return self.find(cell) is not None

    @cached_property
    def _loose(self) -> dict[Hashable, int | None]:
        places: dict[Hashable, int | None] = {}
        for place, key in enumerate(map(_loosened, self.names)):
            places[key] = None if key in places else place
        return places


def _loosened(text: str) -> Hashable:
    text = text.strip()
    return (
        float(text)
        if text[-1:].isdigit() and len(text) < 16 and is_number(text)
        else text.casefold()
    )


class BadCell(Exception):
    """A cell names no state. Whoever knows the row adds it to the message."""

    def __init__(self, cell: Any, message: str) -> None:
        super().__init__(message)
        self.cell = cell


class StateCodes(dict[Any, int]):
    """The state that each distinct cell of one column names, worked out when it is first seen."""

    def __init__(self, net: Network, variable: int) -> None:
        self._name, states = net.variables[net.names[variable]]
        self._states = Names(states)
        self._is_decision = variable in getattr(net, "decisions", ())

    def __missing__(self, cell: Any) -> int:
        code = self[cell] = self.code(cell)
        return code

    def code(self, cell: Any) -> int:
        """None and blank text are empty cells."""
        code = self._states.find(cell) if cell != "" else None
        if code is not None:
            return code
        if cell is None or (isinstance(cell, str) and not cell.strip()):
            if self._is_decision:
                raise BadCell(cell, "The cell is empty, but every case needs this decision.")
            return UNOBSERVED
        hint = nearest(cell, self._states.names)
        if str(cell).strip().lower() in _WORDS_FOR_MISSING:
            hint = "If it was not observed, leave the cell empty."
        shown = quoted(cell.item() if isinstance(cell, np.generic) else cell)
        raise BadCell(cell, f"{quoted(self._name)} has no state {shown}. {hint}")


class Layout:
    """Where each column goes.

    Attributes:
        observed: the variable of each column that has one, by the column's place.
        passed: the places of the other columns.
        results: the names of the columns that are added.
    """

    def __init__(
        self, net: Network, variables: Names, header: Sequence[Any], targets: Sequence[int],
        cells_of: Callable[[int], Iterable[Any]],
    ) -> None:  # fmt: skip
        """`cells_of` gives some of a column's cells, without the missing ones."""
        self._net, found = net, [variables.find(name) for name in header]
        self.observed = {place: v for place, v in enumerate(found) if v is not None}
        self.passed = [place for place, variable in enumerate(found) if variable is None]
        asked = [net.variables[net.names[target]] for target in targets]
        self.results = [f"{name}={state}" for name, states in asked for state in states]
        self.results.append("log10_pe")
        present = set(self.observed.values())
        if len(present) < len(self.observed):
            twice = net.names[first_repeat(self.observed.values())]
            raise QueryError(f"Two columns stand for {quoted(twice)}. Remove one.")
        if self.passed:
            named = set(targets) if len(targets) < len(net.names) else set()
            absent = {_plain(name): name for v, name in enumerate(net.names) if v not in present}
            for place in self.passed:
                self._refuse_slip(header[place], cells_of(place), absent, named)
            self._check_passed([header[place] for place in self.passed])
        for decision in getattr(net, "decisions", {}).keys() - present:
            raise QueryError(f"The decision {quoted(net.names[decision])} needs a column.")

    def _refuse_slip(
        self, label: Any, cells: Iterable[Any], absent: dict[str, str], named: Collection[int]
    ) -> None:
        """A slip would silently drop findings. A column of true values, such as `lung_true` beside
        the target `lung`, is not one."""
        from difflib import SequenceMatcher, get_close_matches

        plain, filled = _plain(str(label)), [cell for cell in cells if str(cell).strip()]
        for close in get_close_matches(plain, absent, 3, _ALIKE_WITH_STATES) if plain else ():
            name = absent[close]
            states = Names(self._net.variables[name].states)
            fits = filled and all(states.find(cell) is not None for cell in filled)
            alike = SequenceMatcher(None, close, plain).ratio() >= _ALIKE
            if alike or (fits and self._net.index[name] not in named):
                raise QueryError(
                    f"The column {quoted(label)} is not a variable. Did you mean {quoted(name)}? "
                    "If it should only pass through, give it a name less like that one."
                )

    def _check_passed(self, labels: list[Any]) -> None:
        if not self.observed:
            hint = nearest(labels[0], self._net.names)
            raise QueryError(f"No column is a variable: the header has {listed(labels)}. {hint}")
        for label in set(self.results).intersection(labels):
            raise QueryError(f"The column {quoted(label)} has the name of a result. Rename it.")
        note(f"These columns are not variables, and pass through: {listed(labels)}.")


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))[:_LONGEST_COMPARED]
