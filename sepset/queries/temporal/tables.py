"""Steps in, from a data frame or a CSV file, and results out in either form."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

import numpy as np

from sepset.actors.progress import SHOWN_FROM
from sepset.errors import QueryError, Refused
from sepset.formats.data.cases import csv_block, csv_rows, text_output
from sepset.formats.files import AnyPath, as_path
from sepset.methods.temporal.runner import Solved
from sepset.methods.temporal.slices import (
    BEST_PATH,
    FILTER,
    LIKELIHOOD,
    SMOOTH,
    Question,
    always_known,
    interface_after,
)
from sepset.methods.temporal.stream import Position, Runners, Stream, question_for
from sepset.model.dynamic import DynamicNetwork
from sepset.model.wording import nearest, quoted
from sepset.native import Floats
from sepset.planner import Plan
from sepset.queries.batch.columns import ColumnRoles
from sepset.queries.batch.sources import CaseBlock, CaseSource, FileSource, open_source
from sepset.queries.batch.tables import check_csv_target
from sepset.queries.options import labels_in
from sepset.queries.results import Run
from sepset.queries.room import require_room
from sepset.queries.solver import Context
from sepset.queries.temporal.likelihood import Likelihood
from sepset.queries.temporal.questions import check_options, question_of, targets_of
from sepset.queries.temporal.sequences import (
    Gathered,
    gather,
    impossible_step,
    sequence_column,
    step_blocks,
)
from sepset.queries.temporal.solving import Workload, check_time, runner_limits
from sepset.queries.temporal.tracker import Tracker
from sepset.queries.temporal.unrolled import Unrolled, can_unroll
from sepset.units import LOG10_2

if TYPE_CHECKING:
    import pandas

_TABULAR = (FILTER, SMOOTH, BEST_PATH)
_ALWAYS_ALLOWED = 1 << 24  # entries of a result
_WIDE_INTERFACE = 1 << 16  # entries, from which unrolling may be quicker
_SWEPT_ENTRY_SECONDS = 2e-8  # of such an interface, at each step


class Sequencer:
    """An engine's plans for the steps of its dynamic network."""

    def __init__(self, net: DynamicNetwork, context: Context) -> None:
        check_options(context.options)
        self.net, self.context, self.limits = net, context, runner_limits(context)
        self.runners = Runners(net, self.limits)
        self._types: dict[str, pandas.CategoricalDtype] = {}

    def reader(
        self, goal: str, variables: Iterable[str] | None, sequence: Any, ignore: Any
    ) -> "StepReader":
        if goal == BEST_PATH and variables is not None:
            raise QueryError("The best path is of all the variables, so name none.")
        return StepReader(self, goal, targets_of(self.net, variables), sequence, labels_in(ignore))

    def state_type(self, name: str) -> "pandas.CategoricalDtype":
        import pandas

        if name not in self._types:
            self._types[name] = pandas.CategoricalDtype(list(self.net.variables[name].states))
        return self._types[name]

    def solve(self, question: Question, gathered: Gathered) -> tuple[Solved, Plan]:
        net, steps = self.net, gathered.steps
        known = always_known(net, question.observed, steps.codes, steps.bounds[:-1])
        question = question._replace(known=known)
        is_short = len(steps.bounds) > 1 and can_unroll(net, question.goal, steps)
        axes = interface_after(net, question, net.settles)
        entries = math.prod(net.cards[net.index[name]] for name, _ in axes)
        if is_short and entries >= _WIDE_INTERFACE:
            with suppress(Refused):  # by its forecast, which a sweep would beat
                return self._unrolled(question, gathered, min(entries, 1 << 60))
        try:
            runner = self.runners.of(question)
            work = Workload(runner, steps, self.context)
        except Refused:
            if not is_short:
                raise
            return self._unrolled(question, gathered, math.inf)
        return work.solve(runner.tables), runner.plan

    def _unrolled(
        self, question: Question, gathered: Gathered, rival_entries: float
    ) -> tuple[Solved, Plan]:
        options, longest = self.context.options, np.diff(gathered.steps.bounds).max()
        limit = min(options.time_limit, longest * rival_entries * _SWEPT_ENTRY_SECONDS)
        context = self.context._replace(options=options._replace(time_limit=limit))
        unrolled = Unrolled(self.net, question, context)
        return unrolled.solve(gathered.steps), unrolled.plan


