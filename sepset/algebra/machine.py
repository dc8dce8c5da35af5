"""Running one tape: its arena, and the pauses at which Python takes over."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sepset.algebra import large_steps
from sepset.algebra.helpers import NO_HELPERS, Helpers
from sepset.algebra.kernels import costs
from sepset.algebra.kernels import records as op
from sepset.algebra.kernels.barren import Pruning
from sepset.algebra.kernels.counts import Counts
from sepset.algebra.kernels.records import (
    MAX_AXES,
    PANEL,
    TILE,
    WORDS,
    Draws,
    Nest,
    NestSize,
    Tables,
)
from sepset.algebra.kernels.run import Cursor, Execution, LoadedTape, Loops, Rows, run
from sepset.algebra.kernels.scaling import measure
from sepset.algebra.tape import Deferred, Port, Tape
from sepset.algebra.values import Answer, Input, Request, Table
from sepset.native import Bound, Ints, expect_interpreted_seconds, floats, ints

if TYPE_CHECKING:
    from sepset.native.aside import Aside

_VAST_ENTRIES = 1 << 26  # beyond this, even one pass over a table could keep Ctrl-C waiting
_LARGE_STEPS = {op.SHARED_STEP: large_steps.share, op.MATRIX_STEP: large_steps.multiply}
_NO_INTS, _NO_FLOATS = ints(0), floats(0)
_NO_COUNTS = Counts(0, _NO_INTS, _NO_FLOATS, _NO_FLOATS)

Digits = tuple[Sequence[int], Sequence[int]]  # of a range's first and last assignment


class Transfer(NamedTuple):
    """A pause: the machine has a table to `take`, or needs one to be given."""

    sends: bool
    port: Port


class Machine:
    """A tape and its working memory. It serves one run at a time: `begin`, `advance`, `answer`."""

    def __init__(
        self, tape: Tape, threads: int = 1, inputs: Sequence[int] = (), counts: Counts = _NO_COUNTS
    ) -> None:
        """`inputs` are the sources whose values come with each request."""
        self.tape, self._counts = tape, counts
        listing = self._listing = tape.listing
        self._variables = len(listing.cards)
        self._tables = _tables(tape)
        self._nest = _nest(self._variables)
        self._program = _program(tape, self._tables)
        self._loops = Loops(*np.ones((8, tape.depth + 1), np.int64))
        self._pruning = new_pruning(self._variables, listing.child)
        self._cursor = Cursor()
        self._helpers = Helpers(threads) if tape.shareable_seconds else NO_HELPERS
        self._inputs = dict(zip(inputs, inputs))
        if listing.sources is not None:
            here = {old: new for new, old in enumerate(listing.sources.tolist())}
            self._inputs = {old: here[old] for old in inputs if old in here}
        self._given: list[int] = list(self._inputs.values())
        self._draws = _NO_DRAWS
        self._columns: Ints | None = None
        self._form: tuple[int, int, int] | None = None
        self._aside = _aside() if tape.entries > _VAST_ENTRIES else None

    @property
    def work(self) -> int:
        """The products done since `begin`, with an allowance for each step."""
        return self._cursor.work

    @property
    def fixed(self) -> dict[int, int]:
        """The state of each variable that a finding or an open loop fixes just now."""
        variables = np.flatnonzero(self._tables.state >= 0).tolist()
        return dict(zip(self._global(variables), self._tables.state[variables].tolist()))

    def refill(self, tape: Tape) -> None:
        """Take the same tape with other numbers, and write only the tables that differ."""
        old, new, sources = self.tape.listing.values, tape.listing.values, self._program.sources
        assert isinstance(old, Deferred) and isinstance(new, Deferred)
        if self._aside:
            self._aside.finish()
        written = new.write_changes(old, sources.arena)
        sources.form[written], sources.exponent[written] = op.BOUNDED, 0.0
        measure(sources, 0, len(tape.listing.child))
        self.tape, self._listing = tape, tape.listing

    def begin(self, request: Request, digits: Digits | None = None) -> None:
        """Get ready for a request. A tape with ranged loops needs the range's `digits`."""
        findings, cursor = request.findings, self._cursor
        if self._aside:
            self._aside.finish()
        form = len(findings), request.width, request.draws
        if form != self._form:
            self._bind(*form)
        if request.columns is not self._columns:
            self._want(request.columns)
        self._request = request
        self._findings[:] = self._local(findings.T).T if self._is_part else findings
        cursor.row = cursor.work = self._nest.size.resume = 0
        cursor.at, cursor.in_logs = -1, request.in_logs
        if request.in_logs:
            self._beliefs.fill(-np.inf)
            self._totals.fill(-np.inf)
        if request.inputs or self._given:
            self._set_inputs(request)
        if digits:
            ranged = min(len(digits[0]), self.tape.depth)
            self._loops.first[:ranged] = digits[0][:ranged]
            self._loops.last[:ranged] = digits[1][:ranged]
        if request.draws:
            self._begin_draws(request)

    def advance(self, progress: Callable[[int], None] | None = None) -> Transfer | None:
        """Run to the next transfer, or to the end. `progress` hears `work`, and may raise."""
        while reason := self._aside.run(self._run) if self._aside else self._run():
            if reason == op.TRANSFER:
                kind, _, _, _, argument = self._instruction()
                return Transfer(kind == op.SEND, self._listing.ports[argument >> 1])
            self.serve(reason, progress)
        return None

    def serve(self, reason: int, progress: Callable[[int], None] | None = None) -> None:
        """Do what a run has paused for, if that is no transfer."""
        threads = self._helpers.board.threads
        if reason in _LARGE_STEPS:
            breathe = partial(progress, self._cursor.work) if progress else None
            _LARGE_STEPS[reason](self._tables.arena, self._nest, threads, breathe)
        elif reason == op.WANTS_HELPERS:
            self._helpers.call(self._tables.arena, self._nest)
        self._helpers.note(self._cursor.work)
        if progress:
            progress(self._cursor.work)

    def handles(self) -> tuple[Execution, Bound]:
        """For a kernel that takes the place of `advance`: the records, and the call that runs."""
        return self._execution, self._run

    def take(self) -> Table:
        """The table that the machine has paused to send. It is a view, good until `advance`."""
        _, _, table, _, argument = self._instruction()
        tables, axes = self._tables, self._axes(table)
        if argument & op.CHOICES:
            states = self._chosen[axes]
            return Table(self._global(axes), states.shape, states.ravel().astype(np.float64))
        live = int(tables.live[table])
        axes = [v for bit, v in enumerate(axes, 1 - len(axes)) if live >> -bit & 1]
        shape = tuple(tables.cards[axes].tolist())
        values = tables.arena[tables.start[table] :][: prod(shape)]
        exponent, in_logs = float(tables.exponent[table]), bool(tables.form[table] == op.LOGS)
        return Table(self._global(axes), shape, values, exponent, in_logs)

    def give(self, given: Table) -> None:
        """Fill the table that the machine has paused to receive."""
        _, table, _, _, argument = self._instruction()
        tables, axes = self._tables, self._axes(table)
        if argument & op.CHOICES:
            self._chosen[axes] = given.values.reshape(len(axes), self._draws.draws)
            return
        held = [v in given.variables for v in self._global(axes)]
        live = [v for v, is_held in zip(axes, held) if is_held]
        size = tables.cards[live].prod()
        if self._global(live) != given.variables or len(given.values) != size:
            raise ValueError(f"a table over {given.variables} came for one over {axes}")
        tables.arena[tables.start[table] :][:size] = given.values
        tables.live[table] = sum(is_held << bit for bit, is_held in enumerate(reversed(held)))
        tables.form[table] = op.LOGS if given.in_logs else op.BOUNDED
        tables.exponent[table] = given.exponent
        measure(tables, table, table + 1)

    def answer(self, tables: dict[int, Table]) -> Answer:
        """What the finished run found. Its arrays are views, good until `begin`."""
        request = self._request
        if not request.draws:
            return Answer(self._totals, self._beliefs, _NO_INTS, _NO_FLOATS, tables)
        chosen = self._chosen
        if self._is_part:
            chosen = request.findings.T.repeat(request.draws, 1)
            chosen[self._listing.variables] = self._chosen
        keys = self._draws.weight[: request.draws]
        if request.seed is not None and self.tape.depth:
            # With Gumbel noise, the largest key falls to each range in proportion to its weight.
            keys = keys + np.random.default_rng(request.seed).gumbel(size=len(keys)) / np.log(2)
        return Answer(self._totals, self._beliefs, chosen, keys, tables)

    def _bind(self, cases: int, width: int, draws: int) -> None:
        expect_interpreted_seconds(
            self.tape.seconds * (cases + draws) * costs.INTERPRETED_TAPE_SLOWDOWN
        )
        variables = self._variables
        self._form, self._columns = (cases, width, draws), None
        self._is_part = self._listing.variables is not None
        self._findings = np.empty((cases, variables), np.int64)
        self._beliefs, self._totals = np.zeros((cases, width)), floats(cases)
        self._rows = Rows(
            cases, self._findings, width, ints(variables), self._beliefs, self._totals
        )
        if draws:
            self._chosen = np.empty((variables, draws), np.int64)
            self._draws = _new_draws(self._chosen, self.tape.depth)
        self._execution = Execution(
            tables=self._tables,
            nest=self._nest,
            draws=self._draws,
            tape=self._program,
            loops=self._loops,
            pruning=self._pruning,
            rows=self._rows,
            counts=self._counts,
            board=self._helpers.board,
            cursor=self._cursor,
        )
        self._run = run.bind(self._execution)

    def _want(self, columns: Ints) -> None:
        self._columns = columns
        self._rows.column[:] = self._local(columns)
        self._cursor.stale = 1

    def _begin_draws(self, request: Request) -> None:
        earlier = request.chosen
        self._chosen[:] = self._findings.T if earlier is None else self._local(earlier)
        self._draws.stamp.fill(1)
        self._draws.weight.fill(-np.inf)
        self._draws.stream[0] = request.seed or 0
        self._cursor.clock = 1

    def _set_inputs(self, request: Request) -> None:
        self._program.absent[self._given] = 1
        self._given = []
        for source, values in request.inputs.items():
            if source in self._inputs:
                self._set_source(self._inputs[source], values)

    def _set_source(self, source: int, given: Input) -> None:
        sources = self._program.sources
        if not isinstance(given, Table):
            given = Table((0,), given.shape, given)
        sources.arena[sources.start[source] :][: len(given.values)] = given.values
        sources.form[source] = op.LOGS if given.in_logs else op.BOUNDED
        sources.exponent[source] = given.exponent
        measure(sources, source, source + 1)
        self._program.absent[source] = 0
        self._given.append(source)

    def _instruction(self) -> list[int]:
        return self._listing.code[(self._cursor.at - 1) * WORDS :][:WORDS].tolist()

    def _axes(self, table: int) -> list[int]:
        (start, variables), shape = self._listing.shapes, self._listing.shape[table]
        return variables[start[shape] : start[shape + 1]].tolist()

    def _local(self, by_variable: Ints) -> Ints:
        old = self._listing.variables
        return by_variable if old is None else by_variable[old]

    def _global(self, variables: list[int]) -> tuple[int, ...]:
        old = self._listing.variables
        return tuple(variables if old is None else old[variables].tolist())


