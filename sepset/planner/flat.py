"""A model as the flat arrays that kernels read."""

from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from math import prod

import numpy as np

from sepset.algebra.kernels.records import Scopes
from sepset.model import Factor
from sepset.native import Floats
from sepset.planner.kernels.records import Factors

_ONE = np.ones(1)


def flatten(cards: Sequence[int], factors: Sequence[Factor]) -> Factors:
    """Factor i of the model becomes factor i + 1, after the constant."""
    scopes = [(), *[factor.scope for factor in factors]]
    tables = [_ONE, *[factor.values for factor in factors]]
    child = [-1, *[factor.scope[-1] if factor.conditional else -1 for factor in factors]]
    for variable in sorted(set(range(len(cards))).difference(*scopes)):
        scopes.append((variable,))
        tables.append(np.ones(cards[variable]))
        child.append(-1)
    return _from_lists(cards, scopes, tables, child)


def with_inputs(model: Factors, inputs: Sequence[tuple[int, ...]]) -> Factors:
    """Add factors whose values come later. Meanwhile they count their entries from 1, so that
    whatever the planner does to them can be read off and done to the real values."""
    cards = model.cards.tolist()
    tables = [np.arange(1.0, 1 + prod(cards[v] for v in scope)) for scope in inputs]
    extra = _from_lists(cards, inputs, tables, [-1] * len(inputs))
    return Factors(
        model.variables,
        model.factors + extra.factors,
        model.cards,
        Scopes(
            np.append(model.scopes.start, extra.scopes.start[1:] + model.scopes.start[-1]),
            np.append(model.scopes.variables, extra.scopes.variables),
        ),
        np.append(model.start, extra.start[1:] + model.start[-1]),
        np.append(model.values, extra.values),
        np.append(model.child, extra.child),
    )


def scope_lists(scopes: Scopes, count: int) -> list[list[int]]:
    start = scopes.start[: count + 1].tolist()
    variables = scopes.variables[: start[-1]].tolist()
    return [variables[begin:end] for begin, end in pairwise(start)]


def _from_lists(
    cards: Sequence[int], scopes: Sequence[tuple[int, ...]], tables: list[Floats], child: list[int]
) -> Factors:
    return Factors(
        len(cards),
        len(scopes),
        np.array(cards, np.int64),
        Scopes(
            np.array([0, *accumulate(map(len, scopes))], np.int64),
            np.array([*chain(*scopes)], np.int64),
        ),
        np.array([0, *accumulate(map(len, tables))], np.int64),
        np.concatenate(tables),
        np.array(child, np.int64),
    )
