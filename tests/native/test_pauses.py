"""Long work returns to Python often, where Ctrl-C is heard, and goes on as if it had not."""

import _thread
import threading

import numpy as np
import pytest

import sepset
from sepset.algebra import large_steps, machine
from sepset.algebra.kernels import records as op
from sepset.algebra.machine import Machine
from sepset.model import families
from sepset.native.aside import Aside
from sepset.planner.tree import annealing
from tests.actors.models import check_magnet, magnet
from tests.algebra.test_steps import contract

MATRICES = [0, 1], [1, 2], [0, 2]


@pytest.fixture
def pauses(monkeypatch):
    """The work done at each time that a machine lets Python in."""
    heard, advance = [], Machine.advance
    monkeypatch.setattr(Machine, "advance", lambda self, _=None: advance(self, heard.append))
    return heard


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("cards", [(500, 503, 499), (3, 1 << 21, 7)])
def test_a_long_maximum(pauses, threads, cards):
    rng = np.random.default_rng(0)
    a, b = rng.random(cards[:2]), rng.random(cards[1:])
    found = contract(cards, MATRICES, [a, b], op.MAXIMISE, threads)
    np.testing.assert_allclose(np.exp2(found), [(row[:, None] * b).max(0) for row in a])
    assert len(pauses) > np.prod(cards) / op.BREATH / threads + 1


@pytest.mark.parametrize("flags", [0, op.ACCUMULATE])
def test_a_long_step_in_log_space(pauses, flags):
    a, b = np.random.default_rng(0).uniform(-1000, 1000, (2, 480, 480))
    found = contract([480] * 3, MATRICES, [np.exp2(a), np.exp2(b)], flags, 1)
    expected = [np.logaddexp2.reduce(row[:, None] + b) + bool(flags) for row in a[::40]]
    np.testing.assert_allclose(found[::40], expected, atol=1e-9)
    assert len(pauses) >= 3


def test_many_draws(pauses):
    table = np.random.default_rng(0).random((400, 400)) ** 4 * (np.eye(400) == 0)
    table[:, :200] *= 3
    factors = [(["a", "b"], table), (["b", "c"], np.eye(400) + 1e-300), (["c"], np.ones(400))]
    net = sepset.MarkovNetwork(dict.fromkeys("abc", 400), factors)
    draws = sepset.Engine(net, seed=0).sample(60_000).astype(int)
    assert (draws.a != draws.b).all() and (draws.b == draws.c).all()
    assert (draws.b < 200).mean() == pytest.approx(table[:, :200].sum() / table.sum(), abs=0.01)
    assert len(pauses) >= 3


def test_annealing_in_pieces_finds_the_same_tree(monkeypatch):
    net = families.grid(rows=14, columns=14, seed=1)
    whole = sepset.Engine(net).plan()
    monkeypatch.setattr(annealing, "_BREATH_SECONDS", 0)
    pieces = sepset.Engine(net).plan()
    assert np.array_equal(pieces.contraction.shape.left, whole.contraction.shape.left)


def test_an_interrupt_stops_every_thread_of_a_step():
    ended = []

    def endless(part):
        try:
            while True:
                yield
        finally:
            ended.append(part)

    def interrupt():
        if begun.is_set():
            raise KeyboardInterrupt

    def work(part):
        if part:
            begun.set()
        return endless(part)

    begun = threading.Event()
    with pytest.raises(KeyboardInterrupt):
        large_steps.on_threads(work, 2, interrupt)
    assert 1 in ended


def test_an_interrupt_does_not_wait_for_a_kernel_that_runs_aside():
    aside, may_end, ended = Aside(), threading.Event(), []

    def kernel():
        _thread.interrupt_main()
        may_end.wait(30)
        ended.append(True)

    with pytest.raises(KeyboardInterrupt):
        aside.run(kernel)
    assert not ended
    may_end.set()
    aside.finish()
    assert ended


def test_a_tape_that_runs_aside(monkeypatch):
    monkeypatch.setattr(machine, "_VAST_ENTRIES", 0)
    check_magnet(sepset.Engine(magnet(21), workers=2).marginals(), 21)
