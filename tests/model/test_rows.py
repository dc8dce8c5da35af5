"""The rule for rows, and the search behind its rows of zeros."""

import numpy as np
import pytest

from sepset import BayesianNetwork, ModelError
from sepset.model import support


def child_table(table, prior=(0.5, 0.5), **options):
    tables = {"p": ([], prior), "c": (["p"], table)}
    return BayesianNetwork({"p": ["x", "y"], "c": 2}, tables, **options)


@pytest.mark.parametrize(
    ("given", "rule", "expected"),
    [
        ([0.49, 0.49, 0.51, 0.51], "probabilities", [0.5, 0.5, 0.5, 0.5]),
        ([25, 75, 100, 0], "probabilities", [0.25, 0.75, 1, 0]),
        ([1, 3, 0.1, 0.1], "weights", [0.25, 0.75, 0.5, 0.5]),
        ([0.49, 0.5, 1, 0], "as written", [0.49, 0.5, 1, 0]),
    ],
)
def test_rows_are_normalised_by_the_rule(given, rule, expected):
    factor = child_table(given, rows=rule).factors[1]
    assert factor.values.tolist() == expected
    assert factor.conditional == (rule != "as written")


def test_rows_within_floating_point_error_keep_every_bit():
    rows = np.random.default_rng(0).dirichlet(np.ones(7), 500)
    assert (rows.sum(axis=1) != 1).any()
    net = BayesianNetwork({"p": 500, "c": 7}, {"p": ([], [0.00201] * 500), "c": (["p"], rows)})
    assert (net.table("c") == rows).all()


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ([0.5, 0.5, 0.5, 0.47], "'c' for p='y' sum to 0.97"),
        ([0.5, 0.5, 50, 50], "'c' for p='y' sum to 100"),
        ([0.5, 0.5, 1.2, -0.2], "holds -0.2 for p='y', c='1'"),
        ([np.nan, 1, 0.5, 0.5], "holds nan for p='x'"),
        ([np.inf, 1, 0.5, 0.5], "holds inf"),
        ([0.5, 0.5, 0, 0], "'c' for p='y' are all zero"),
    ],
)
def test_other_rows_are_refused_by_variable_and_parent_states(given, words):
    with pytest.raises(ModelError, match=words):
        child_table(given)


def test_a_row_of_zeros_is_checked_again_after_an_intervention():
    net = child_table([0.5, 0.5, 0, 0], prior=[1, 0])
    assert net.factors[1].conditional
    with pytest.raises(ModelError, match="can occur"):
        net.do({"p": "y"})


def sparse_model(rng):
    cards = rng.integers(1, 4, 7).tolist()
    tables = {}
    for child, card in enumerate(cards):
        parents = rng.permutation(child)[: rng.integers(1, 4)].tolist()
        shape = [cards[v] for v in (*parents, child)]
        table = np.eye(card)[rng.integers(card, size=shape[:-1])]
        tables[child] = (parents, np.maximum(table, rng.random(shape) < (0.1 if parents else 0.8)))
    return cards, tables


def test_zero_rows_are_allowed_exactly_when_enumeration_finds_no_lost_mass():
    rng = np.random.default_rng(1)
    outcomes = []
    for _ in range(400):
        cards, tables = sparse_model(rng)
        for child in rng.integers(2, 7, 2):
            rows = tables[child][1].reshape(-1, cards[child])
            rows[rng.integers(len(rows))] = 0
        operands = [
            x
            for child, (parents, table) in tables.items()
            for x in (table / np.maximum(table.sum(-1, keepdims=True), 1), [*parents, child])
        ]
        named = {str(c): (list(map(str, parents)), t) for c, (parents, t) in tables.items()}
        try:
            BayesianNetwork(dict(zip(named, cards)), named, rows="weights")
            outcomes.append(True)
        except ModelError:
            outcomes.append(False)
        assert outcomes[-1] == (np.einsum(*operands, []) > 1 - 1e-9)
    assert 40 < sum(outcomes) < 360


def twin_chains(length):
    """Two copies of one coin, compared at every step by a table with no row for a difference."""
    tables = {"coin": ([], [0.5, 0.5])}
    for n in range(length):
        for twin in "ab":
            tables[f"{twin}{n}"] = ([f"{twin}{n - 1}" if n else "coin"], [1, 0, 0, 1])
        tables[f"same{n}"] = ([f"a{n}", f"b{n}"], [1, 0, 0, 0, 0, 0, 0, 1])
    return BayesianNetwork(dict.fromkeys(tables, 2), tables)


def test_the_search_is_linear_on_a_deep_model(monkeypatch):
    monkeypatch.setattr(support, "MAX_SEARCH_STEPS", 0)  # leaves the allowance per variable
    assert all(factor.conditional for factor in twin_chains(1500).factors)


def test_a_search_past_its_limit_is_refused(monkeypatch):
    monkeypatch.setattr(support, "MAX_SEARCH_STEPS", -(10**6))
    with pytest.raises(ModelError, match="passed its limit"):
        twin_chains(2)
