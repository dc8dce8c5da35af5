"""Models that elimination alone cannot do, with default options."""

import csv
import math

import numpy as np
import pytest

import sepset
from sepset.methods.gates.forms import by_shape, readings_of
from sepset.model import families
from sepset.planner import flatten
from tests.methods.gates.models import circuit, diagnostic, max_table, subset_recursion
from tests.methods.gates.test_properties import DROPPING, FORWARD, GATES, GROUPS, check_queries
from tests.shared import CORPUS, needs_shared

POSITIVE, NEGATIVE = range(9), range(9, 20)
EVIDENCE = {f"f{n}": "1" for n in POSITIVE} | {f"f{n}": "0" for n in NEGATIVE}


@pytest.fixture(scope="module")
def clinic():
    """The network, and a function for the weight of its evidence with more findings."""
    net, priors, strengths, leak = diagnostic(causes=120, findings=32, parents=50)

    def weight(present=(), absent=(), positive=(), negative=()):
        given = priors.copy()
        given[list(present), 0] = given[list(absent), 1] = 0
        return subset_recursion(
            given, strengths, leak, [*POSITIVE, *positive], [*NEGATIVE, *negative]
        )

    return net, weight


def test_a_diagnostic_network_has_every_marginal(clinic):
    net, weight = clinic
    beliefs = sepset.Engine(net).marginals(EVIDENCE)
    assert {GATES, GROUPS} <= set(beliefs.run.techniques)
    assert beliefs.log10_pe == pytest.approx(math.log10(weight()), abs=1e-10)
    for cause in (0, 57, 119):
        assert beliefs[f"c{cause}"]["1"] == pytest.approx(weight([cause]) / weight(), rel=1e-9)
    for finding in (20, 23):
        expected = weight(positive=[finding]) / weight()
        assert beliefs[f"f{finding}"]["1"] == pytest.approx(expected, rel=1e-9)


def test_it_has_joints_explanations_samples_and_batches(clinic):
    import pandas

    net, weight = clinic
    engine, names = sepset.Engine(net, seed=1), ["c3", "c8"]
    table = np.array(
        [[weight(absent=[3, 8]), weight([8], [3])], [weight([3], [8]), weight([3, 8])]]
    )
    np.testing.assert_allclose(np.asarray(engine.joint(names, EVIDENCE)), table / weight())
    assert engine.map(names, EVIDENCE).log10 == pytest.approx(math.log10(table.max()))
    frame, chance = engine.sample(2000, EVIDENCE), weight(positive=[21]) / weight()
    assert {GATES, FORWARD} <= set(frame.attrs["run"]["techniques"])
    assert (frame["f21"] == "1").mean() == pytest.approx(chance, abs=0.05)
    cases = pandas.DataFrame([EVIDENCE, EVIDENCE | {"f22": "0"}, EVIDENCE | {"c3": "1"}])
    expected = np.log10([weight(), weight(negative=[22]), weight([3])])
    np.testing.assert_allclose(engine.batch(cases, ["c0"])["log10_pe"], expected)


def test_a_decision_on_it_has_its_expected_utility(clinic):
    net, weight = clinic
    tables = {name: (net.parents(name), net.noisy[name]) for name in net.noisy}
    tables |= {name: ([], net.table(name)) for name in net.names if name not in tables}
    gains = np.array([[0.0, -900.0], [-1.0, 700.0]])
    diagram = sepset.InfluenceDiagram(
        dict.fromkeys([*net.names, "treat"], 2),
        tables,
        {"treat": []},
        {"gain": (["treat", "c5"], gains)},
    )
    chances = np.array([weight(absent=[5]), weight([5])]) / weight()
    strategy = sepset.Engine(diagram).meu(EVIDENCE)
    assert strategy.meu == pytest.approx((gains @ chances).max())
    assert GATES in strategy.run.techniques


def test_negative_findings_on_full_tables_cost_nothing():
    rng, misses = np.random.default_rng(0), np.ones(150)
    tables = {f"c{n}": ([], [0.9, 0.1]) for n in range(150)}
    for number in range(100):
        parents, missed = rng.choice(150, 7, replace=False), rng.uniform(0.1, 0.9, 7)
        off = 0.99
        for factor in np.ix_(*[[1, each] for each in missed]):
            off = off * factor
        tables[f"f{number}"] = [f"c{n}" for n in parents], np.stack([off, 1 - off], -1)
        misses[parents] *= missed
    net = sepset.BayesianNetwork(dict.fromkeys(tables, 2), tables)
    total = sepset.Engine(net).probability({f"f{n}": "0" for n in range(100)})
    assert total.plan.width == 0
    assert total.log10_pe == pytest.approx(np.log10([*[0.99] * 100, *(0.9 + 0.1 * misses)]).sum())


