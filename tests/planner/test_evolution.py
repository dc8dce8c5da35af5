"""Trees annealed with their loops, assignments side by side, and rounds shared among workers."""

import math

import numpy as np
import pytest

import sepset
from sepset.actors.executor import Executor, Resources
from sepset.model import families
from sepset.planner import Limits, Task, flatten, limiting
from sepset.planner.attempts import Bounds, Round, candidate
from sepset.planner.cutset import evolution, lanes
from sepset.planner.cutset.loops import Loop
from sepset.planner.cutset.nesting import NestedLoops, heaviest_last
from sepset.planner.place import absorbing, deepening
from sepset.planner.planning import best_tree
from sepset.planner.tree.view import TreeView
from tests import oracle
from tests.planner.test_planner import assert_decomposes, grid_by_rows


@pytest.fixture
def eager(monkeypatch):
    """Even a model that can be enumerated is annealed with its loops, and gets lanes."""
    monkeypatch.setattr(evolution, "_FEWEST_NODES", 0)
    monkeypatch.setattr(evolution, "_WORTH_SEARCHING", 0)
    monkeypatch.setattr(lanes, "_WORTH_LANES", 0)
    monkeypatch.setattr(lanes, "_RANGES_EACH", 1)
    monkeypatch.setattr(absorbing, "_WORTH_ABSORBING", 0)


def tangle(seed, variables=11):
    rng = np.random.default_rng(seed)
    cards = {f"v{n}": int(card) for n, card in enumerate(rng.choice([2, 2, 2, 3], variables))}
    factors = []
    for _ in range(3 * variables):
        scope = rng.choice(list(cards), rng.choice([2, 2, 2, 3]), replace=False).tolist()
        table = 10 ** ((1 + 99 * (seed % 2)) * rng.uniform(-1, 1, [cards[name] for name in scope]))
        factors.append((scope, table * (rng.random(table.shape) > 0.02)))
    return sepset.MarkovNetwork(cards, factors)


def has_lanes(plan):
    return any(loop.abreast for loop in plan.body.loops())


@pytest.mark.parametrize("options", [{}, {"clusters": 2}, {"backend": "process", "workers": 2}])
def test_every_query_agrees_with_enumeration(eager, options):
    seen_lanes = False
    for seed in range(2 if "backend" in options else 12):
        net, width = tangle(seed), 1 + seed % 3
        evidence = oracle.random_evidence(np.random.default_rng(seed), net, soft=True)
        logs = oracle.log_joint(net, evidence)
        with sepset.Engine(net, width=width, **options) as engine:
            oracle.check_engine(engine, net, evidence)
            if logs.max() == -np.inf:
                continue
            plan = engine.plan(evidence)
            assert plan.width <= width
            seen_lanes |= has_lanes(plan)
            some = [1, 4, 7, 9]
            names = [net.names[variable] for variable in some]
            best = oracle.log_sum(logs, some).max() / np.log(10)
            assert engine.map(names, evidence).log10 == pytest.approx(best)
            joint = np.asarray(engine.joint(names[:2], evidence))
            np.testing.assert_allclose(joint, oracle.posterior(logs, some[:2]), atol=1e-9)
    assert seen_lanes == ("clusters" not in options)


def test_samples_from_loops_with_lanes_follow_the_posterior(eager):
    net = tangle(2)
    engine = sepset.Engine(net, width=2, seed=1)
    assert has_lanes(engine.plan(query="sample"))
    frame = engine.sample(20_000)
    for name in net.names:
        shares = frame[name].value_counts(normalize=True, sort=False)
        np.testing.assert_allclose(shares, oracle.marginal(net, name), atol=0.02)


def largest_step(view, loop, fixed=frozenset()):
    largest = 0
    for at, level in enumerate(loop.levels):
        fixed = fixed.union(loop.variables[at : at + 1])
        for item in level:
            is_loop = isinstance(item, Loop)
            size = (
                largest_step(view, item, fixed) if is_loop else view.entries(view.bag[item], fixed)
            )
            largest = max(largest, size)
    return largest


def test_a_narrow_grid_gets_eight_lanes_and_keeps_them_when_saved(tmp_path):
    net = families.grid(rows=13, columns=13, seed=2)
    beliefs = sepset.Engine(net, width=4).marginals()
    plan = beliefs.plan
    assert beliefs.log10_pe == pytest.approx(grid_by_rows(net, 13, 13), abs=1e-9)
    assert has_lanes(plan) and plan.width <= 4
    assert largest_step(plan.view, plan.body) <= 8 * 2**5
    assert_decomposes(net, plan)
    sepset.save_plan(plan, tmp_path / "plan")
    assert sepset.Engine(net, width=4, plan=tmp_path / "plan").plan().figures() == plan.figures()


