"""A tree with an order of its variables, from which its cutset loops follow.

`kernels/nesting.py` says how. Annealing changes the tree and the order together.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_

import numpy as np

from sepset.algebra.kernels import costs
from sepset.native import Ints, expect_interpreted_seconds, floats, ints
from sepset.planner.attempts import Bounds
from sepset.planner.cutset.loops import Item, Loop, straight
from sepset.planner.cutset.recomputing import thinned
from sepset.planner.kernels import nesting as cell
from sepset.planner.kernels.anneal import BITS_PER_WORD, LARGEST, STEPS_PER_BIT, find_movable
from sepset.planner.kernels.anneal_loops import Freedom, anneal_loops
from sepset.planner.kernels.nesting import Counts, Nesting, derive_loops
from sepset.planner.kernels.records import Factors, Shape
from sepset.planner.tree.annealing import powers
from sepset.planner.tree.contraction import Contraction, contraction_of
from sepset.planner.tree.view import TreeView

_PLACES_EACH = 1.1  # for each variable, so that one can move without another giving way
_HOT, _COLD = 0.006, 0.0005
_TEMPERATURES = 20
_BREATH_SECONDS = 0.02
_VISITS = 2  # to each node in a sweep, roughly


def words_for(model: Factors) -> int:
    return int(model.variables * _PLACES_EACH) // BITS_PER_WORD + 1


def sweep_seconds(model: Factors, nodes: int) -> float:
    return _VISITS * (nodes - model.factors) * _visit_seconds(words_for(model))


def _visit_seconds(words: int) -> float:
    return costs.NESTING_VISIT_SECONDS + words * costs.NESTING_WORD_SECONDS


def heaviest_last(model: Factors, rank: Ints, tree: Contraction, outer: Sequence[int] = ()) -> Ints:
    """A first order: as ranks allow, fix `outer` first and then the largest tables' variables."""
    start, variables = tree.sizes.scopes
    load = np.bincount(variables, tree.sizes.entries.repeat(np.diff(start)), model.variables)
    outermost = ints(model.variables)
    outermost[list(outer)] = np.arange(len(outer), 0, -1)
    return np.lexsort((load, outermost, rank))


