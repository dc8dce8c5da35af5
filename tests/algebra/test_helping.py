"""Steps that helpers share: the answer is right, and the same whether or not any of them comes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sepset
from sepset.algebra import helpers
from sepset.algebra.kernels.helping import IS_CALLED, SEAT
from sepset.algebra.kernels.records import BREATH
from sepset.native import load_kernels
from tests.actors.models import check_magnet, fields, magnet
from tests.actors.programs import until

SIZE = 24
OPTIONS = {"memory": "16MiB", "backend": "inline"}


@pytest.fixture
def boards(monkeypatch):
    """Those for which helpers were called."""
    load_kernels()
    called, call = [], helpers.Helpers.call

    def record(self, arena, nest):
        called.append(self.board)
        call(self, arena, nest)

    monkeypatch.setattr(helpers.Helpers, "call", record)
    monkeypatch.setattr(helpers, "_LONG_PRODUCTS", 0)  # so that short steps are always shared
    return called


def saved_plan():
    return sepset.Engine(magnet(SIZE), workers=1, **OPTIONS).plan()


@pytest.mark.parametrize("workers", [2, 3, 7])
def test_helpers_change_no_digit_and_leave_by_themselves(workers, boards, monkeypatch):
    engine = sepset.Engine(magnet(SIZE), workers=workers, plan=saved_plan(), **OPTIONS)
    helped = engine.marginals()
    check_magnet(helped, SIZE)
    assert boards
    until(lambda: not boards[0].seats[IS_CALLED::SEAT].any())

    monkeypatch.setattr(helpers, "use_compiled", lambda: False)  # so that none is woken
    alone = engine.marginals()
    assert alone.log10_pe == helped.log10_pe
    assert all(np.array_equal(alone[name], helped[name]) for name in engine.net.names)


def test_a_maximum_is_shared_too(boards):
    best = sepset.Engine(magnet(SIZE), workers=2, width=SIZE).mpe()
    on = np.arange(SIZE + 1)
    weights = np.append(0, fields(SIZE)[::-1].cumsum()) + 0.02 * on * (on - 1) / 2
    assert boards and best.log10 == pytest.approx(weights.max() / np.log(10))


def test_engines_that_crowd_the_cores_stay_right(boards):
    plan = saved_plan()

    def ask(_):
        return sepset.Engine(magnet(SIZE), workers=4, plan=plan, **OPTIONS).marginals()

    with ThreadPoolExecutor(4) as threads:
        for beliefs in threads.map(ask, range(8)):
            check_magnet(beliefs, SIZE)
    assert len({id(board) for board in boards}) == 8


def test_short_steps_are_shared_only_while_that_is_quicker(monkeypatch):
    now, work, choice = 0.0, 0, helpers.Helpers(2)
    monkeypatch.setattr(helpers, "perf_counter", lambda: now)
    rng = np.random.default_rng(0)
    for shared_seconds in (0.6, 1.4, 0.6):
        shared = []
        for _ in range(1000):
            shared.append(choice.board.sharing.least_products == 0)
            now += (shared_seconds if shared[-1] else 1.0) * rng.uniform(0.8, 1.2)
            work += BREATH
            choice.note(work)
        assert np.mean(shared) == pytest.approx(float(shared_seconds < 1), abs=0.15)
