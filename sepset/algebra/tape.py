"""A tape: the instructions of one cluster, with a place in one arena for each of its tables."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from sepset.algebra.kernels import costs
from sepset.algebra.kernels.forecast import MARKS, SECONDS, forecast
from sepset.algebra.kernels.place import MAX_GAPS, Allocation, Extent, place
from sepset.algebra.kernels.records import CHOICES, SEND, WORDS, Instructions, Scopes
from sepset.native import Floats, Ints, floats, ints

COORDINATOR = -1


class Port(NamedTuple):
    """Where a table goes or comes from: a cluster of the same team, or the coordinator."""

    peer: int
    key: int  # both ends call the table by this


class Deferred(ABC):
    """A listing's values, left in the model until an arena or a wire needs them."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def write(self, out: Floats) -> None: ...

    @abstractmethod
    def write_changes(self, earlier: "Deferred", out: Floats) -> Ints:
        """Write over what `earlier` wrote for the same listing. Returns the sources written."""

    @abstractmethod
    def pieces(self) -> Iterator[Floats]:
        """The values in their order, a few MiB at a time."""

    @property
    def nbytes(self) -> int:
        return 8 * len(self)

    def __array__(self, dtype: object = None, copy: object = None) -> Floats:
        values = np.empty(len(self))
        self.write(values)
        return values


class Listing(NamedTuple):
    """Instructions over numbered tables; `kernels/records.py` lists the operations.

    The first tables are sources, whose `values` follow one another, and source i has shape i.
    Source 0 is the unit. Only an accumulator is written by more than one instruction.
    """

    cards: Ints
    shapes: Scopes
    shape: Ints  # of each table
    code: Ints
    values: Floats | Deferred
    value_start: Ints
    child: Ints  # of each source: the variable that may be pruned with it, or -1
    prunes: bool = False  # whether to look for barren variables in each row of findings
    ports: tuple[Port, ...] = ()
    # A part of a larger listing numbers its variables and sources anew. These are the old numbers.
    variables: Ints | None = None
    sources: Ints | None = None


class Tape(NamedTuple):
    listing: Listing
    start: Ints  # of each table in the arena
    partner: Ints  # of each LOOP, its END
    entries: int
    port_entries: int  # in all the tables that it sends or receives
    result_entries: int  # in those that it sends to the coordinator
    depth: int  # of the deepest loop
    products: float
    work: float  # the products, with an allowance for each step, as a machine counts them
    seconds: float  # on one thread
    shareable_seconds: float  # the part of that which enough threads would take away

    def seconds_on(self, threads: int) -> float:
        speed = 1 + costs.THREAD_GAIN * (threads - 1)
        return self.seconds - self.shareable_seconds * (1 - 1 / speed)


def assemble(listing: Listing) -> Tape:
    """Place the tables and predict the time."""
    instructions = _instructions(listing, listing.code)
    tables, length = len(listing.shape), instructions.length
    extent = Extent()
    room = Allocation(
        extent=extent,
        start=ints(tables),
        size=ints(tables),
        partner=ints(length),
        depth=ints(tables),
        death=ints(tables),
        next_dead=ints(tables),
        first_dead=ints(length),
        open_loops=ints(len(listing.cards)),
        gap_start=np.empty(MAX_GAPS, np.int64),
        gap_size=np.empty(MAX_GAPS, np.int64),
    )
    place(instructions, tables, len(listing.child), room)
    port_entries, result_entries = _traffic(listing, room.size) if listing.ports else (0, 0)
    products, work, seconds, shareable_seconds = _forecast(instructions)
    return Tape(
        listing=listing,
        start=room.start,
        partner=room.partner,
        entries=extent.entries,
        port_entries=port_entries,
        result_entries=result_entries,
        depth=extent.depth,
        products=products,
        work=work,
        seconds=seconds,
        shareable_seconds=shareable_seconds,
    )


def seconds_between(listing: Listing, first: int, stop: int) -> float:
    """The forecast for some instructions, which must close each loop that they open."""
    return _forecast(_instructions(listing, listing.code[first * WORDS : stop * WORDS]))[SECONDS]


def _instructions(listing: Listing, code: Ints) -> Instructions:
    return Instructions(len(code) // WORDS, code, listing.cards, listing.shapes, listing.shape)


def _forecast(instructions: Instructions) -> list[float]:
    figures, variables = floats(4), len(instructions.cards)
    forecast(instructions, ints(variables), ints(variables), floats(MARKS), figures)
    return figures.tolist()


def transfers(listing: Listing) -> list[tuple[int, bool, Port, int]]:
    """For each SEND and RECEIVE: its place, whether it sends, its port and its table's entries."""
    code, (start, variables), found = listing.code.reshape(-1, WORDS), listing.shapes, []
    for at in np.flatnonzero(code[:, 0] >= SEND).tolist():
        kind, out, a, _, argument = code[at].tolist()
        shape = listing.shape[out or a]
        cards = listing.cards[variables[start[shape] : start[shape + 1]]].tolist()
        entries = 0 if argument & CHOICES else prod(cards)
        found.append((at, kind == SEND, listing.ports[argument >> 1], entries))
    return found


def _traffic(listing: Listing, sizes: Ints) -> tuple[int, int]:
    code, entries, results = listing.code.reshape(-1, WORDS), 0, 0
    for kind, out, a, _, argument in code[code[:, 0] >= SEND].tolist():
        size = 0 if argument & CHOICES else int(sizes[out or a])
        entries += size
        results += size if kind == SEND and listing.ports[argument >> 1].peer == COORDINATOR else 0
    return entries, results
