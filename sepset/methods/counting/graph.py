"""A formula as the graph whose parts the search counts."""

import numpy as np

from sepset.methods.counting.formula import Formula, distinct, starts
from sepset.methods.counting.kernels.count import Graph
from sepset.methods.counting.kernels.parts import WORD, Flood, NodeSets
from sepset.native import Floats, Ints, floats, ints

_ACTIVITY_WEIGHT = 1.0


def node_sets(owners: Ints, nodes: Ints, count: int) -> NodeSets:
    """A set for each of `count` owners, with its words in rising order."""
    span = (int(nodes.max(initial=0)) // WORD + 1) * WORD
    words, bits = np.divmod(distinct(owners * span + nodes), WORD)
    first = np.flatnonzero(np.diff(words, prepend=-1))
    owner, word = np.divmod(words[first], span // WORD)
    pairs = np.column_stack((word, np.bitwise_or.reduceat(1 << bits, first)))
    return NodeSets(2 * starts(np.bincount(owner, minlength=count)), pairs.ravel())


def new_graph(formula: Formula, priority: Floats) -> tuple[Graph, Ints]:
    """The graph, and the pairs of the set of all its nodes."""
    count, edges = formula.variables, formula.hard_literals(2) >> 1
    clauses = formula.only(~formula.is_hard | (formula.sizes > 2))
    variable_words = -(-count // WORD)
    # Clauses go in the order of their last variables, so that neighbours share words.
    last = clauses.literals[clauses.start[1:] - 1]
    node = variable_words * WORD + last.argsort(kind="stable").argsort()
    nodes = variable_words * WORD + len(node)
    holders, members, literals = node[clauses.owners], clauses.literals >> 1, np.arange(2 * count)
    ends = np.concatenate((edges.ravel(), members, holders))
    other_ends = np.concatenate((edges[:, ::-1].ravel(), holders, members))
    words, penalties = nodes // WORD + 1, floats(nodes)
    penalties[node] = clauses.penalties
    graph = Graph(
        flood=Flood(
            node_sets(ends, other_ends, nodes), ints(words), ints(words), ints(2 * nodes + 2)
        ),
        variable_words=variable_words,
        satisfied=node_sets(
            np.append(literals, clauses.literals), np.append(literals >> 1, holders), 2 * count
        ),
        penalties=penalties,
        salts=np.random.default_rng(0).integers(1 << 63, size=2 * words),
        priority=priority,
        most_degree=np.bincount(ends, minlength=count),
        activity_weight=_ACTIVITY_WEIGHT,
    )
    everything = np.append(np.arange(count), node)
    return graph, node_sets(ints(len(everything)), everything, 1).pairs
