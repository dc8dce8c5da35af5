"""One worker's search: counting under assumed literals, with a cache that outlives each count."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from sepset.algebra.kernels import costs
from sepset.methods.counting.formula import Formula
from sepset.methods.counting.graph import new_graph
from sepset.methods.counting.kernels import count as kernel
from sepset.methods.counting.kernels import repair
from sepset.methods.counting.kernels.circuit import Draws, pass_back, walk_down
from sepset.methods.counting.pace import BREATH
from sepset.methods.counting.solver import LEARNT_SHARE, new_solver
from sepset.methods.counting.store import Store
from sepset.native import Floats, Ints, floats, ints

_FIRST_BREATH = 2000  # the interpreter needs short ones
_PATH_SHARE = 0.2  # of the room
_NODES_AT_ONCE = 1 << 18


class Instance(NamedTuple):
    """All that a search needs. One solution of its formula has every variable at 1."""

    formula: Formula
    priority: Floats
    held_bytes: int  # by the formula, and by all that is built from it
    room: int  # bytes for the cache, the circuit, the path and the learnt clauses

    @property
    def working_bytes(self) -> int:
        return self.held_bytes + self.room


class CircuitTooLarge(Exception):
    """The trace of one count does not fit, though it had all the room."""


class OutOfRoom(Exception):
    """The path or the clauses that explain it do not fit."""


class OutOfWork(Exception):
    """A search has had the work that it was allowed."""


class Counter:
    def __init__(self, instance: Instance, *, keeps_circuit: bool) -> None:
        formula, room = instance.formula, instance.room
        self.solver = new_solver(formula, room)
        self.graph, everything = new_graph(formula, instance.priority)
        self._units = formula.hard_literals(1).ravel().tolist()
        nodes = len(self.graph.penalties)
        self._path = _new_path(formula.variables, nodes, everything, int(_PATH_SHARE * room))
        left = int((1 - LEARNT_SHARE - _PATH_SHARE) * room)
        self._store = Store(formula.weights, left, keeps_circuit=keeps_circuit)
        self.constant = formula.constant
        self._listener: Callable[[float], None] | None = None

    @contextmanager
    def heard_by(self, listener: Callable[[float], None]) -> Iterator[None]:
        """It is told the progress every few milliseconds, and may stop the work by raising."""
        self._listener = listener
        try:
            yield
        finally:
            self._listener = None

    @property
    def work(self) -> int:
        return self.solver.trail.marks.work

    @property
    def seconds(self) -> float:
        """What its work has been worth."""
        return self.work * costs.SEARCH_WORK_SECONDS

    @property
    def progress(self) -> float:
        """A guess at the share of this count that is done, as if all branches were equal."""
        branches = self._path.branch[1 : min(self._path.place.depth, 40) + 1]
        return float(branches @ 0.5 ** np.arange(1, len(branches) + 1))

    def assume(self, literals: Sequence[int]) -> bool:
        """Begin again with just these literals. Returns whether any solution has them."""
        self._path.place.depth = 0
        repair.go_back(self.solver, 0)
        for literal in (*self._units, *literals):
            outcome = repair.UNDECIDED
            while outcome == repair.UNDECIDED:
                self._report()
                outcome = repair.try_literal(self.solver, literal, self._next_breath())
            if outcome == repair.NO_ROOM:
                raise OutOfRoom
            if outcome == repair.REFUTED:
                return False
        return True

    def count(self, literals: Sequence[int]) -> float:
        """log2 of the weight of the solutions that have these literals."""
        while self.assume(literals):
            had_all_room = self._store.is_empty
            if self._search():
                return self.constant + self._path.values[0].item()
            self._store.clear()
            if had_all_room:
                raise CircuitTooLarge
        return -math.inf

    def next_decision(self) -> tuple[int, int]:
        """After `assume`: the variable to decide, or -1, and how many variables are open."""
        kernel.begin_count(self._records())
        trail = self.solver.trail
        return kernel.next_decision(self._records()), trail.variables - trail.marks.assigned

    def chances(self) -> Floats:
        """Of each literal, among the solutions of the last count."""
        circuit, entries = self._store.circuit, self._store.cache.filled.entries
        count = circuit.variables
        flows = floats(3 * count + entries)
        flows[3 * count] = 1.0
        pass_back(circuit, flows, 0, 1)
        for stop in range(entries, 1, -_NODES_AT_ONCE):
            self._report()
            pass_back(circuit, flows, max(stop - _NODES_AT_ONCE, 1), stop)
        shares = np.exp2(circuit.weights - circuit.free_weights.repeat(2))
        return flows[: 2 * count] + flows[2 * count : 3 * count].repeat(2) * shares

    def draw(self, count: int, stream: Ints) -> Ints:
        """A row of values for each variable, from the solutions of the last count."""
        circuit = self._store.circuit
        values = np.empty((circuit.variables, count), np.int64)
        draws = Draws(count, values, stream, ints(circuit.variables + 1))
        at_once = _NODES_AT_ONCE // (circuit.variables + 1) + 1
        for first in range(0, count, at_once):
            self._report()
            walk_down(circuit, draws, first, min(first + at_once, count))
        return values

    def _search(self) -> bool:
        """Returns false if the circuit outgrew its room."""
        store = self._store
        self._report()
        kernel.begin_count(self._records())
        while (status := kernel.count(self._records(), self._next_breath())) != kernel.FINISHED:
            self._report()
            if status == kernel.OUT_OF_ROOM:
                raise OutOfRoom
            if status == kernel.CACHE_FULL and not store.grow():
                if store.circuit.is_kept:
                    return False
                store.clear()
        store.circuit.spans[:2] = self._path.spans[:2]
        return True

    def _report(self) -> None:
        if self._listener:
            self._listener(self.progress)

    def _records(self) -> kernel.Search:
        store = self._store
        return kernel.Search(self.solver, self.graph, self._path, store.cache, store.circuit)

    def _next_breath(self) -> int:
        return self.work + min(BREATH, _FIRST_BREATH + self.work)


def _new_path(variables: int, nodes: int, everything: Ints, room: int) -> kernel.Path:
    depths, one_split = variables + 2, 3 * nodes + 2
    part_room = one_split + len(everything) + min(depths * (len(everything) + 1), room // 8)
    parts, end = ints(part_room + one_split), ints(depths)
    parts[: len(everything)], end[0] = everything, len(everything)
    return kernel.Path(
        place=kernel.Place(),
        part_room=part_room,
        parts=parts,
        end=end,
        keys=ints(2 * depths),
        literal=ints(depths),
        branch=ints(depths),
        values=floats(2 * depths),
        items=ints(depths),
        first_item=ints(depths),
        spans=ints(4 * depths),
    )
