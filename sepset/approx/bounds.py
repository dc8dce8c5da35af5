"""The mini-bucket method: an upper bound by elimination, and a lower one from its choice."""

import math
from typing import NamedTuple

import numpy as np

from sepset.algebra.kernels.records import Scopes
from sepset.algebra.values import Request
from sepset.approx.buckets import MiniBuckets, Splitter
from sepset.approx.kernels.mean_field import Field, climb
from sepset.approx.remainder import largest_remainder, plan_remainder
from sepset.approx.scheme import Perform, Scheme
from sepset.approx.search import Search
from sepset.approx.weighted import PRICE, plan_bound
from sepset.native import Floats, Ints, expect_interpreted_seconds, floats, ints
from sepset.planner.kernels.records import Factors
from sepset.planner.task import Limits

_SECONDS = 3.0
_MEMORY_SHARE = 0.8  # the rest is for the lower bound
_MEAN_FIELD_SWEEPS, _MEAN_FIELD_WORK = 20, 10**8
_BACKTRACKING_SECONDS = 1.0  # in looking for a choice whose weight is not zero


class Bounds(NamedTuple):
    lower: float  # log2
    upper: float
    states: Ints  # that attain the lower bound
    beliefs: Floats


class Bounding:
    """For a maximum, the lower bound is the weight of the assignment that the messages lead to.

    For a sum it is the exact sum for one assignment of a cutset, which they choose likewise,
    or the mean-field bound from there if that is higher.
    """

    def __init__(self, splitter: Splitter, ibound: int | None, limits: Limits) -> None:
        draft = self._draft = splitter.draft
        self._threads = limits.machine_workers
        beliefs, self._maximises = draft.task.gives == "beliefs", draft.task.gives == "choices"

        def write(buckets: MiniBuckets) -> Scheme:
            guides = self._maximises or bool(buckets.is_split.any())
            return plan_bound(splitter, limits, buckets, beliefs, guides)

        price = PRICE._replace(repeats=2, message_bytes=32) if beliefs else PRICE
        self._buckets, self._bound = splitter.fit(
            write, price, limits, _SECONDS, ibound, _MEMORY_SHARE
        )
        self._remainder, self.plan = None, self._bound
        if self._maximises:
            self._remainder = plan_remainder(splitter, int((draft.rank == 0).sum()), False, limits)
        elif self._buckets.is_split.any():
            bits, held = math.log2(self._buckets.entries.max()), self._bound.peak_bytes
            self._remainder = largest_remainder(splitter, ibound, bits, False, limits, held)
        if self._remainder:
            self.plan = self._bound.after(self._remainder)

    def solve(self, request: Request, perform: Perform) -> Bounds:
        answer = perform(self._bound, request)
        upper, beliefs = answer.totals.item(), answer.beliefs.copy()
        if self._remainder is None or upper == -math.inf:
            return Bounds(upper, upper, np.empty(0, np.int64), beliefs)
        search = Search(self._remainder, self._threads)
        search.follow(self._buckets, answer, _BACKTRACKING_SECONDS, any_will_do=True)
        lower = search.lower
        if search.upper == -math.inf:
            upper = search.upper
        elif not self._maximises:
            cutset = self._remainder.conditioned
            lower = max(lower, _mean_field(self._draft.model, cutset, search.states))
        return Bounds(lower, max(lower, upper), search.states, beliefs)


def _mean_field(model: Factors, cutset: list[int], states: Ints) -> float:
    """log2 of the bound of independent variables, climbing from the cutset's given states."""
    first = np.append(0, model.cards.cumsum())
    chances = (1 / model.cards).repeat(model.cards)
    for variable in cutset:
        chances[first[variable] : first[variable + 1]] = 0.0
        chances[first[variable] + states[variable]] = 1.0
    with np.errstate(divide="ignore"):
        logs = model._replace(values=np.log2(model.values))
    field = Field(first, chances, floats(len(chances)), ints(model.variables))
    users = Scopes(ints(model.variables + 2), np.empty_like(model.scopes.variables))
    work = int(np.diff(model.scopes.start) ** 2 @ np.diff(model.start))
    expect_interpreted_seconds(work * 1e-5)
    return climb(logs, users, field, min(_MEAN_FIELD_WORK // (work + 1), _MEAN_FIELD_SWEEPS))