def _new_draws(chosen: Ints, depth: int) -> Draws:
    variables, draws = chosen.shape
    return Draws(
        draws=draws,
        variables=variables,
        chosen=chosen,
        stamp=ints(draws),
        weight=floats((depth + 1) * draws),
        a_at=ints(draws),
        b_at=ints(draws),
        group=ints(draws),
        stream=ints(1),
    )


_NO_DRAWS = _new_draws(np.empty((0, 0), np.int64), 0)


def _aside() -> "Aside":
    from sepset.native.aside import Aside

    return Aside()


def _tables(tape: Tape) -> Tables:
    listing, count = tape.listing, len(tape.start)
    # Large tables are placed on cache lines, so the arena must begin on one.
    room = np.empty(tape.entries + 7)
    arena = room[-room.ctypes.data // 8 % 8 :] if tape.entries > 4096 else room
    if isinstance(listing.values, Deferred):
        listing.values.write(arena)
    else:
        arena[: len(listing.values)] = listing.values
    return Tables(
        cards=listing.cards,
        state=ints(len(listing.cards)),
        shapes=listing.shapes,
        shape=listing.shape,
        start=tape.start.copy(),
        live=ints(count),
        form=ints(count),
        exponent=floats(count),
        low=floats(count),
        high=floats(count),
        arena=arena,
    )


def new_pruning(variables: int, child: Ints) -> Pruning:
    """Room to find the barren ones among factors with these children."""
    return Pruning(
        variables=variables,
        factors=len(child),
        child=child,
        needed=ints(variables),
        dropped=ints(len(child)),
        uses=ints(variables),
        last_use=ints(variables),
        stack=ints(variables),
    )


def _nest(variables: int) -> Nest:
    slot = np.empty(variables, np.int64)
    slot.fill(-1)
    axes, tile = np.empty((7, MAX_AXES), np.int64), np.empty((3, 3 * TILE), np.int64)
    tile[:, ::TILE] = 0
    return Nest(
        size=NestSize(),
        slot=slot,
        variable=axes[0],
        extent=axes[1],
        out_stride=axes[2],
        a_stride=axes[3],
        b_stride=axes[4],
        outer=axes[5],
        digits=axes[6],
        tile_out=tile[0],
        tile_a=tile[1],
        tile_b=tile[2],
        panel=np.empty(PANEL),
    )


def _program(tape: Tape, tables: Tables) -> LoadedTape:
    listing = tape.listing
    count, length = len(listing.child), len(listing.code) // WORDS
    bounds = listing.shapes.start
    sources = tables._replace(
        start=tape.start,
        live=(1 << bounds[1 : count + 1] - bounds[:count]) - 1,
        form=ints(count),
        exponent=floats(count),
        low=floats(count),
        high=floats(count),
    )
    measure(sources, 0, count)
    return LoadedTape(
        length=length,
        tables=len(tape.start),
        prunes=listing.prunes,
        code=listing.code,
        partner=tape.partner,
        runs=ints(length),
        needed=ints(len(tape.start)),
        sources=sources,
        absent=ints(count),
    )