class _Opened(NamedTuple):
    source: CaseSource
    roles: ColumnRoles
    question: Question
    sequence: int | None  # the place of the column that tells them apart

    @property
    def can_stream(self) -> bool:
        is_one_file = isinstance(self.source, FileSource) and self.sequence is None
        return is_one_file and self.question.goal in (FILTER, LIKELIHOOD)


class StepReader:
    """One call of a query."""

    def __init__(
        self,
        owner: Sequencer,
        goal: str,
        targets: tuple[int, ...],
        sequence: Any,
        ignore: list[Any],
    ) -> None:
        self._owner, self._net, self._context = owner, owner.net, owner.context
        self._goal, self._targets, self._sequence, self._ignore = goal, targets, sequence, ignore

    def frame(self, steps: "pandas.DataFrame | AnyPath") -> "pandas.DataFrame":
        import pandas

        with self._open(steps) as opened:
            gathered, solved = self._solve_possible(opened)
        if isinstance(steps, pandas.DataFrame):
            passed = steps.iloc[:, opened.roles.passed] if opened.roles.passed else None
            index = steps.index
        else:
            cells = {place: gathered.cells(place) for place in opened.roles.passed}
            passed = pandas.DataFrame(cells) if cells else None
            index = pandas.RangeIndex(len(solved.results))
        results, names = gathered.in_source_order(solved.results), self._result_names(opened)
        if self._goal == BEST_PATH:
            frame = pandas.DataFrame(
                dict(zip(names, self._paths(names, results))), index, copy=False
            )
        else:
            frame = pandas.DataFrame(results, index, names, copy=False)
        if passed is not None:
            frame = pandas.concat(
                [passed.set_axis(self._passed_names(opened), axis=1), frame], axis=1
            )
        if self._goal == BEST_PATH:
            frame.attrs["log10"] = float(solved.totals.sum() * LOG10_2)
        return frame

    def likelihood(self, steps: "pandas.DataFrame | AnyPath") -> Likelihood:
        started, options = perf_counter(), self._context.options
        with self._open(steps) as opened:
            if opened.can_stream:
                return self._streamed_likelihood(opened, started)
            gathered = gather(opened.source, opened.roles.observed, opened.sequence)
            solved, plan = self._owner.solve(opened.question, gathered)
        run = Run(options.backend, 0.0, perf_counter() - started)
        run = run._replace(**self._context.executor.take_usage()[1] or {})  # type: ignore[arg-type]
        result = Likelihood(float(solved.totals.sum() * LOG10_2), plan, run)
        result.sequences = dict(zip(gathered.labels or (), (solved.totals * LOG10_2).tolist()))
        for step in solved.failed[solved.failed >= 0][:1].tolist():
            result.impossible = gathered.place_of(opened.source, step)
        return result

    def tracker(self, steps: "pandas.DataFrame | AnyPath | None") -> Tracker:
        position = Position.first(self._net, question_of(self._net, FILTER, (), self._targets))
        if steps is not None:
            with self._open(steps) as opened:
                for block, stream, _, failed in self._streamed(opened):
                    _require_possible(opened.source, block, failed)
                    position = stream.position
        return Tracker(self._net, position, self._owner.limits)

    def csv(self, source: AnyPath, target: AnyPath | TextIO) -> int:
        if self._goal not in _TABULAR:
            goal = self._goal
            raise QueryError(f"There is no query {quoted(goal)} here. {nearest(goal, _TABULAR)}")
        check_csv_target(as_path(source), target)
        with text_output(target) as write, self._open(as_path(source)) as opened:
            names, count = self._result_names(opened), 0
            pending = "".join(csv_rows([*self._passed_names(opened), *names], ()))
            for passed, results in self._pieces(opened):
                write(pending + self._lines(names, passed, results))
                pending, count = "", count + len(results)
            write(pending)
        return count

    def _lines(self, names: list[str], passed: list[Any], results: Floats) -> str:
        if self._goal != BEST_PATH:
            return csv_block(passed, results)
        states = [path.tolist() for path in self._paths(names, results)]
        _, *lines = csv_rows((), [*passed, *states])
        return "".join(lines)

    @contextmanager
    def _open(self, steps: "pandas.DataFrame | AnyPath") -> Iterator[_Opened]:
        net, targets = self._net, self._targets
        with open_source(steps, net, added_columns=sum(net.cards[v] for v in targets)) as source:
            column = sequence_column(source, self._sequence)
            ignore = self._ignore + ([] if column is None else [source.header[column]])
            fate = "are not used" if self._goal == LIKELIHOOD else "pass through"
            roles = source.roles(targets, ignore, fate)
            observed = list(roles.observed.values())
            if self._goal == BEST_PATH:
                targets = tuple(sorted({*targets, *observed}))
            try:
                yield _Opened(
                    source, roles, question_of(net, self._goal, observed, targets), column
                )
            except BaseException:  # working memory may have stopped in the middle of a step
                self._owner.runners.clear()
                raise

    def _result_names(self, opened: _Opened) -> list[str]:
        if self._goal == BEST_PATH:
            return list(self._net.names_of(opened.question.targets))
        return opened.roles.results

    def _passed_names(self, opened: _Opened) -> list[Any]:
        """An ignored variable's column would have the name of its column of the best path."""
        taken = set(self._result_names(opened))
        labels = [opened.source.header[place] for place in opened.roles.passed]
        return [f"{label} (given)" if label in taken else label for label in labels]

    def _paths(self, names: list[str], results: Floats) -> "list[pandas.Categorical]":
        import pandas

        types = list(map(self._owner.state_type, names))
        return [
            pandas.Categorical.from_codes(
                column.astype(np.min_scalar_type(-len(own.categories))), dtype=own, validate=False
            )
            for column, own in zip(results.T, types)
        ]

    def _solve_possible(self, opened: _Opened) -> tuple[Gathered, Solved]:
        gathered = gather(opened.source, opened.roles.observed, opened.sequence)
        entries = gathered.steps.codes.shape[1] * len(self._result_names(opened))
        if entries > _ALWAYS_ALLOWED:
            what, remedy = f"A result of {entries:,} entries", "Ask about fewer variables or steps"
            require_room(8 * entries, self._context.options.memory, what, remedy)
        solved, _ = self._owner.solve(opened.question, gathered)
        self._context.executor.take_usage()
        for step in solved.failed[solved.failed >= 0][:1].tolist():
            raise impossible_step(gathered.place_of(opened.source, step))
        return gathered, solved

    def _pieces(self, opened: _Opened) -> Iterator[tuple[list[Any], Floats]]:
        """Some rows at a time: the columns that pass through, and the results."""
        if opened.can_stream:
            for block, _, results, failed in self._streamed(opened):
                _require_possible(opened.source, block, failed)
                yield list(map(block.cells, opened.roles.passed)), results
            return
        gathered, solved = self._solve_possible(opened)
        results, first = gathered.in_source_order(solved.results), 0
        for block in gathered.blocks:
            stop = first + len(block.origins)
            yield list(map(block.cells, opened.roles.passed)), results[first:stop]
            first = stop

    def _streamed(self, opened: _Opened) -> Iterator[tuple[CaseBlock, Stream, Floats, int]]:
        """Each block with its results, and the step of it that is impossible, or -1."""
        net, executor = self._net, self._context.executor
        position = Position.first(net, opened.question)
        with executor.progress(SHOWN_FROM) as show:
            for block in step_blocks(opened.source, opened.roles.observed):
                question = question_for(net, position, block.codes)
                stream = Stream(self._owner.runners, position, question)
                check_time(stream.runner, block.expected, self._context)
                yield block, stream, *stream.take_block(block.codes, executor.clock.check)
                position = stream.position
                if show:
                    show(position.steps / max(block.expected, position.steps))

    def _streamed_likelihood(self, opened: _Opened, started: float) -> Likelihood:
        log2, plan, where = 0.0, None, None
        for block, stream, _, failed in self._streamed(opened):
            log2, plan = stream.log2, stream.runner.plan
            if failed >= 0:
                where = opened.source.name_of(int(block.origins[failed]))
                break
        plan = plan or self._owner.runners.of(opened.question).plan
        result = Likelihood(log2 * LOG10_2, plan, Run("inline", 0.0, perf_counter() - started))
        result.impossible = where
        return result


def _require_possible(source: CaseSource, block: CaseBlock, failed: int) -> None:
    if failed >= 0:
        raise impossible_step(source.name_of(int(block.origins[failed])))
