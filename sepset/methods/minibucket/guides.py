"""Guides: the tables by which a search or a sampler chooses one variable after another."""

from collections.abc import Collection, Iterator
from itertools import accumulate

import numpy as np

from sepset.algebra.kernels.records import UNIT, Scopes
from sepset.algebra.large_steps import on_threads
from sepset.algebra.values import Table
from sepset.methods.kernels.records import Guide
from sepset.methods.minibucket.buckets import MiniBuckets
from sepset.methods.minibucket.weighted import message_key, shift_key
from sepset.model.graph import topological_order
from sepset.native import Floats
from sepset.planner.kernels.records import Factors
from sepset.planner.simplify.simplified import SimplifiedModel

_PIECE = 1 << 18  # entries
_Group = tuple[list[int], int]  # the tables of a mini-bucket, and its message
_Level = tuple[int, list[_Group]]


def bucket_guide(
    model: Factors,
    buckets: MiniBuckets,
    tables: dict[int, Table],
    chosen: Collection[int],
    threads: int = 1,
) -> Guide:
    """For the `chosen` variables, which are the last to be eliminated. It empties `tables`.

    Variables below which every bucket is whole come last. Their bounds are exact, so a search
    needs to branch on them only at a leaf that is the best so far.
    """
    found = [tables.pop(message_key(bucket)) for bucket in range(buckets.count)]
    is_loose = [*buckets.is_split.tolist(), False]
    loose: list[_Level] = []
    exact: list[_Level] = []
    for variable, group in buckets.by_variable():
        groups = []
        for bucket in group:
            is_loose[buckets.parent[bucket]] |= is_loose[bucket]
            members = buckets.members[bucket]
            if len(group) > 1:
                members = [*members, model.factors + len(found)]
                found.append(tables.pop(shift_key(bucket)))
            groups.append((members, model.factors + bucket))
        if variable in chosen:
            (loose if is_loose[group[0]] else exact).append((variable, groups))
    return _guide(model, loose[::-1] + exact[::-1], found, threads)


def prior_guide(simplified: SimplifiedModel) -> Guide:
    """Each variable of a Bayesian network by its own table. No shortcuts may have been taken."""
    model, home = simplified.model, np.append(simplified.reduction.coding.home, -1)
    children = home[simplified.original.child[simplified.reduction.factors]].tolist()
    table = {child: factor for factor, child in enumerate(children) if child >= 0}
    scopes = model.scopes.tuples(model.factors)
    parents = [[v for v in scopes[table[child]] if v != child] for child in range(model.variables)]
    order, _ = topological_order(parents, simplified.names)
    return _guide(model, [(variable, [([table[variable]], UNIT)]) for variable in order], [])


def _guide(model: Factors, levels: list[_Level], found: list[Table], threads: int = 1) -> Guide:
    groups = [group for _, its_groups in levels for group in its_groups]
    scopes = [*model.scopes.tuples(model.factors), *[table.variables for table in found]]
    sizes = [len(table.values) for table in found]
    start = np.append(model.start[:-1], np.cumsum([len(model.values), *sizes]))
    own = Table((0,), model.values.shape, model.values)
    logs = _logs_end_to_end([own, *found], threads)
    first_member, members = Scopes.of([tables for tables, _ in groups])
    return Guide(
        levels=len(levels),
        variable=np.array([variable for variable, _ in levels], np.int64),
        first_group=np.cumsum([0, *[len(its_groups) for _, its_groups in levels]]),
        first_member=first_member,
        members=members,
        message=np.array([message for _, message in groups], np.int64),
        cards=model.cards,
        scopes=Scopes.of(scopes),
        start=start,
        logs=logs,
        scores=np.empty(model.cards.max(initial=0)),
    )


def _logs_end_to_end(tables: list[Table], threads: int) -> Floats:
    ends = list(accumulate(len(table.values) for table in tables))
    logs = np.empty(ends[-1])
    pieces = iter(  # threads draw from one iterator, which the GIL guards
        [
            (table, logs[end - len(table.values) : end], first)
            for table, end in zip(tables, ends)
            for first in range(0, len(table.values), _PIECE)
        ]
    )

    def work(_: int) -> Iterator[None]:
        with np.errstate(divide="ignore"):
            for table, place, first in pieces:
                values, out = table.values[first : first + _PIECE], place[first : first + _PIECE]
                np.add(values if table.in_logs else np.log2(values, out=out), table.exponent, out)
                yield

    on_threads(work, min(threads, len(logs) // _PIECE + 1), breathe=None)
    return logs
