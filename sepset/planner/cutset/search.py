"""The anytime search for cutset loops, and for trees that suit them."""

import math
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from sepset.algebra.kernels import costs
from sepset.native import Ints
from sepset.planner.cutset.conditioning import STORED_SHARES, Conditioner, DoesNotFit
from sepset.planner.cutset.loops import Loop, around, straight
from sepset.planner.effort import USUAL_SHARE
from sepset.planner.simplify.simplified import SimplifiedModel
from sepset.planner.task import Limits
from sepset.planner.tree.annealing import HEATS, Annealer
from sepset.planner.tree.search import random_stream
from sepset.planner.tree.view import TreeView

_SHARE_OF_RUN = 0.3
_SHARE_OF_LIMIT = 0.2
_WORTH_IMPROVING = 1.15  # times the seconds without loops
_WORTH_A_NEW_TREE = 1.5
_TRIES_ON_A_TREE = 4
_TRIES_WITHOUT_GAIN = 16
_SWEEPS = 300
_LEAST_GAIN = 0.02  # of the seconds
_HOPELESS = 10  # times the time limit


class Conditioned(NamedTuple):
    view: TreeView
    body: Loop
    seconds: float


class CutsetSearch:
    """Loops for one tree, whose tables may take `room` entries, inside a loop over `outer`."""

    def __init__(
        self,
        simplified: SimplifiedModel,
        limits: Limits,
        view: TreeView,
        room: float,
        outer: Sequence[int] = (),
    ) -> None:
        """Raises `DoesNotFit` if there are none."""
        self._simplified, self._limits, self._room, self._outer = simplified, limits, room, outer
        self._plain_seconds = view.tree.seconds * (1 + simplified.back)
        self.spent = 0.0  # seconds, by a count of the work
        self._noise = Random(limits.seed)
        self._conditioner = self._conditioner_for(view)
        for share in STORED_SHARES:
            if first := self._try(self._conditioner, share):
                self.best = first
                return
        raise DoesNotFit

    def improvements(self, *, new_trees: bool, share: float = 1.0) -> Iterator[Conditioned]:
        """Each better result, for a fraction of the time that the best would take to run.

        The search takes only this `share` of its usual effort.
        """
        stream, attempt, gained_at = random_stream(self._limits.seed), 0, 0
        while self.spent < share * self._budget() and attempt - gained_at < _TRIES_WITHOUT_GAIN:
            attempt += 1
            conditioner = self._conditioner
            costly = self.best.seconds > _WORTH_A_NEW_TREE * self._plain_seconds
            if new_trees and costly and attempt % _TRIES_ON_A_TREE == 0:
                conditioner = self._on_new_tree(stream) or conditioner
            else:
                conditioner.noise = self._noise
                conditioner.negligible = _LEAST_GAIN * self.best.seconds
            found = self._try(conditioner, self._noise.choice(STORED_SHARES))
            if found and found.seconds < (1 - _LEAST_GAIN) * self.best.seconds:
                self.best, self._conditioner, gained_at = found, conditioner, attempt
                yield found

    def _budget(self) -> float:
        limits, seconds = self._limits, USUAL_SHARE * self.best.seconds
        hopeless = self.best.seconds > _HOPELESS * limits.reach
        if hopeless or self.best.seconds < _WORTH_IMPROVING * self._plain_seconds:
            return 0.0
        wanted = limits.effort + min(_SHARE_OF_RUN * seconds, math.sqrt(seconds))
        return min(wanted, limits.most_effort, _SHARE_OF_LIMIT * limits.time_limit)

    def _on_new_tree(self, stream: Ints) -> Conditioner | None:
        """Anneal the best tree again, as if its heaviest loops' variables were not there."""
        model, rank = self._simplified.model, self._simplified.rank
        annealer = Annealer(model, rank, self.best.view.tree, self._heavy_cutset())
        if not annealer.can_run:
            return None
        self.spent += _SWEEPS * annealer.sweep_seconds
        tree = annealer.run(_SWEEPS, HEATS[0], stream, self._limits.clock.check)
        return self._conditioner_for(TreeView(model, tree))

    def _conditioner_for(self, view: TreeView) -> Conditioner:
        self.spent += costs.VIEW_NODE_SECONDS * view.tree.nodes
        return Conditioner(view, self._simplified.rank, self._simplified.back, self._limits)

    def _try(self, conditioner: Conditioner, share: float) -> Conditioned | None:
        view, conditioner.stored_share, conditioner.spent = conditioner.view, share, 0.0
        try:
            items = conditioner.fit(view.inner_nodes(), frozenset(self._outer), self._room)
        except DoesNotFit:
            return None
        finally:
            self.spent += conditioner.spent + costs.VIEW_NODE_SECONDS * view.tree.nodes
        body = straight(around(items, self._outer))
        return Conditioned(view, body, view.seconds(body, back=self._simplified.back))

    def _heavy_cutset(self) -> list[int]:
        """The outermost few variables on the way down through the costliest loops."""
        view, loop, variables = self.best.view, self.best.body, list[int]()
        while inner := [item for item in loop.items() if isinstance(item, Loop)]:
            loop = max(inner, key=lambda item: view.seconds(item, frozenset(variables)))
            variables += loop.variables
        return variables[: self._noise.randint(1, max(len(variables), 1))]
