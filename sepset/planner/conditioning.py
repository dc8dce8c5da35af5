"""Choosing cutset loops, so that a tree runs within a width and a number of table entries.

Tables that are small enough are stored, which parts the tree into regions whose costs add. Each
region that is still too large fixes variables until it fits, or until it falls into regions again.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepset.native import Floats, Ints
from sepset.planner.loops import Item, straight
from sepset.planner.regions import Region, TreeView

Mask = NDArray[np.bool_]

_WORTH_NESTING = 1.3  # a flat loop that multiplies the work by less is kept
_FREE_OF_COST = 1.1


class DoesNotFit(Exception):
    """No choice of variables brings a region within the limits."""


class Conditioner(NamedTuple):
    view: TreeView
    rank: Ints  # of each variable
    back: float  # the cost of the pass back, in passes; if any, it needs every table kept
    width: int | None
    stored_share: float  # of the room, for the tables between regions
    noise: "np.random.Generator | None" = None

    def fit(self, nodes: list[int], fixed: frozenset[int], room: float) -> list[Item]:
        """Items for connected nodes, whose tables may take `room` entries between them."""
        region = Region(self.view, nodes, fixed)
        free = region.free()
        if self._fits(region, free, room):
            return list(nodes)
        return self._fit_pieces(region, free, fixed, room, *self._store(region, free, room))

    def _fit_pieces(
        self, region: Region, free: Floats, fixed: frozenset[int], room: float, stored: Mask,
        held: float,
    ) -> list[Item]:  # fmt: skip
        items: list[Item] = []
        bag_sizes = dict(zip(region.nodes, region.bags.by_list(free).tolist()))
        for piece in region.pieces(stored.tolist()):
            if len(piece) == 1 and (self.width is None or bag_sizes[piece[0]] <= self.width + 1):
                items += piece
            else:
                items += self._condition(Region(self.view, piece, fixed), room - held)
        return items

    def _condition(self, region: Region, room: float) -> list[Item]:
        """The cheaper of one flat loop, and a shorter loop around smaller regions."""
        chosen, growth, fits = self._choose(region, room)
        options = []
        if fits:
            options.append(self._loop(list(region.nodes), self._needed(region, chosen, room), room))
        if not fits or growth[-1] > _WORTH_NESTING:
            cheap = sum(factor <= _FREE_OF_COST for factor in growth) - 1
            options += self._nested(region, chosen, cheap, room)
        if not options:
            raise DoesNotFit
        return min(options, key=lambda items: self._seconds(items, region.fixed))

    def _nested(
        self, region: Region, chosen: list[int], first: int, room: float
    ) -> list[list[Item]]:
        """A loop over the fewest of the chosen variables that lets the region fall apart."""
        for count in range(first, len(chosen) + 1):
            free, fixed = region.free(chosen[:count]), region.fixed.union(chosen[:count])
            if self._fits(region, free, room):
                break
            stored, held = self._store(region, free, room)
            seconds = dict(zip(region.nodes, region.seconds(free).tolist()))
            loads = [sum(map(seconds.__getitem__, p)) for p in region.pieces(stored.tolist())]
            if len(loads) > 1 and (max(loads) < 0.9 * sum(loads) or count == len(chosen)):
                try:
                    items = self._fit_pieces(region, free, fixed, room, stored, held)
                except DoesNotFit:
                    continue
                return [self._loop(items, chosen[:count], room)]
        return []

    def _loop(self, items: list[Item], variables: list[int], room: float) -> list[Item]:
        recomputes = self.back and room < math.inf
        if not variables:
            return [straight(items)] if recomputes else items
        nested = self.view.nest(items, variables)
        return [straight(nested)] if recomputes and len(nested) > 1 else nested

    def _seconds(self, items: list[Item], fixed: frozenset[int]) -> float:
        return sum(self.view.seconds(item, fixed, self.back) for item in items)

    def _choose(self, region: Region, room: float) -> tuple[list[int], list[float], bool]:
        """Fix variables one by one, each the most relief for its added work.

        Returns them, the factor by which each prefix multiplies the work, and whether they suffice.
        """
        free = region.free()
        # Fixing a variable takes it outside every step of the region, which its rank must allow.
        allowed = self.rank[region.variables] >= self.view.rank[region.nodes[-1]]
        chosen, growth, turns, first = list[int](), [1.0], 1.0, region.seconds(free).sum()
        while not self._fits(region, free, room):
            seconds = region.seconds(free)
            untouched = 1 - region.bags.by_variable(seconds) / seconds.sum()
            added = np.log1p((region.cards - 1) * np.maximum(untouched, 0))
            score = self._relief(region, free, added) * free * allowed
            if self.noise:
                score *= np.exp(0.2 * self.noise.standard_normal(len(score)))
            best = int(score.argmax())
            if score[best] <= 0:
                return chosen, growth, False
            free[best], turns = 0.0, turns * region.cards[best]
            chosen.append(int(region.variables[best]))
            growth.append(turns * region.seconds(free).sum() / first)
        return chosen, growth, True

    def _relief(self, region: Region, free: Floats, added: Floats) -> Floats:
        if not self._is_narrow(region, free):
            excess = np.maximum(region.bags.by_list(free) - (self.width or 0) - 1, 0)
            return region.bags.by_variable(excess) / (np.log(region.cards) + added)
        entries = region.entries(free)
        weight = entries if self.back else (entries / entries.max()) ** 2
        held = region.scopes.by_variable(weight) / weight.sum()
        return -np.log1p(-held * (1 - 1 / region.cards)) / (added + 0.01)

    def _needed(self, region: Region, chosen: list[int], room: float) -> list[int]:
        """Drop the variables that later ones have made needless."""
        needed = chosen
        for variable in chosen[:-1]:
            fewer = [other for other in needed if other != variable]
            if self._fits(region, region.free(fewer), room):
                needed = fewer
        return needed

    def _is_narrow(self, region: Region, free: Floats) -> bool:
        return self.width is None or region.bags.by_list(free).max() <= self.width + 1

    def _fits(self, region: Region, free: Floats, room: float) -> bool:
        return self._is_narrow(region, free) and self._need(region, region.entries(free)) <= room

    def _need(self, region: Region, entries: Floats) -> float:
        """The most entries alive at once: a step's tables, and with a pass back, all the others."""
        step = (entries + np.bincount(region.parents, entries, len(entries))).max()
        return float(entries.sum() + step if self.back else step)

    def _store(self, region: Region, free: Floats, room: float) -> tuple[Mask, float]:
        """Which nodes' tables to hold between regions, and the room that they take."""
        entries, share = region.entries(free), room * self.stored_share
        stored = entries <= (share / 3 if not self.back else share / 2)
        if self.width is not None:
            stored &= region.scopes.by_list(free) <= self.width
        if self.back and self._need(region, entries * stored) > share:
            stored = self._checkpoints(region, entries, stored, share)
        stored[-1] = True
        return stored, self._need(region, entries * stored)

    def _checkpoints(self, region: Region, entries: Floats, allowed: Mask, room: float) -> Mask:
        """Store a table once those below it, back to the last stored, are many times its size."""
        sizes, parents, may = entries.tolist(), region.parents.tolist(), allowed.tolist()
        negligible = room / (8 * len(sizes))
        best, low, high = np.zeros(len(sizes), bool), 0.0, math.log2(max(sum(sizes), 2)) + 1
        for _ in range(10):
            middle = (low + high) / 2
            below, stored, ratio = [0.0] * len(sizes), [], 2**middle
            for place, size in enumerate(sizes):
                weight = below[place] + size
                stored.append(may[place] and (size <= negligible or weight >= ratio * size))
                below[parents[place]] += 0.0 if stored[-1] else weight
            if self._need(region, entries * stored) <= room:
                best, high = np.array(stored), middle
            else:
                low = middle
        return best
