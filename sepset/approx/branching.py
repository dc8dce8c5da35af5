"""The branch-and-bound method: a search that starts again with larger mini-buckets for as long as
they would cost less than it has spent."""

import math
from time import perf_counter

from sepset.approx.buckets import MOST_BITS, MiniBuckets, Splitter
from sepset.approx.remainder import plan_remainder
from sepset.approx.scheme import Perform, Scheme
from sepset.approx.search import Search
from sepset.approx.weighted import PRICE, plan_bound
from sepset.planner.task import Limits

_FIRST_BITS, _MORE_BITS = 10, 2
_MOST_SECONDS = 60.0  # for one set of mini-buckets
_WRITING_SECONDS = 3e-5  # for each mini-bucket and factor, to write its tape and its guide


class Branching:
    def __init__(self, splitter: Splitter, ibound: int | None, limits: Limits) -> None:
        self._splitter, self._ibound, self._limits = splitter, ibound, limits
        summed = int((splitter.draft.rank == 0).sum())  # the variables inside noisy nodes
        self._remainder = plan_remainder(splitter, summed, False, limits)

    @property
    def plan(self) -> Scheme:
        """That of the largest mini-buckets that the search may come to."""
        return self._round(MOST_BITS, _MOST_SECONDS)[1]

    def solve(self, perform: Perform, deadline: float) -> tuple[Search, Scheme]:
        """Returns the search as it ended, and the plan of its last mini-buckets."""
        search, bits = Search(self._remainder, self._limits.machine_workers), _FIRST_BITS
        buckets, scheme = self._round(bits, _MOST_SECONDS)
        seconds = self._worth(buckets)
        while True:
            search.follow(buckets, perform(scheme, scheme.request()), seconds, deadline)
            left = deadline - perf_counter()
            if search.is_finished or left <= 0:
                return search, scheme
            bits, seconds = self._next_bits(bits, buckets), math.inf
            larger, larger_scheme = self._round(bits, min(_MOST_SECONDS, left / 2))
            if larger.entries.sum() > buckets.entries.sum():
                buckets, scheme, seconds = larger, larger_scheme, self._worth(larger)

    def _next_bits(self, bits: int, buckets: MiniBuckets) -> int:
        """With many states, a few more bits may hold no further variable."""
        while (bits := bits + _MORE_BITS) < MOST_BITS:
            if self._splitter.split(self._ibound, bits).entries.sum() > buckets.entries.sum():
                return bits
        return MOST_BITS

    def _worth(self, buckets: MiniBuckets) -> float:
        items = buckets.count + self._remainder.model.factors
        return PRICE.seconds_for(buckets) + _WRITING_SECONDS * items

    def _round(self, bits: int, seconds: float) -> tuple[MiniBuckets, Scheme]:
        splitter, limits = self._splitter, self._limits

        def write(buckets: MiniBuckets) -> Scheme:
            scheme = plan_bound(splitter, limits, buckets)
            # The time limit ends this search, and never refuses it.
            return scheme.amended(
                peak_bytes=scheme.peak_bytes + self._remainder.peak_bytes,
                predicted_seconds=min(scheme.predicted_seconds, limits.time_limit),
            )

        return splitter.largest(write, PRICE, limits, seconds, self._ibound, bits)
