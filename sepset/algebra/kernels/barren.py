"""Barren variables: they sum to 1, because nothing observed or asked for descends from them."""

from typing import NamedTuple

from sepset.algebra.kernels.records import Scopes
from sepset.native import Ints, entry, kernel


class Pruning(NamedTuple):
    variables: int
    factors: int
    child: Ints  # of each factor: the variable over which it sums to 1, or -1
    needed: Ints  # of each variable
    dropped: Ints  # of each factor; set on entry for those that are absent anyway
    uses: Ints  # of each variable: how many factors are left on it
    last_use: Ints  # their numbers, xor-ed: the factor itself once only one is left
    stack: Ints


@kernel
def drop_barren(scopes: Scopes, pruning: Pruning) -> None:
    uses, last_use, stack = pruning.uses, pruning.last_use, pruning.stack
    for variable in range(pruning.variables):
        uses[variable] = last_use[variable] = 0
    for factor in range(pruning.factors):
        if not pruning.dropped[factor]:
            for at in range(scopes.start[factor], scopes.start[factor + 1]):
                uses[scopes.variables[at]] += 1
                last_use[scopes.variables[at]] ^= factor
    height = 0
    for variable in range(pruning.variables):
        if uses[variable] == 1:
            stack[height] = variable
            height += 1
    while height:
        height -= 1
        variable = stack[height]
        factor = last_use[variable]
        if pruning.needed[variable] or not uses[variable] or pruning.child[factor] != variable:
            continue
        last_uses = 0
        for at in range(scopes.start[factor], scopes.start[factor + 1]):
            last_uses += 1 if uses[scopes.variables[at]] == 1 else 0
        if last_uses > 1:  # another variable would be left in no factor, and its states uncounted
            continue
        pruning.dropped[factor] = 1
        for at in range(scopes.start[factor], scopes.start[factor + 1]):
            other = scopes.variables[at]
            uses[other] -= 1
            last_use[other] ^= factor
            if uses[other] == 1:
                stack[height] = other
                height += 1


@entry
def find_barren(scopes: Scopes, pruning: Pruning) -> None:
    drop_barren(scopes, pruning)
