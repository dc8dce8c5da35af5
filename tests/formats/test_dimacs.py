"""CNF files, against enumeration of the clauses as they were written."""

import gzip
import math
import pickle
import warnings
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sepset
from sepset import structure
from sepset.methods import METHODS
from tests.shared import EXAMPLES

CLAUSES = [
    [1, -2, 3, 4, -5, 6, 7, 8],
    [-1, 2, -3, -4, 5, -6, -9],
    [1, 9],
    [2, 2, -7],
    [4, -4],
    [-8, -3],
]
WEIGHTS = {1: 0.3, -1: 2.0, 5: 0.25, -5: 0.5}
NAMES = [str(number) for number in range(1, 10)]


def cnf(clauses, variables, weights=None):
    lines = [f"p cnf {variables} {len(clauses)}"]
    lines += [f"c p weight {literal} {weight} 0" for literal, weight in (weights or {}).items()]
    return "\n".join(lines + [" ".join(map(str, [*clause, 0])) for clause in clauses]) + "\n"


def enumerated():
    weights = np.zeros([2] * 9)
    for values in product((0, 1), repeat=9):
        true = {number if value else -number for number, value in enumerate(values, 1)}
        if all(true.intersection(clause) for clause in CLAUSES):
            weights[values] = math.prod(WEIGHTS.get(literal, 1) for literal in true)
    return weights


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "formula.cnf").write_bytes(text.encode())
        return sepset.read(tmp_path / "formula.cnf")

    return read


@pytest.fixture
def net(read):
    return read(cnf(CLAUSES, 9, WEIGHTS))


def total(net, **options):
    return 10 ** sepset.Engine(net, **options).probability().log10_pe


def test_the_example():
    beliefs = sepset.Engine(sepset.read(EXAMPLES / "alarm.cnf")).marginals()
    assert beliefs["1"]["1"] == pytest.approx(0.01 / (1 - 0.99 * 0.98))


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"polytree", "ibp"}))
@pytest.mark.parametrize("finding", [{}, {"4": "1"}, {"4": "0"}])
def test_every_method_sees_only_the_file_s_variables(net, method, finding):
    weights, queries = enumerated(), METHODS[method].queries
    if finding:
        weights[:, :, :, 1 - int(finding["4"])] = 0
    engine = sepset.Engine(net, method=method, seed=1)
    if "marginals" in queries:
        beliefs = engine.marginals(finding)
        assert list(beliefs) == NAMES
        assert 10**beliefs.log10_pe == pytest.approx(weights.sum())
        assert beliefs["9"]["1"] == pytest.approx(weights[..., 1].sum() / weights.sum())
    if "mpe" in queries:
        best = engine.mpe(finding)
        assert list(best.assignment) == NAMES
        assert weights[tuple(map(int, best.assignment.values()))] == pytest.approx(weights.max())
    if "k_best" in queries:
        found = [10**each.log10 for each in engine.k_best(3, finding)]
        assert_allclose(found, np.sort(weights, None)[:-4:-1])
    if "sample" in queries:
        frame = engine.sample(200, finding)
        assert weights[tuple(frame[name].cat.codes for name in frame)].all()


def test_the_other_uses_of_a_model_with_long_clauses(net, tmp_path):
    weights, engine = enumerated(), sepset.Engine(net)
    assert set(structure.moral_graph(net)["8"]) == set(NAMES[:7])
    assert set(engine.sensitivity("1", "1")) == set(net.tables) == set("234567")
    assert all(set(joint.variables) <= set(NAMES) for joint in engine.cluster_beliefs().values())
    assert engine.trace() is not None
    assert "svg" in net._repr_html_()
    assert total(pickle.loads(pickle.dumps(net))) == pytest.approx(weights.sum())
    with warnings.catch_warnings(action="ignore"):
        sepset.write(net, tmp_path / "formula.uai")
    written = sepset.read(tmp_path / "formula.uai")
    assert (len(written.names), total(written)) == (9, pytest.approx(weights.sum()))


def test_edits_keep_the_long_clauses(net):
    weights = enumerated()
    assert total(net.with_table("8", [0, 1], ["9"])) == pytest.approx(weights[..., 1].sum())
    assert total(net.with_variable("new", 3)) == pytest.approx(3 * weights.sum())
    assert total(net.with_table("6", [0, 0.3], ["1"])) == pytest.approx(weights[1].sum())
    with pytest.raises(sepset.QueryError, match="clause of 8 literals"):
        net.frame("0")


