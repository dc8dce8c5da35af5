"""Finding the independent parts of what is left of a graph, a word of nodes at a time.

A set of nodes is a run of pairs: a word's number, and a mask of the nodes in that word.
"""

from typing import NamedTuple

from sepset.native import Ints, inlined, kernel
from sepset.native.primitives import count_bits

WORD = 63  # nodes; the sign bit stays clear


class NodeSets(NamedTuple):
    start: Ints  # of each set, in `pairs`
    pairs: Ints


class Flood(NamedTuple):
    """Room to find parts in. Between uses, `left` and `found` are all zero."""

    neighbours: NodeSets  # of each node
    left: Ints  # by word: the nodes that are in no part yet
    found: Ints  # by word
    queue: Ints  # two places for each node, and two more


@inlined
def lowest_bit(mask: int) -> int:
    return count_bits((mask & -mask) - 1)


@inlined
def remove_set(left: Ints, sets: NodeSets, number: int) -> None:
    at, end = sets.start[number], sets.start[number + 1]
    while at < end:
        left[sets.pairs[at]] &= ~sets.pairs[at + 1]
        at += 2


@inlined
def count_shared(left: Ints, sets: NodeSets, number: int) -> int:
    at, end, count = sets.start[number], sets.start[number + 1], 0
    while at < end:
        count += count_bits(left[sets.pairs[at]] & sets.pairs[at + 1])
        at += 2
    return count


@kernel
def take_part(flood: Flood, seed_word: int, remaining: int, out: Ints, top: int) -> int:
    """Move the part of a word's first node from `left` to `out[top:]`, and return the new top.

    `remaining` counts the nodes in `left`. The flood stops as soon as it has them all.
    """
    left, queue, start, pairs = (
        flood.left,
        flood.queue,
        flood.neighbours.start,
        flood.neighbours.pairs,
    )
    queue[0], queue[1] = seed_word, left[seed_word] & -left[seed_word]
    left[seed_word] ^= queue[1]
    head, tail, remaining = 0, 2, remaining - 1
    while head < tail and remaining:
        first_node, mask = queue[head] * WORD, queue[head + 1]
        head += 2
        while mask and remaining:
            node = first_node + lowest_bit(mask)
            mask &= mask - 1
            at, end = start[node], start[node + 1]
            while at < end:  # written without a branch, which could not be predicted
                word = pairs[at]
                new = pairs[at + 1] & left[word]
                left[word] ^= new
                queue[tail], queue[tail + 1] = word, new
                tail += 2 * (new != 0)
                remaining -= count_bits(new)
                at += 2
    return _gather_queue(flood, tail, out, top)


@inlined
def _gather_queue(flood: Flood, tail: int, out: Ints, top: int) -> int:
    found, queue, first = flood.found, flood.queue, top
    for at in range(0, tail, 2):
        word = queue[at]
        out[top] = word
        top += 2 * (found[word] == 0)
        found[word] |= queue[at + 1]
    for at in range(first, top, 2):
        out[at + 1] = found[out[at]]
        found[out[at]] = 0
    return top
