"""The counting search: decide a variable, propagate, split into parts, and remember each part.

The graph's nodes are the open variables and then the clauses that nothing satisfies yet, apart from
hard clauses of two, which are edges. So its nodes alone say what a part's formula is.

A branch is entered only once the witness shows that it has a solution. That keeps the search out
of dead ends, and it is why a learnt clause can never spoil a cached value.
"""

import math
from typing import NamedTuple

from sepset.methods.counting.kernels.cache import MISSING, Cache, hash_of, look_up, remember
from sepset.methods.counting.kernels.circuit import Circuit
from sepset.methods.counting.kernels.parts import (
    WORD,
    Flood,
    NodeSets,
    count_shared,
    lowest_bit,
    remove_set,
    take_part,
)
from sepset.methods.counting.kernels.repair import (
    NO_ROOM,
    REFUTED,
    UNDECIDED,
    Solver,
    begin_attempt,
    repair,
)
from sepset.methods.counting.kernels.trail import undo_to
from sepset.native import Floats, Ints, Registers, entry, inlined, kernel, registers
from sepset.native.primitives import count_bits, exp2, log2

FINISHED, PAUSED, CACHE_FULL, OUT_OF_ROOM = range(4)
_WORK_PER_NODE, _WORK_PER_LOOK_UP = 8, 60


@registers
class Place(Registers):
    depth: int
    root_level: int  # of the trail
    top: int  # of `parts`
    items: int  # in `Path.items`
    is_repairing: int


class Graph(NamedTuple):
    flood: Flood
    variable_words: int  # the clauses' words follow them
    satisfied: NodeSets  # of each literal: its variable, and the clauses that hold it
    penalties: Floats  # of each node that is a clause: log2 of its weight when it is violated
    salts: Ints
    priority: Floats  # of each variable
    most_degree: Ints  # of each variable
    activity_weight: float


class Path(NamedTuple):
    """The parts being counted, one at each depth. The root is the whole graph, with one branch."""

    place: Place
    part_room: int
    parts: Ints  # a stack: a part's pairs, then where they start. Above each are those it awaits.
    end: Ints  # of the part's pairs
    keys: Ints  # two for each depth
    literal: Ints  # of the branch at hand
    branch: Ints  # 0 or 1
    values: Floats  # two for each depth: log2 of each branch so far
    items: Ints  # a stack of those of unfinished branches
    first_item: Ints
    spans: Ints  # four for each depth, as in the circuit


class Search(NamedTuple):
    solver: Solver
    graph: Graph
    path: Path
    cache: Cache
    circuit: Circuit


@inlined
def _size(parts: Ints, first: int, end: int) -> int:
    size = 0
    for at in range(first, end, 2):
        size += count_bits(parts[at + 1])
    return size


@inlined
def _multiply(path: Path, circuit: Circuit, item: int, value: float) -> None:
    place = path.place
    path.values[2 * place.depth + path.branch[place.depth]] += value
    if circuit.is_kept:
        path.items[place.items] = item
        place.items += 1


@kernel
def _split(search: Search, first_literal: int) -> None:
    """Weigh what the branch has assigned, and stack up the parts that it leaves."""
    graph, path, circuit, trail = search.graph, search.path, search.circuit, search.solver.trail
    left, parts, end = graph.flood.left, path.parts, path.end[path.place.depth]
    for at in range(parts[end], end, 2):
        left[parts[at]] = parts[at + 1]
    for at in range(first_literal, trail.marks.assigned):
        literal = trail.literals[at]
        own = graph.satisfied.start[literal]
        # A learnt clause may have assigned a variable of another part.
        if left[graph.satisfied.pairs[own]] & graph.satisfied.pairs[own + 1]:
            remove_set(left, graph.satisfied, literal)
            _multiply(path, circuit, literal, circuit.weights[literal])
    remaining = 0
    for at in range(parts[end], end, 2):
        remaining += count_bits(left[parts[at]])
    trail.marks.work += _WORK_PER_NODE * remaining
    for at in range(parts[end], end, 2):
        while parts[at] < graph.variable_words and left[parts[at]]:
            remaining -= _stack_part(search, parts[at], remaining)
    if remaining:  # clauses with no open variable
        for at in range(parts[end], end, 2):
            _weigh_violated(graph, path, parts[at])


@inlined
def _stack_part(search: Search, word: int, remaining: int) -> int:
    """Returns how many nodes it has."""
    path, circuit, first = search.path, search.circuit, search.path.place.top
    end = take_part(search.graph.flood, word, remaining, path.parts, first)
    size = _size(path.parts, first, end)
    if size == 1:
        variable = word * WORD + lowest_bit(path.parts[first + 1])
        _multiply(path, circuit, 2 * circuit.variables + variable, circuit.free_weights[variable])
    else:
        path.parts[end], path.place.top = first, end + 1
    return size


@inlined
def _weigh_violated(graph: Graph, path: Path, word: int) -> None:
    left, depth = graph.flood.left, path.place.depth
    while left[word]:
        node = word * WORD + lowest_bit(left[word])
        left[word] &= left[word] - 1
        path.values[2 * depth + path.branch[depth]] += graph.penalties[node]


