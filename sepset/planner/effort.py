"""What a search has spent, and the running of its rounds on whatever workers there are."""

import math
from random import Random

from sepset.algebra.kernels import costs
from sepset.planner.attempts import Candidate, Round
from sepset.planner.task import Limits
from sepset.planner.tree.contraction import Contraction

USUAL_SHARE = 0.7  # of a run's time on one core, that it takes on a small machine
PATIENCE = 2.0  # seconds of search, after which a job that stays out of reach is given up
OUT_OF_REACH = 2  # times what the workers can do within the time limit
_SHARE_OF_LIMIT = 0.25  # that one search may take of the time limit
_WORTH_SHARING = 0.02  # seconds in a round
_CONDITIONING_POWER = 0.1  # of a table's excess over the memory; grids, which lose least, have this
_TABLES_HELD = 4


def hoped_seconds(tree: Contraction, passes: float, limits: Limits) -> float:
    """Of a run on one core, if the loops that bring it within memory are as good as any are."""
    excess = 8 * _TABLES_HELD * float(tree.sizes.entries.max()) / limits.budget
    return tree.seconds * passes * max(excess, 1) ** _CONDITIONING_POWER


class Effort:
    """Seconds of one core, by a count of the work.

    The rounds of a search follow from its seed and its results, never from the workers. Those only
    decide how many rounds fit in the time limit, so more of them never give a worse result.
    """

    def __init__(self, limits: Limits, spent: float = 0.0) -> None:
        self._limits, self.spent, self._waited = limits, spent, spent
        self._seeds: Random | None = None
        self.gained_at = spent

    def budget(self, earned: float) -> float:
        """`earned` is what one run of the best plan so far would justify."""
        return min(self._limits.effort + earned, self._limits.most_effort)

    def spend(self, seconds: float) -> None:
        """For work in the caller's own thread."""
        self.spent, self._waited = self.spent + seconds, self._waited + seconds
        self._limits.clock.check()

    def has_time_for(self, attempts: int, seconds_each: float) -> bool:
        wait = self._wait(attempts, seconds_each)
        return self._waited + wait <= _SHARE_OF_LIMIT * self._limits.time_limit

    def is_in_reach(self, run_seconds: float) -> bool:
        return run_seconds <= self._limits.reach

    def is_hopeless(self, before: float, after: float) -> bool:
        """Whether a run would stay out of reach after three more gains such as this one."""
        hoped = after * (after / before) ** 3
        return self.spent > PATIENCE and not self.is_in_reach(hoped / OUT_OF_REACH)

    def run(self, round_: Round) -> tuple[Candidate, ...]:
        """Give a round its seed, and make its attempts. Returns the best of them."""
        limits, seconds = self._limits, round_.attempts * round_.seconds_each
        self._seeds = self._seeds or Random(limits.seed)
        round_ = round_._replace(seed=self._seeds.getrandbits(62))
        self.spent += seconds
        self._waited += self._wait(round_.attempts, round_.seconds_each)
        if limits.share_out and limits.workers > 1 and seconds > _WORTH_SHARING:
            return limits.share_out(round_)
        return round_.run_here(limits.clock.check)

    def _wait(self, attempts: int, seconds_each: float) -> float:
        turns = math.ceil(attempts / self._limits.workers)
        return turns * seconds_each + costs.ANNEAL_ROUND_SECONDS
