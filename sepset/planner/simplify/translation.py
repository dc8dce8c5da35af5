"""Between a model's own variables and states and those of a plan's simplified model."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sepset.algebra.values import Input, Table
from sepset.native import Floats, Ints, ints
from sepset.planner.kernels.support import StateRows, encode
from sepset.planner.plan import TapePlan

_REMEMBERED_COLUMNS = 1 << 20
_REMEMBERED_READOUTS = 2048


class Readout(NamedTuple):
    """How to ask for some beliefs, and where they then stand. A row ends in two spare places."""

    columns: Ints
    width: int
    gather: Ints  # for each state of each target: its place in a row

    def beliefs(self, rows: Floats, in_logs: bool = False) -> Floats:
        """Rows of the targets' beliefs, one after another, in the model's own states."""
        rows[:, -2] = -np.inf if in_logs else 0.0  # for states that cannot occur
        rows[:, -1] = 0.0 if in_logs else 1.0  # for those that are certain
        return rows.take(self.gather, 1)


class Translation:
    def __init__(self, plan: TapePlan) -> None:
        self.plan, self._coding = plan, plan.reduction.coding
        self._cards = plan.original.cards
        self._readouts: dict[tuple[int, ...] | None, Readout] = {}
        self._make_room(plan)

    def for_plan(self, plan: TapePlan) -> "Translation":
        """For the same plan with other numbers. It shares all that has been worked out."""
        other = copy(self)
        other.plan = plan
        other._make_room(plan)
        return other

    def _make_room(self, plan: TapePlan) -> None:
        self._findings = np.empty(plan.original.variables, np.int64)
        self._cells, self._is_possible = self._findings.data, plan.reduction.possible
        self._encode: Callable[[], int] | None = None
        if plan.reduction.unchanged and plan.model.variables == len(self._findings):
            self.states = self._findings[None]
            return
        self.states = np.empty((1, plan.model.variables), np.int64)
        findings = StateRows(len(self._findings), self._findings)
        simpler = StateRows(plan.model.variables, self.states)
        self._encode = encode.bind(self._coding, 1, findings, simpler, ints(1))

    def enter(self, hard: Mapping[int, int]) -> bool:
        """Put findings in `states`. Returns false if the model's zeros already rule them out."""
        self._findings.fill(-1)
        cells = self._cells
        for variable, state in hard.items():
            cells[variable] = state
        return self._is_possible and not (self._encode and self._encode())

    def enter_cases(self, cases: Ints) -> tuple[Ints, Ints]:
        """Rows of findings as rows of states, and for each, 1 if it is already ruled out."""
        count, homes = len(cases), self.plan.model.variables
        states, fails = np.empty((count, homes), np.int64), ints(count)
        encode(
            self._coding, count, StateRows(cases.shape[1], cases), StateRows(homes, states), fails
        )
        return states, fails if self.plan.reduction.possible else fails + 1

    def inputs(
        self, soft: Mapping[int, Floats], others: Mapping[tuple[int, ...], Input] | None = None
    ) -> dict[int, Input]:
        """Soft findings, and other inputs by their scope, as the plan's sources hold them."""
        given = dict(others or {})
        given.update({(variable,): weights for variable, weights in soft.items()})
        inputs: dict[int, Input] = {}
        for scope, table in given.items():
            source, entries = self._inputs[scope]
            if isinstance(table, Table):  # one long axis stands for them all
                values = table.aligned(table.values, scope)
                values = np.broadcast_to(values, self._cards[list(scope)]).ravel()[entries]
                inputs[source] = table._replace(variables=(0,), shape=values.shape, values=values)
            else:
                inputs[source] = table[entries]
        return inputs

    def readout(self, targets: tuple[int, ...] | None) -> Readout:
        """None stands for every variable that has a name."""
        readout = self._readouts.get(targets)
        if readout is None:
            if (
                len(self._readouts) * len(self._cards) > _REMEMBERED_COLUMNS
                or len(self._readouts) > _REMEMBERED_READOUTS
            ):
                self._readouts.clear()
            readout = self._readouts[targets] = self._readout(targets)
        return readout

    def assignments(self, chosen: Ints, variables: Sequence[int] | Ints) -> Ints:
        """For each of the variables, its own state in each draw."""
        home, first_state, _ = self._coding
        padded = np.concatenate((chosen, np.zeros((2, chosen.shape[1]), np.int64)))
        return self._origin[first_state[variables, None] + padded[home[variables]]]

    def expand(self, values: Floats, table: Table, scope: Sequence[int], fill: float) -> Floats:
        """`values`, laid out like the table's, over the scope's own states and flat.

        What the findings in `states` rule out is filled in. No two of the scope may be merged.
        """
        home, first_state, recode = self._coding
        scope = [variable for variable in scope if self._cards[variable] > 1]
        homes = [int(home[v]) if home[v] >= 0 else -1 - v for v in scope]
        aligned, shape = table.aligned(values, tuple(homes)), self._cards[scope].tolist()
        if list(aligned.shape) == shape:
            return aligned.ravel()
        places = []
        for variable, at in zip(scope, homes):
            codes = recode[first_state[variable] : first_state[variable + 1]]
            fixed = self.states[0, at] if at >= 0 else -1
            places.append(np.flatnonzero(codes == fixed if fixed >= 0 else codes >= 0))
        expanded = np.full(shape, fill)
        expanded[np.ix_(*places)] = aligned
        return expanded.ravel()

    def _readout(self, targets: tuple[int, ...] | None) -> Readout:
        cards, (home, first_state, recode) = self.plan.model.cards, self._coding
        if targets == ():
            return Readout(np.full(len(cards), -1), 2, ints(0))
        if (
            targets is None
            and self.plan.reduction.unchanged
            and len(cards) == len(self.plan.simplified.names)
        ):
            return Readout(first_state[:-1], len(recode) + 2, np.arange(len(recode)))
        chosen = (
            np.arange(len(self.plan.simplified.names))
            if targets is None
            else np.array(targets, np.int64)
        )
        homes, counts = home[chosen], self._cards[chosen]
        sizes = ints(len(cards) + 2)  # the spare places take FIXED and PRUNED
        sizes[homes] = 1
        sizes[:-2] *= cards
        sizes[-2:] = 0
        ends = sizes.cumsum()
        starts, width = ends - sizes, int(ends[-1]) + 2
        starts[-2:] = width - 1
        offsets = (first_state[chosen] - counts.cumsum() + counts).repeat(counts)
        codes = recode[offsets + np.arange(len(offsets))]
        gather = np.where(codes < 0, width - 2, starts[homes].repeat(counts) + codes)
        return Readout(np.where(sizes, starts, -1)[:-2], width, gather)

    @cached_property
    def _origin(self) -> Ints:
        """The inverse of `recode`, laid out like it."""
        _, first_state, recode = self._coding
        first, origin = first_state[:-1].repeat(self._cards), ints(len(recode))
        alive = np.flatnonzero(recode >= 0)
        origin[first[alive] + recode[alive]] = alive - first[alive]
        return origin

    @cached_property
    def _inputs(self) -> dict[tuple[int, ...], tuple[int, Ints]]:
        """Each input's source, and which of its entries that holds."""
        plan = self.plan
        return dict(zip(plan.task.inputs, zip(plan.inputs, plan.simplified.input_entries())))