@kernel
def _choose(search: Search, first: int, end: int) -> int:
    """The variable to decide: high in the tree decomposition, in many conflicts and clauses."""
    graph, parts, activity = search.graph, search.path.parts, search.solver.trail.activity
    left, best, best_score = graph.flood.left, 0, -math.inf
    for at in range(first, end, 2):
        left[parts[at]] = parts[at + 1]
    for at in range(first, end, 2):
        mask = parts[at + 1] if parts[at] < graph.variable_words else 0
        while mask:
            variable = parts[at] * WORD + lowest_bit(mask)
            mask &= mask - 1
            score = graph.priority[variable] + graph.activity_weight * activity[variable]
            if score + graph.most_degree[variable] > best_score:
                score += count_shared(left, graph.flood.neighbours, variable)
                if score > best_score:
                    best, best_score = variable, score
    for at in range(first, end, 2):
        left[parts[at]] = 0
    return best


@inlined
def _begin_branch(search: Search, branch: int, literal: int) -> None:
    path, place = search.path, search.path.place
    path.branch[place.depth], path.literal[place.depth] = branch, literal
    path.values[2 * place.depth + branch], path.first_item[place.depth] = 0.0, place.items
    begin_attempt(search.solver, literal)
    place.is_repairing = 1


@kernel
def _take_next_part(search: Search) -> None:
    path, place, circuit = search.path, search.path.place, search.circuit
    end = place.top - 1
    first = path.parts[end]
    low, high = hash_of(path.parts, first, end, search.graph.salts)
    known = look_up(search.cache, low, high)
    search.solver.trail.marks.work += _WORK_PER_LOOK_UP
    if known != MISSING:
        _multiply(path, circuit, 3 * circuit.variables + known, search.cache.values[known])
        place.top = first
        return
    place.depth += 1
    path.end[place.depth] = end
    path.keys[2 * place.depth], path.keys[2 * place.depth + 1] = low, high
    _begin_branch(search, 0, search.solver.witness[_choose(search, first, end)])


@kernel
def _record_branch(search: Search) -> None:
    path, place, filled = search.path, search.path.place, search.cache.filled
    span = 4 * place.depth + 2 * path.branch[place.depth]
    path.spans[span] = filled.items
    for at in range(path.first_item[place.depth], place.items):
        search.circuit.items[filled.items] = path.items[at]
        filled.items += 1
    path.spans[span + 1], place.items = filled.items, path.first_item[place.depth]


@kernel
def _end_part(search: Search) -> None:
    path, place, circuit, depth = (
        search.path,
        search.path.place,
        search.circuit,
        search.path.place.depth,
    )
    first, second = path.values[2 * depth], path.values[2 * depth + 1]
    ratio = exp2(-abs(first - second))
    value = max(first, second) + log2(1 + ratio)
    node = remember(search.cache, path.keys[2 * depth], path.keys[2 * depth + 1], value)
    if circuit.is_kept:
        larger = 2 * node + (second > first)
        circuit.shares[larger], circuit.shares[larger ^ 1] = 1 / (1 + ratio), ratio / (1 + ratio)
        for at in range(4):
            circuit.spans[4 * node + at] = path.spans[4 * depth + at]
    place.top, place.depth = path.parts[path.end[depth]], depth - 1
    _multiply(path, circuit, 3 * circuit.variables + node, value)


@entry
def begin_count(search: Search) -> None:
    """Of the solutions that agree with the trail."""
    path, place = search.path, search.path.place
    place.depth = place.items = place.is_repairing = 0
    place.root_level, place.top = search.solver.trail.marks.level, path.end[0] + 1
    path.values[0] = 0.0
    _split(search, 0)


@entry
def count(search: Search, most_work: int) -> int:
    """Go on from where it stopped. Once it has `FINISHED`, the total is the root's value."""
    path, place, trail, cache = search.path, search.path.place, search.solver.trail, search.cache
    while trail.marks.work <= most_work:
        depth = place.depth
        if place.top > path.part_room:
            return OUT_OF_ROOM
        if place.is_repairing:
            outcome = repair(search.solver, most_work)
            if outcome == NO_ROOM:
                return OUT_OF_ROOM
            place.is_repairing = outcome == UNDECIDED
            if outcome == REFUTED:
                path.values[2 * depth + 1] = -math.inf
            elif outcome != UNDECIDED:
                _split(search, trail.level_start[trail.marks.level])
        elif place.top > path.end[depth] + 1:
            _take_next_part(search)
        elif (
            cache.filled.entries >= cache.room
            or cache.filled.items + place.items > search.circuit.item_room
        ):
            return CACHE_FULL
        else:
            _record_branch(search)
            if not depth:
                return FINISHED
            undo_to(trail, place.root_level + depth - 1)
            if path.branch[depth]:
                _end_part(search)
            else:
                _begin_branch(search, 1, path.literal[depth] ^ 1)
    return PAUSED


@entry
def next_decision(search: Search) -> int:
    """After `begin_count`: the variable to decide in the largest part, or -1 if there is none."""
    parts, top = search.path.parts, search.path.place.top
    best = most = 0
    while top > search.path.end[0] + 1:
        size = _size(parts, parts[top - 1], top - 1)
        if size > most:
            best, most = top - 1, size
        top = parts[top - 1]
    return _choose(search, parts[best], best) if most else -1