class NestedLoops:
    """`order` has the variables from the last to be fixed to the first, and so by rising rank."""

    def __init__(
        self, model: Factors, rank: Ints, tree: Contraction, order: Ints, bounds: Bounds
    ) -> None:
        self._model, self._rank, self._tree = model, rank, tree
        words, nodes = words_for(model), tree.nodes
        room = words * BITS_PER_WORD
        places = np.arange(len(order)) * room // len(order)
        self._variable, place_of = np.full(room, -1), ints(len(order))
        self._variable[places], place_of[order] = order, places
        self._place_rank = rank[order][places.searchsorted(np.arange(room), "right") - 1]
        sizes = np.rint(np.log2(model.cards) * STEPS_PER_BIT).astype(np.int64)
        self._cells = _cells(tree, place_of, words)
        self._state = Nesting(
            leaves=tree.shape.leaves,
            nodes=nodes,
            words=words,
            cells=self._cells,
            variable=self._variable,
            size=sizes[self._variable],
            common_size=int(sizes[0]) if sizes.min() == sizes.max() else 0,
            most_variables=bounds.variables,
            most_size=int(min(np.log2(bounds.entries) * STEPS_PER_BIT, LARGEST)),
            back=bounds.back,
            step_seconds=bounds.step_seconds,
            power=powers(),
            seconds=floats(nodes),
            counts=Counts(),
            queue=ints(nodes),
            is_queued=ints(nodes),
            journal=np.empty(4 * self._cells.size, np.int64),
            journal_room=self._cells.size,
            repriced=ints(nodes),
            repriced_in=ints(nodes),
            old_seconds=floats(nodes),
        )
        derive_loops(self._state)

    @property
    def seconds(self) -> float:
        return float(self._state.seconds.sum())

    @property
    def spent(self) -> float:
        """Seconds, by a count of the work."""
        return self._state.counts.visits * _visit_seconds(self._state.words)

    def anneal(
        self, sweeps: int, stream: Ints, breathe: Callable[[], None]
    ) -> tuple[float, Contraction, Ints]:
        """The least seconds that it came to, with that tree and order."""
        tree, each = self._tree, sweep_seconds(self._model, self._tree.nodes)
        expect_interpreted_seconds(sweeps * each * costs.INTERPRETED_PLANNING_SLOWDOWN)
        freedom = Freedom(ints(tree.nodes), tree.shape.rank, self._place_rank)
        find_movable(
            tree.shape, tree.nodes, tree.sizes, freedom.movable, ints(self._model.variables)
        )
        calls = min(sweeps, max(_TEMPERATURES, int(sweeps * each / _BREATH_SECONDS)))
        least, (shape, order) = self.seconds, self._snapshot()
        for temperature in np.geomspace(_HOT, _COLD, calls).tolist():
            breathe()
            seconds = anneal_loops(self._state, freedom, temperature, sweeps // calls, stream)
            if seconds < least:
                least, (shape, order) = seconds, self._snapshot()
        return least, contraction_of(self._model, self._rank, shape, tree.root), order

    def fixed_around_a_costly_step(self, chance: float) -> list[int]:
        """The outermost first. A `chance` from 0 to 1 picks the step, in proportion to its cost."""
        shares = self._state.seconds.cumsum()
        node = min(shares.searchsorted(chance * shares[-1], "right"), self._tree.root)
        words = self._fixed(np.array([node]))[0]
        places = np.flatnonzero(words[:, None] >> np.arange(BITS_PER_WORD) & 1)
        return self._variable[places[::-1]].tolist()

    def _snapshot(self) -> tuple[Shape, Ints]:
        left, right = self._cells[:, cell.LEFT].copy(), self._cells[:, cell.RIGHT].copy()
        order = self._variable[self._variable >= 0]
        return self._tree.shape._replace(left=left, right=right), order

    def _fixed(self, nodes: Ints) -> Ints:
        """For each of some inner nodes, the words of the places of all the loops around it."""
        sets = self._cells[:, cell.HEADER :].reshape(self._tree.nodes, cell.BITSETS, -1)
        left, right = self._cells[nodes, cell.LEFT], self._cells[nodes, cell.RIGHT]
        below = sets[left, cell.FROM_BELOW] | sets[right, cell.FROM_BELOW]
        return sets[nodes, cell.NEEDED] | sets[nodes, cell.FROM_ABOVE] | below

    def body(self, view: TreeView, level_room: float = math.inf) -> Loop:
        """The loops themselves, for a tree that has not been annealed since it was given.

        Where the tables that one loop holds pass `level_room` entries, some are computed again.
        """
        places = [
            sum(bits << BITS_PER_WORD * word for word, bits in enumerate(row)) if any(row) else 0
            for row in self._fixed(np.arange(self._tree.nodes)).tolist()
        ]
        bound, variable = self._cells[:, cell.BOUND].tolist(), self._variable.tolist()

        def items(nodes: Sequence[int], open_from: int, fixed: frozenset[int]) -> list[Item]:
            """For connected nodes, inside the loops over `fixed`, from the place `open_from` up."""
            wanted = reduce(or_, [places[node] for node in nodes]) & (1 << open_from) - 1
            if len(nodes) == 1 and not wanted:
                return list(nodes)
            # The highest loops reach through every table here. The one that follows does not.
            shared_from = max([bound[node] for node in nodes[:-1]], default=0)
            shared = range(shared_from, wanted.bit_length())
            looped = [variable[place] for place in shared if wanted >> place & 1]
            following = (wanted & (1 << shared_from) - 1).bit_length() - 1
            fixed = fixed.union(looped)
            pieces = _pieces(view, nodes, cut={node for node in nodes if bound[node] > following})
            inner = [item for piece in pieces for item in items(piece, following + 1, fixed)]
            if level_room < math.inf:
                inner = thinned(view, inner, fixed, level_room)
            return view.nest(inner, looped) if looped else inner

        return straight(items(view.inner_nodes(), len(variable), frozenset()))


def _pieces(view: TreeView, nodes: Sequence[int], cut: set[int]) -> list[list[int]]:
    """Connected nodes, parted above those that are `cut`. Children come before parents."""
    pieces: list[list[int]] = []
    piece_of: dict[int, list[int]] = {}
    for node in reversed(nodes):
        if node in cut or not pieces:
            pieces.append(piece_of.setdefault(node, []))
        else:
            piece_of[node] = piece_of[view.parent[node]]
        piece_of[node].append(node)
    return [piece[::-1] for piece in reversed(pieces)]


def _cells(tree: Contraction, place_of: Ints, words: int) -> Ints:
    cells = np.zeros((tree.nodes, cell.HEADER + cell.BITSETS * words), np.int64)
    cells[:, cell.LEFT], cells[:, cell.RIGHT] = tree.shape.left, tree.shape.right
    cells[:, cell.PARENT] = tree.parents()
    start, variables = tree.sizes.scopes
    word, bit = np.divmod(place_of[variables], BITS_PER_WORD)
    holders = np.arange(tree.nodes).repeat(np.diff(start))
    np.bitwise_or.at(cells, (holders, cell.HEADER + cell.SCOPE * words + word), 1 << bit)
    return cells
