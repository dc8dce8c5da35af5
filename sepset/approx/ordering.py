"""The elimination order along which mini-buckets are formed."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np

from sepset.algebra.kernels.records import Scopes
from sepset.native import Ints, ints
from sepset.planner.contraction import Contraction
from sepset.planner.elimination import Eliminator
from sepset.planner.kernels.minfill import Order
from sepset.planner.kernels.records import Factors
from sepset.planner.search import random_stream, search
from sepset.planner.task import Limits

_SEARCH_SECONDS = 0.5
_SMALL_BITS = 16  # an order whose messages are smaller than this in all is good enough
_NEAR_REACH = 60  # a wider model is split so often that a narrower order gains it little


def find_order(model: Factors, rank: Ints, limits: Limits, given: Sequence[int] = ()) -> Order:
    """Lower ranks come first. Within a rank the `given` variables lead, in their order.

    Otherwise it is the better of min-fill's order and that of the planner's annealed tree.
    """
    eliminator = Eliminator(model, rank, random_stream(limits.seed))
    greedy = deepcopy(eliminator.find_order())
    if given:
        return _led_by(given, greedy, rank)
    if _bits(greedy) < _SMALL_BITS or eliminator.width > _NEAR_REACH:
        return greedy
    alone = Limits(seed=limits.seed, most_effort=min(_SEARCH_SECONDS, limits.time_limit / 10))
    turn = _turns(search(model, rank, 1, alone), model.variables)
    annealed = eliminator.find_order(first=np.lexsort((greedy.position, turn, rank)).tolist())
    return min(greedy, annealed, key=_bits)


def order_before(model: Factors, cutset: list[int], limits: Limits, given: Sequence[int]) -> Order:
    """Min-fill's order of the graph that the cutset leaves, and then the cutset."""
    rank, (start, variables) = ints(model.variables), model.scopes
    rank[cutset] = 1
    is_free = rank[variables] == 0
    cut = model._replace(scopes=Scopes(np.append(0, is_free.cumsum())[start], variables[is_free]))
    return _led_by(given, Eliminator(cut, rank, random_stream(limits.seed)).find_order(), rank)


def _led_by(given: Sequence[int], order: Order, rank: Ints) -> Order:
    """Only its `variable` and `position` are kept up."""
    turn = order.position.copy()
    turn[list(given)] = np.arange(-len(given), 0)
    variables = np.lexsort((turn, rank))
    return order._replace(variable=variables, position=variables.argsort())


def _bits(order: Order) -> float:
    return np.logaddexp2.reduce(order.bits, initial=0.0)


def _turns(tree: Contraction, variables: int) -> Ints:
    """When the tree eliminates each variable, if its cheapest subtrees go first.

    The end of the order is then the costly top of the tree, which makes a good cutset.
    """
    leaves, (start, held) = tree.shape.leaves, tree.sizes.scopes
    left, right = tree.shape.left.tolist(), tree.shape.right.tolist()
    parent, largest = [0] * tree.nodes, tree.sizes.products.tolist()
    for node in range(leaves, tree.nodes):
        parent[left[node]] = parent[right[node]] = node
        largest[node] = max(largest[node], largest[left[node]], largest[right[node]])
    turn_above, turn = np.argsort(largest, kind="stable").argsort()[parent], ints(variables)
    np.maximum.at(
        turn, held[: start[tree.nodes]], turn_above.repeat(np.diff(start[: tree.nodes + 1]))
    )
    return turn
