"""Mini-bucket bounds, and the search that they guide."""

import gc
import itertools
import os
import signal
import threading
import time

import numpy as np
import pytest

import sepset
from sepset import Engine
from sepset.methods.minibucket import bounds
from sepset.model import families
from tests import oracle
from tests.methods.models import (
    LN10,
    bipartite_log10,
    check_sums,
    noisy_diagnosis,
    parity_checks,
    pigeons,
    spin_glass,
)

MODELS = [oracle.random_model(seed, 9) for seed in range(45)] + [*map(noisy_diagnosis, range(4))]


def check_value(best, net, logs):
    assert list(best.assignment) == list(net.names)
    assert best.log10 == pytest.approx(oracle.log10_of(net, logs, best.assignment), abs=1e-9)


@pytest.mark.parametrize("ibound", [1, 3])
def test_bounds_enclose_the_truth(ibound):
    gaps = 0
    for net, evidence in MODELS:
        logs, engine = (
            oracle.log_joint(net, evidence),
            Engine(net, method="mini-bucket", ibound=ibound),
        )
        total = engine.probability(evidence)
        assert total.log10_lower <= oracle.log10_pe(logs) <= total.log10_upper
        if logs.max() == -np.inf:
            assert total.log10_upper == -np.inf
            with pytest.raises(sepset.ImpossibleEvidence):
                engine.mpe(evidence)
            continue
        gaps += total.log10_upper - total.log10_lower > 1e-3
        best = engine.mpe(evidence)
        check_value(best, net, logs)
        assert -np.inf < best.log10_lower == best.log10 and not best.exact
        assert logs.max() / LN10 <= best.log10_upper
        sums = [sum(belief.values()) for belief in engine.marginals(evidence).values()]
        np.testing.assert_allclose(sums, 1)
    assert gaps >= 5  # or no bucket was split


def test_bounds_meet_at_full_width():
    for net, evidence in MODELS[::2]:
        engine = Engine(net, method="mini-bucket")
        check_sums(engine, net, evidence)
        total = engine.probability(evidence)
        assert total.log10_lower == pytest.approx(total.log10_upper, abs=1e-9)


def test_a_split_bucket_gives_holders_bound():
    table = np.array([[3.0, 1.0], [1.0, 3.0]])  # symmetric, so there is nothing to shift
    factors = [(pair, table) for pair in itertools.combinations("abc", 2)]
    net = sepset.MarkovNetwork(dict.fromkeys("abc", 2), factors)
    total = Engine(net, method="mini-bucket", ibound=2).probability()
    assert total.log10_upper == pytest.approx(np.log10((3**2 + 1**2) * table.sum()))


def test_bounds_far_beyond_exact_reach():
    left, right = ([f"{side}{n}" for n in range(70)] for side in "xy")
    factors = [(pair, [[1.02, 1.02], [1, 1.02]]) for pair in itertools.product(left, right)]
    net = sepset.MarkovNetwork(dict.fromkeys(left + right, 2), factors)
    total = Engine(net, method="mini-bucket", ibound=8).probability()
    truth = bipartite_log10(70, 1.02)
    assert truth - 0.1 < total.log10_lower <= truth <= total.log10_upper < truth + 3


@pytest.mark.parametrize("ibound", [1, 2, None])
def test_branch_and_bound_finds_the_mpe(ibound):
    for net, evidence in [*MODELS, (spin_glass(14), {}), (pigeons(4), {})]:
        logs = oracle.log_joint(net, evidence)
        engine = Engine(net, method="branch-and-bound", ibound=ibound)
        if logs.max() == -np.inf:
            with pytest.raises(sepset.ImpossibleEvidence):
                engine.mpe(evidence)
            continue
        best = engine.mpe(evidence)
        check_value(best, net, logs)
        assert best.exact and best.log10 == pytest.approx(logs.max() / LN10, abs=1e-9)


def test_ties_are_not_all_explored():
    names = [f"v{n}" for n in range(40)]
    factors = [(pair, np.full((2, 2), 0.1)) for pair in itertools.combinations(names, 2)]
    net = sepset.MarkovNetwork(dict.fromkeys(names, 2), factors)
    best = Engine(net, method="branch-and-bound", ibound=3, time_limit=20).mpe()
    assert best.exact and best.log10 == pytest.approx(-780)


def test_the_time_limit_gives_the_best_so_far_with_its_bound():
    net = families.grid(rows=14, columns=14, states=3)
    best = Engine(net, method="branch-and-bound", ibound=2, time_limit=1e-6).mpe()
    assert not best.exact and best.as_dict()["exact"] is False
    assert -np.inf < best.log10_lower == best.log10 < best.log10_upper
    assert Engine(net).probability(best.assignment).log10_pe == pytest.approx(best.log10)


def test_a_stopped_search_encloses_the_optimum():
    net = spin_glass(20)
    best = Engine(net, method="branch-and-bound", ibound=2, time_limit=1e-6).mpe()
    assert not best.exact
    assert best.log10 - 1e-9 <= oracle.log_joint(net).max() / LN10 <= best.log10_upper


def test_ctrl_c_ends_a_search():
    engine = Engine(spin_glass(80), method="branch-and-bound", ibound=2, time_limit=20)
    gc.collect()  # Python drops an interrupt that lands in the clean-up of earlier tests' garbage
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    started = time.monotonic()
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            engine.mpe()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, earlier)
    assert time.monotonic() - started < 15  # so it was not the time limit that ended it
    assert engine.mpe(dict.fromkeys(engine.net.names[3:], "0")).exact


@pytest.mark.parametrize("method", ["mini-bucket", "ibp", "ijgp", "sampling"])
def test_conditional_tables_need_not_sum_to_one(method):
    links = [([a, b], [[0.9, 0.1], [0.1, 0.9]]) for a, b in ("ab", "bc", "cd")]
    chain = sepset.MarkovNetwork(dict.fromkeys("abcd", 2), links)
    assert 10 ** sepset.Engine(chain, method=method).probability().log10_pe == pytest.approx(2)


def test_a_sat_solver_finds_the_assignment_that_backtracking_misses(monkeypatch):
    monkeypatch.setattr(bounds, "_BACKTRACKING_SECONDS", 0.0)
    net, log10_total = parity_checks(60, 50)
    engine = Engine(net, method="mini-bucket", ibound=4)
    found = engine.probability()
    assert -1e-6 < found.log10_lower <= log10_total <= found.log10_upper
    assert engine.mpe().log10 == 0
