"""What a plan is asked for, and the limits within which it must do it."""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal, NamedTuple

from sepset.errors import Refused
from sepset.hardware import default_memory
from sepset.native import Ints, ints
from sepset.planner.clock import Clock
from sepset.planner.kernels.records import KEPT, MAXIMISED
from sepset.units import bytes_text

if TYPE_CHECKING:
    from sepset.planner.attempts import ShareOut

DAY = 86_400.0
# The seeds that an unseeded engine picks. A float holds each exactly, so JSON keeps them.
FRESH_SEEDS = range(1 << 52, 1 << 53)


class Task(NamedTuple):
    """A query with its names and values taken out. Variables are the model's numbers.

    Every variable is summed, except that the `maximised` ones are then maximised, and the `kept`
    ones are the axes of the result. Beyond the total, the `output` is a belief for each target,
    choices for the maximised variables (samples, if there are none), or every factor's derivative.
    """

    output: Literal["total", "beliefs", "choices", "gradients"] = "total"
    findings: Mapping[int, int] = MappingProxyType({})  # built in; requests may add others
    targets: tuple[int, ...] | None = None  # requests concern only these; None is all
    maximised: tuple[int, ...] = ()
    kept: tuple[int, ...] = ()
    inputs: tuple[tuple[int, ...], ...] = ()  # scopes of further factors, which requests fill

    def ranks(self, variables: int) -> Ints:
        rank = ints(variables)
        if self.maximised:
            rank[list(self.maximised)] = MAXIMISED
        if self.kept:
            rank[list(self.kept)] = KEPT
        return rank

    def __reduce__(self) -> tuple[type["Task"], tuple[object, ...]]:
        return Task, tuple(self._replace(findings=dict(self.findings)))


class Limits(NamedTuple):
    memory: int | None = None  # bytes for tables on one machine; None is this machine's default
    width: int | None = None
    clusters: int | Literal["cliques"] | None = None
    workers: int = 1  # cores in all
    machine_workers: int = 1  # of which this many share one machine's memory
    remote: bool = False  # workers are other processes
    seed: int = 0
    time_limit: float = DAY
    effort: float = 0.0  # seconds of search beyond what one run would justify
    most_effort: float = math.inf  # seconds of one search
    ceiling: float = math.inf  # seconds a pass, beyond which a plan is not wanted
    machines: int = 1
    resumable: bool = False  # a long run must come in pieces that a checkpoint can save
    clock: Clock = Clock()  # of the call at hand; by default it never runs out
    share_out: "ShareOut | None" = None  # runs a round of the search on the workers

    @property
    def reach(self) -> float:
        """The seconds of one core that are worth planning for. A longer job counts on zeros."""
        return self.workers * min(self.time_limit, 365 * DAY)

    @property
    def budget(self) -> int:
        return self.memory or default_memory()


def refuse_large_result(entries: float, memory: int) -> None:
    if 8 * entries > memory:
        raise Refused(
            f"The result has {entries:,.0f} entries, which take {bytes_text(8 * entries)}, but the "
            f"memory budget is {bytes_text(memory)}. Ask about fewer variables, or raise memory."
        )