def test_a_circuit_vanishes_and_its_total_does_not_overflow():
    engine = sepset.Engine(circuit(np.random.default_rng(0), 100, 500, weights=(1e20,)))
    total = engine.probability()
    assert DROPPING in total.run.techniques and total.plan.width == 0
    assert total.log10_pe == pytest.approx(100 * math.log10(2) + 500 * 4 * 20)
    states = engine.sample(50).astype(int).to_numpy()
    for factor in engine.net.factors:
        assert factor.values.reshape(2, 2, 2)[tuple(states[:, factor.scope].T)].all()


@pytest.mark.parametrize("change", [1e-3, 1e-7, 1e-10])
@pytest.mark.parametrize("entry", range(16))
def test_a_table_that_is_nearly_a_gate_is_not_read_as_one(entry, change):
    effects = [np.array([[1, 0], [1 - strength, strength]]) for strength in (0.3, 0.6, 0.8)]
    table = max_table(effects, [0.9, 0.1])

    def readings():
        net = sepset.MarkovNetwork(dict.fromkeys("abcd", 2), [(list("abcd"), table)])
        model = flatten(net.cards, net.factors)
        return readings_of(model, by_shape(model, np.array([1])))

    assert readings()
    table.flat[entry] *= 1 + change
    assert not readings()


def test_a_tiny_chance_is_not_taken_for_a_zero(eager):
    link = max_table([np.eye(2), np.array([[1, 0], [0.5, 0.5]])], [1, 0])
    lapsing = link.copy()
    lapsing[1, 0, 0] = 1e-300  # the result so far is on, and yet the gate is off
    tables = {name: ([], [0.5, 0.5]) for name in "abcd"} | {"a": ([], [0, 1])}
    tables |= {"x": (["a", "b"], lapsing), "y": (["x", "c"], link), "z": (["y", "d"], link)}
    net = sepset.BayesianNetwork(dict.fromkeys(tables, 2), tables)
    for seed, evidence in enumerate([{"z": "0"}, {"z": "1"}, {"z": {"0": 1.0, "1": 1e-300}}]):
        check_queries(net, evidence, seed)


def test_a_soft_finding_counts_where_every_table_of_its_variable_is_pruned(eager):
    gate = max_table([np.array([[1, 0], [0.4, 0.6]])] * 3, [0.9, 0.1])
    factors = [(list("abcd"), gate), (["e", "f"], [[0.3, 0.7], [0.8, 0.2]])]
    net = sepset.MarkovNetwork(dict.fromkeys("abcdef", 2), factors)
    assert GATES in check_queries(net, {"d": "1", "e": {"0": 0.2, "1": 0.5}}, seed=0)


def test_a_wide_model_with_no_structure_is_refused_without_a_cutset():
    engine = sepset.Engine(families.dense_blocks(blocks=1, size=80))
    plan = engine.plan()
    assert (plan.width, plan.cutset) == (79, ()) and plan.predicted_seconds > 1e12
    with pytest.raises(sepset.Refused, match="width 79"):
        engine.marginals()


def test_a_tree_of_a_day_is_given_no_cutset_if_memory_would_make_it_a_week():
    engine = sepset.Engine(families.grid(rows=41, columns=41), workers=2, memory="1GiB")
    plan = engine.plan()
    assert not plan.cutset and plan.predicted_seconds > 2 * 86_400
    with pytest.raises(sepset.Refused, match="best tree has width"):
        engine.marginals()


def test_too_many_positive_findings_are_refused_and_not_searched():
    net, *_ = diagnostic(causes=200, findings=90, parents=40)
    with pytest.raises(sepset.Refused, match="forecast"):
        sepset.Engine(net, time_limit=30).probability({f"f{n}": "1" for n in range(90)})


@needs_shared
@pytest.mark.parametrize("number", [27, 71])
def test_promedas(number):
    path = CORPUS / "wide" / f"Promedas_{number}.uai.gz"
    rows = csv.DictReader((path.parent / "index.tsv").read_text().splitlines(), delimiter="\t")
    (row,) = [row for row in rows if (row["model"], row["query"]) == (path.name, "marginals")]
    net = sepset.read(path)
    beliefs = sepset.Engine(net).marginals(sepset.read_evidence(path.with_suffix(".evid"), net))
    assert beliefs.log10_pe == pytest.approx(float(row["log10"]), abs=1e-8)
    for variable, chance in (cell.split(":") for cell in row["state 1"].split()):
        assert beliefs[net.names[int(variable)]]["1"] == pytest.approx(float(chance), rel=1e-8)
