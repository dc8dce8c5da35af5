"""Each route through a step (lanes, packed, threads, BLAS, log space) against NumPy."""

import numpy as np
import pytest

from sepset.algebra import helpers
from sepset.algebra.builder import Sources, TapeBuilder
from sepset.algebra.kernels import records as op
from sepset.algebra.machine import Machine
from sepset.algebra.values import Request


def contract(cards, scopes, tables, flags, threads):
    """Tables 1 and 2 into table 3. An accumulator gets the product twice."""
    builder = TapeBuilder(Sources.of(cards, *zip(scopes, tables)))
    out = builder.table(tuple(scopes[2]))
    if flags & op.ACCUMULATE:
        builder.emit(op.CLEAR, out)
        builder.step(out, 1, 2, flags)
    builder.send(builder.step(out, 1, 2, flags), key=0)
    machine = Machine(builder.tape(), threads)
    machine.begin(Request(np.full((1, len(cards)), -1), np.full(len(cards), -1)))
    machine.advance()
    result = machine.take()
    return result.log2().reshape(result.shape)


def random_step(rng, products):
    cards = []
    while np.prod(cards) < products:
        cards.append(int(rng.choice([2, 2, 2, 3, 4, 5, 7, 21, 600 if len(cards) < 2 else 2])))
    roles = rng.choice(["ab", "ao", "bo", "abo", "a"], len(cards), p=[0.3, 0.3, 0.25, 0.1, 0.05])
    order = rng.permutation if rng.random() < 0.6 else np.array
    return cards, [order([v for v, role in enumerate(roles) if t in role]).tolist() for t in "abo"]


def broadcast(table, scope, cards):
    shape = [card if v in scope else 1 for v, card in enumerate(cards)]
    return table.transpose(np.argsort(scope)).reshape(shape)


@pytest.mark.parametrize(("products", "count"), [(4, 60), (300, 150), (3e4, 100), (1e6, 16)])
def test_random_steps(products, count):
    for seed in range(count):
        rng = np.random.default_rng(seed)
        cards, (a, b, out) = random_step(rng, products)
        flags, spread = seed % 4, 1000 if seed % 5 == 0 and products < 1e5 else 3
        logs = [rng.uniform(-spread, spread, [cards[v] for v in scope]) for scope in (a, b)]
        terms = broadcast(logs[0], a, cards) + broadcast(logs[1], b, cards)
        terms = np.moveaxis(terms, out, range(len(out))).reshape(*[cards[v] for v in out], -1)
        expected = terms.max(-1)
        if not flags & op.MAXIMISE:
            expected += np.log2(np.exp2(terms - expected[..., None]).sum(-1) * (1 + flags // 2))
        found = contract(cards, (a, b, out), list(map(np.exp2, logs)), flags, 1 + seed % 3)
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_sharing_a_step_changes_no_digit(monkeypatch):
    monkeypatch.setattr(helpers, "_LONG_PRODUCTS", 0)
    for seed in range(200):
        rng = np.random.default_rng(seed)
        cards, scopes = random_step(rng, (2e4, 2e5)[seed % 2])
        if np.prod(cards) < 4e6:
            spread = 1000 if seed % 3 == 0 else 3
            shapes = [[cards[v] for v in scope] for scope in scopes[:2]]
            tables = [np.array(np.exp2(rng.uniform(-spread, spread, shape))) for shape in shapes]
            alone, *shared = (contract(cards, scopes, tables, seed // 2 % 4, n) for n in (1, 2, 5))
            assert all(np.array_equal(alone, each) for each in shared), seed


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("flags", [0, op.ACCUMULATE])
def test_matrix_products(threads, flags):
    rng, cards = np.random.default_rng(0), [2, 30, 15, 21, 20, 5, 83]
    scopes = [3, 1, 0, 2, 4], [5, 4, 6, 0, 3], [6, 2, 0, 5, 1]
    a, b = (rng.random([cards[v] for v in scope]) for scope in scopes[:2])
    expected = np.einsum(a, scopes[0], b, scopes[1], scopes[2], optimize=True) * (2 if flags else 1)
    found = contract(cards, scopes, [a, b], flags, threads)
    np.testing.assert_allclose(found, np.log2(expected), atol=1e-9)


@pytest.mark.parametrize(("products", "count"), [(4, 40), (300, 200), (2e4, 200), (1.1e6, 8)])
def test_steps_in_log_space_lose_no_entry_and_make_no_zero(products, count):
    """An operand with a range of over 1990 bits is itself in logs, and a narrower one is linear."""
    for seed in range(count):
        rng = np.random.default_rng(seed)
        cards, (a, b, out) = random_step(rng, products)
        if np.prod(cards) > 1e7:
            continue
        flags, tables = seed % 4, []
        for scope in (a, b):
            shape, low = [cards[v] for v in scope], rng.choice([-1070, -600])
            values = np.exp2(rng.uniform(low, 1020 if low < -1000 else 600, shape))
            tables.append(np.array(values * (rng.random(shape) >= rng.choice([0, 0.2, 0.9]))))
        with np.errstate(divide="ignore"):
            terms = broadcast(np.log2(tables[0]), a, cards) + broadcast(
                np.log2(tables[1]), b, cards
            )
        terms = np.moveaxis(terms, out, range(len(out))).reshape(*[cards[v] for v in out], -1)
        expected = terms.max(-1)
        if not flags & op.MAXIMISE:
            expected = np.logaddexp2.reduce(terms, -1) + flags // 2
        found = contract(cards, (a, b, out), tables, flags, 1 + seed % 3)
        np.testing.assert_allclose(found, expected, rtol=0, atol=2e-11)