@pytest.mark.parametrize("method", ["auto", "counting"])
def test_a_clause_of_300_literals(read, method, tmp_path):
    rare = dict.fromkeys(range(1, 301), 1e-30)
    net = read(cnf([range(1, 301)], 300, rare))
    assert sum(len(factor.values) for factor in net.factors) < 4000
    beliefs = sepset.Engine(net, method=method).marginals()
    assert beliefs.log10_pe == pytest.approx(math.log10(300e-30))
    assert beliefs["77"]["1"] == pytest.approx(1 / 300)
    with pytest.raises(sepset.ModelError, match="300 literals"):
        sepset.write(net, tmp_path / "formula.uai")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("p cnf 3 1\n1 2 0\n", 6),
        ("p cnf 2 2\n1\nc between\n 2 0 -1\n0\n%\n0\n\n", 1),
        ("\ufeffc title\r\np  cnf 2 1\r\n\t1 2 0", 3),
        ("p cnf 2 0\n", 4),
        ("p cnf 2 2\n1 0\n0\n", 0),
        ("p cnf 2 1\nc p show 1 2 0\n1 2 0\n", 3),
        ("p cnf 2 1\nc p weight 1 1/4 0\n1 2 0\n", 0.25 * 2 + 0.75),
        ("p cnf 2 1\nc p weight -1 2.5e-1 0\n1 2 0\n", 0.75 * 2 + 0.25),
        ("p cnf 1 1\nc p weight 1 0.99999999999999999999 0\n-1 0\n", 1e-20),
        ("p wcnf 2 1\nw 1 0.25 0\n1 2 0\n", 0.25 * 2 + 1),
        ("p cnf 2 1\nw 1 0.25\nw -1 3\n1 2 0\n", 0.25 * 2 + 3),
        ("p cnf 2 1\nw 1 0.25\n1 2 0\n", 0.25 + 0.75 * 0.5),
        ("p cnf 2 1\nw\t1\t0.25\nw\t2\t-1\n1 2 0\n", 0.25 * 2 + 0.75),
        ("c weights 0.25 0.75 2 3\np cnf 2 1\n1 2 0\n", 0.25 * 5 + 0.75 * 2),
        ("c weights are all 1\np cnf 2 1\n1 2 0\n", 3),
    ],
)
def test_layouts_and_weights(read, text, expected):
    assert total(read(text)) == pytest.approx(expected, rel=1e-12, abs=0)


def test_a_packed_file(tmp_path):
    (tmp_path / "formula.CNF.gz").write_bytes(gzip.compress(b"p cnf 2 1\n1 2 0\n"))
    assert total(sepset.read(tmp_path / "formula.CNF.gz")) == pytest.approx(3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2 0\n", "line 1: .*exactly one line"),
        ("p cnf 2 1\np cnf 2 1\n", "line 2: .*exactly one line"),
        ("p cnf 2 2\n1 2 0\n", "declares 2 clauses, but has 1"),
        ("p cnf 2 1\nc\n1 2", "line 3: .*lacks its 0"),
        ("p cnf 2 1\n\n1 3 0\n", "line 3: 3 is no literal"),
        ("p cnf 2 1\n1 1.5 0\n", "1.5 is no literal"),
        ("p cnf 2 1\n1 nan 0\n", "nan is no literal"),
        ("p cnf 2 1\nx1 2 0\n", "line 2: Expected a clause"),
        ("p wcnf 2 1 9\n9 1 2 0\n", "MaxSAT"),
        ("p wcnf 2 1\n1 1 2 0\n", "MaxSAT"),
        ("p cnf 2 0\nc p show 1 0\n", "line 2: Projected"),
        ("p cnf 2 0\nc p weight 1 -0.5 0\n", "negative"),
        ("p cnf 2 0\nc p weight 1 3 0\n", "above 1"),
        ("p cnf 2 0\nc p weight 1 1e-400 0\n", "range of a float"),
        ("p cnf 2 0\nc p weight 1 1/0 0\n", "Expected a weight"),
        ("p cnf 2 0\nc p weight 3 0.5 0\n", "Expected a literal"),
        ("p cnf 2 0\nw 1 0.5\nw 1 0.6\n", "line 3: .*another weight"),
        ("p cnf 2 0\nw 1 0.5 0\n", "tools differ"),
        ("p cnf 2 0\nw 1 0.5\nc p weight 2 0.5 0\n", "Keep one kind"),
        ("p cnf 2 0\nc weights 0.5 0.5\n", "line 2: Expected all 4 weights"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(sepset.ModelError, match=message):
        read(text)