def grid_tree(states=2):
    net = families.grid(rows=10, columns=10, states=states)
    return best_tree(flatten(net.cards, net.factors), net.names, Task("beliefs"), Limits())


@pytest.mark.parametrize("mixed", [False, True])
def test_the_price_kept_move_by_move_is_that_of_the_loops(mixed):
    simplified, tree = grid_tree()
    model, rank = simplified.model, simplified.rank
    if mixed:
        net = tangle(0, variables=40)
        simplified, tree = best_tree(flatten(net.cards, net.factors), net.names, Task(), Limits())
        model, rank = simplified.model, simplified.rank
    bounds = Bounds(variables=5, entries=40.0, back=0.0, step_seconds=6e-8)
    loops = NestedLoops(model, rank, tree, heaviest_last(model, rank, tree), bounds)
    before = loops.seconds
    seconds, tree, order = loops.anneal(100, np.array([1]), lambda: None)
    again, view = NestedLoops(model, rank, tree, order, bounds), TreeView(model, tree)
    assert seconds < before
    assert again.seconds == pytest.approx(seconds)
    assert view.seconds(again.body(view)) == pytest.approx(seconds, rel=0.1)
    assert largest_step(view, again.body(view)) <= (3 if mixed else 2) ** 5


@pytest.mark.parametrize("backend", ["inline", "process"])
def test_a_round_gives_the_same_trees_on_any_workers(backend, tmp_path):
    simplified, tree = grid_tree()
    model, rank = simplified.model, simplified.rank
    parent = candidate(tree)._replace(seconds=math.inf, order=heaviest_last(model, rank, tree))
    rounds = [
        Round(model, rank, parents, bounds, attempts=6, seconds_each=0.005, survivors=3, seed=7)
        for parents, bounds in [
            ((), None),
            ((parent,), None),
            ((parent,), Bounds(4, 1e9, 2.0, 1e-8)),
        ]
    ]
    saved = tmp_path / "checkpoint"
    executor = Executor(Resources(backend, workers=2, checkpoint=str(saved)), Limits())
    try:
        executor.start()
        for each in rounds:
            shared, alone = executor.limits().share_out(each), each.run_here(lambda: None)
            assert [found[:2] for found in shared] == [found[:2] for found in alone]
            assert shared[0].shape.left.tolist() == alone[0].shape.left.tolist()
        assert executor.take_usage() == (0.0, None) and not saved.exists()
    finally:
        executor.close()


def test_more_workers_never_give_a_worse_plan():
    net = families.grid(rows=16, columns=16)
    plans = [sepset.Engine(net, width=5, workers=workers).plan() for workers in (1, 2, 4)]
    assert plans[0].cutset and len({plan.pass_seconds for plan in plans}) == 1
    assert plans[0].predicted_seconds >= plans[1].predicted_seconds >= plans[2].predicted_seconds


def test_many_workers_get_their_assignments_from_inner_loops(eager, monkeypatch):
    monkeypatch.setattr(deepening, "_WORTH_SPLITTING", 0)
    monkeypatch.setattr(limiting, "_WORTH_TEAMS", 0)
    monkeypatch.setattr(lanes, "_WORTH_LANES", math.inf)
    grew = 0
    for seed in range(6):
        net = tangle(seed, variables=14)
        engines = [sepset.Engine(net, width=1, workers=workers) for workers in (1, 300)]
        oracle.check_engine(engines[1], net, {})
        few, many = (max(len(loop.variables) for loop in e.plan().body.loops()) for e in engines)
        grew += many > few
    assert grew


def test_the_forecast_foresees_log_space():
    mild = families.grid(rows=22, columns=22)
    tables = [([mild.names[v] for v in f.scope], f.values) for f in mild.factors]
    strong = sepset.MarkovNetwork(
        dict.fromkeys(mild.names, 2),
        [(scope, (table / table.max()) ** 100 + 1e-60) for scope, table in tables],
    )
    one, other = (sepset.Engine(net, width=14, workers=1).plan() for net in (mild, strong))
    assert one.multiply_adds == other.multiply_adds
    assert 1.5 * one.predicted_seconds < other.predicted_seconds < 6 * one.predicted_seconds
