"""Answers by plain enumeration, to check models against."""

import numpy as np


def joint(net):
    """Multiply all the factors, with an axis for each named variable."""
    operands = [x for v, card in enumerate(net.cards) for x in (np.ones(card), [v])]
    for factor in net.factors:
        operands += [factor.values.reshape([net.cards[v] for v in factor.scope]), factor.scope]
    return np.einsum(*operands, range(len(net.names)))


def marginal(net, name):
    table = np.moveaxis(joint(net), net.index[name], 0).reshape(net.cards[net.index[name]], -1)
    return table.sum(axis=1) / table.sum()


def meu(diagram):
    """Sum out what is never seen, then go back through the stages."""
    axes = list(range(len(diagram.names)))
    weighted = sum(
        np.einsum(
            joint(diagram),
            axes,
            u.values.reshape([diagram.cards[v] for v in u.scope]),
            u.scope,
            axes,
        )
        for u in diagram.utilities.values()
    )
    order = [v for observed, decision in diagram.stages for v in (*observed, decision)]
    value = np.einsum(weighted, axes, order)
    for variable in reversed(order):
        value = value.max(axis=-1) if variable in diagram.decisions else value.sum(axis=-1)
    return float(value)
