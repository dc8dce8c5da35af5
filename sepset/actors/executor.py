"""Carrying work out: in the caller's thread where that is quickest, else through the hosts."""

import math
import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, cast

import numpy as np

from sepset.actors import forks
from sepset.actors.coordinator import ranges
from sepset.actors.progress import SHOWN_FROM, Status, progress_bar, status_line
from sepset.actors.transports import open_transport
from sepset.actors.transports.ray.session import has_cluster
from sepset.actors.turns import turn_on
from sepset.actors.warm_machines import WarmMachines
from sepset.algebra.kernels import costs
from sepset.algebra.machine import Machine
from sepset.algebra.values import Answer, Request, Table
from sepset.cluster.state import copied
from sepset.cluster.subproblems import (
    Arguments,
    Cancelled,
    Monitor,
    Result,
    Subproblems,
    merged,
    solve_next,
)
from sepset.errors import Refused
from sepset.hardware import ALWAYS_AVAILABLE, usable_cores
from sepset.native import expect_interpreted_seconds
from sepset.planner.clock import GRACE_SECONDS, Clock
from sepset.planner.plan import TapePlan
from sepset.planner.task import Limits

if TYPE_CHECKING:
    from sepset.actors.checkpoint import Checkpoint
    from sepset.actors.coordinator.driver import Driver
    from sepset.actors.coordinator.workload import Workload
    from sepset.actors.pace import Pace
    from sepset.planner.attempts import Candidate, Round

_PRODUCT_SECONDS = costs.STEP_SECONDS / costs.STEP_OVERHEAD
_WORTH_THREADS = 2e-3  # seconds of work
_TRIAL_SECONDS = 0.02  # for which subproblems run in the caller's thread, in case they are few
_WORTH_STARTING = 1.0  # seconds of planning, for which remote workers are started
Counts = dict[str, int]  # of actors, messages, message_bytes, retries and resumed_subproblems
Progress = Callable[[float], None] | None


class Resources(NamedTuple):
    """Where work runs. `Engine` describes each."""

    backend: str = "inline"
    workers: int | None = None
    address: str | None = None
    checkpoint: str | None = None
    progress: bool | None = None


@dataclass(frozen=True)
class Outcome(Generic[Result]):
    so_far: Result | None  # the merged results; None if no subproblem gave one
    left: list[tuple[int, int]]  # the first and stop of each range that the deadline cut off

    def whole(self) -> Result | None:
        """For work such as a sum, of which a part is no answer."""
        if self.left:
            count = sum(stop - first for first, stop in self.left)
            raise Refused(
                f"The time limit came with {count:,} subproblems left. Raise time_limit, or use "
                "more workers. With a checkpoint, the next run goes on from where one stops."
            )
        return self.so_far


class Executor:
    """Holds an engine's working memory, its actors and its checkpoint. One run at a time."""

    def __init__(self, resources: Resources, limits: Limits) -> None:
        """`limits` are the user's own; what the workers are like is added here."""
        self.resources = resources
        cores, is_resumable = resources.workers or usable_cores(), resources.checkpoint is not None
        self._is_direct = resources.backend == "inline" and not is_resumable
        self.clock = Clock(limits.time_limit)
        self.turn = turn_on(self.clock)  # hold it for the whole of a user's call
        self._limits = limits._replace(
            workers=cores,
            machine_workers=cores,
            remote=not self._is_direct,
            resumable=is_resumable,
            clock=self.clock,
            share_out=partial(_make_attempts, weakref.ref(self)),  # a cycle would keep workers up
        )
        self._check_time = self.clock.check
        self.checkpoint: Checkpoint | None = None
        if resources.checkpoint:
            self.checkpoint = _open_checkpoint(resources.checkpoint, limits.budget)
        self._machines = WarmMachines()
        self._driver: Driver | None = None
        self._seconds = 0.0
        self._counts: Counts | None = None

    @property
    def deadline(self) -> float:
        """Of the call at hand, by `perf_counter`. Runs and planning are stopped soon after it."""
        return self.clock.deadline

    @deadline.setter
    def deadline(self, deadline: float) -> None:
        self.clock.ends = deadline

    def limits(self) -> Limits:
        """With what the planner must know of the workers. Only a running cluster is contacted."""
        if self.resources.backend == "ray" and has_cluster(self.resources.address):
            return self._usable_driver().transport.limits(self._limits)
        return self._limits

    def start(self) -> None:
        """Start Ray or the worker processes ahead of the first run."""
        if self.resources.backend != "inline":
            self._usable_driver().start()

    def run(self, plan: TapePlan, request: Request) -> Answer:
        """The answer may point into working memory, and is good until the next run."""
        if plan.predicted_seconds < SHOWN_FROM:
            if self._is_direct and plan.is_one_run and len(request.findings) == 1:
                return self.run_here(plan, request)
            return self._run(plan, request, None)
        with self.progress(plan.predicted_seconds) as show:
            return self._run(plan, request, show)

    def run_here(self, plan: TapePlan, request: Request, show: Progress = None) -> Answer:
        """`run` for a plan of one tape, in this thread whatever the backend, and never saved."""
        tape = plan.stages[0].tapes[0]
        machine = self._machines.get(id(tape.start)) or self._new_machine(plan)
        tables: dict[int, Table] = {}
        report = partial(self._report, show, machine) if show else self._check_time
        try:
            if machine.tape is not tape:
                machine.refill(tape)
            machine.begin(request)
            while transfer := machine.advance(report):
                tables[transfer.port.key] = copied(machine.take())
        except BaseException:  # Ctrl-C may have stopped it in the middle of a step
            self._machines.drop(id(tape.start))
            raise
        self._seconds += machine.work * _PRODUCT_SECONDS
        return machine.answer(tables)

    def share_out(
        self,
        work: Subproblems[Any, Arguments, Result] | Sequence[Subproblems[Any, Arguments, Result]],
        arguments: Arguments,
        *,
        deadline: float = math.inf,
        watch: Callable[[Outcome[Result]], None] | None = None,
    ) -> Outcome[Result]:
        """Solve every subproblem and merge the results, stopping at the earlier `deadline`.

        Workers keep the data for further calls with the same objects. Several objects of one class
        are shares of large data: each stays on one worker, and their numbers follow one another.
        `watch` hears of the outcome so far now and then, in place of a progress bar.
        """
        shares = (work,) if isinstance(work, Subproblems) else tuple(work)
        count, forecasts = sum(share.count for share in shares), [s.seconds for s in shares]
        seconds = math.inf if None in forecasts else sum(cast(list[float], forecasts))
        solved, result, started = 0, None, perf_counter()
        if self._is_direct and not _TRIAL_SECONDS < seconds < math.inf:
            solved, result = self._try_here(shares, arguments)
        done: ranges.Ranges = (0, solved) if solved else ()
        if solved < count:
            from sepset.actors.coordinator import subproblem_workload as general

            self._machines.make_room(
                self._limits.workers * max(share.working_bytes for share in shares)
            )
            is_remote = self.resources.backend != "inline"
            make = partial(general.SubproblemSchedule, shares, self.limits(), is_remote)
            schedule = self._usable_driver().schedule(shares, make)
            workload = general.SubproblemWorkload(schedule, arguments, general.Tally(done, result))
            tell = (lambda _: watch(_outcome(*workload.ledger, count))) if watch else None
            with nullcontext(tell) if tell else self.progress(seconds) as show:
                self._coordinate(workload, seconds, show, min(deadline, self.deadline))
            done, result = workload.ledger
        self._seconds += perf_counter() - started
        return _outcome(done, result, count)

    def make_attempts(self, round_: "Round") -> "tuple[Candidate, ...]":
        """Share out a round of planning. It is no part of a run, so is neither saved nor counted.

        Workers that are not up yet are started only for a round that would repay them. Until then
        this machine's threads serve.
        """
        from sepset.actors.planning import Attempts

        work, cores = Attempts(round_), min(self._limits.workers, usable_cores())
        is_wider = self.limits().workers > cores and work.seconds / cores > _WORTH_STARTING
        if is_wider or (self._driver is not None and self._driver.transport.hosts):
            helper = Executor(self.resources._replace(checkpoint=None, progress=False), Limits())
            helper._driver = self._usable_driver()
        else:
            helper = Executor(Resources(workers=cores, progress=False), Limits())
        helper.deadline = self.deadline + GRACE_SECONDS
        outcome = helper.share_out(work, 0)
        if outcome.left:
            raise self.clock.refusal(" while it was still being planned")
        return outcome.so_far or ()

    def progress(self, seconds: float) -> AbstractContextManager[Progress]:
        """A bar for work that is forecast to take so long."""
        return progress_bar(self.resources.progress, seconds)

    def status_line(self) -> AbstractContextManager[Status | None]:
        """For work that has no forecast, but something else to tell."""
        return status_line(self.resources.progress)

    def take_usage(self) -> tuple[float, Counts | None]:
        """Since the last call: about how many seconds the work was worth, and its counts."""
        usage, self._seconds, self._counts = (self._seconds, self._counts), 0.0, None
        return usage

    def close(self) -> None:
        self._machines = WarmMachines()
        if self._driver is not None:
            driver, self._driver = self._driver, None
            driver.close()

    def take_machines(self, idle: "Executor") -> None:
        """Take over its warm machines, which then refill only the tables that differ."""
        self._machines, idle._machines = idle._machines, WarmMachines()

    def retire(self) -> None:
        """Drop the actors, as collecting this would, and all but small machines."""
        self._driver = None
        self._machines.make_room(0)

    def disown(self) -> None:
        """In a forked child: leave the parent's actors and working memory to the parent."""
        if self._driver is not None:
            forks.leave_alone(self._driver)
        self._machines, self._driver = WarmMachines(), None

    def _report(self, show: Callable[[float], None], machine: Machine, work: int) -> None:
        self.clock.check()
        show(work / machine.tape.work)

    def _run(self, plan: TapePlan, request: Request, show: Progress) -> Answer:
        stages, rows = plan.stages, len(request.findings)
        is_one_tape = len(stages) == len(stages[0].tapes) == 1
        is_local = self._is_direct and plan.is_one_run
        if is_local and (rows == 1 or rows * plan.predicted_seconds < _WORTH_THREADS):
            return self.run_here(plan, request, show)
        if rows > 1 and not is_one_tape:
            return self._run_each_row(plan, request, show)
        from sepset.actors.coordinator.tape_schedule import TapeSchedule
        from sepset.actors.coordinator.tape_workload import RowsWorkload, TapeWorkload
        from sepset.actors.pace import Pace

        self._machines.make_room(
            max(ALWAYS_AVAILABLE, plan.peak_bytes) if is_local else plan.peak_bytes
        )
        schedule = self._usable_driver().schedule(plan, lambda: TapeSchedule(plan, self.limits()))
        workload = (TapeWorkload if rows == 1 else RowsWorkload)(schedule, request)
        seconds = schedule.seconds * (rows + request.draws)
        # Compile now if at all, so that the hosts find the kernels cached.
        expect_interpreted_seconds(seconds * costs.INTERPRETED_TAPE_SLOWDOWN)
        # With a checkpoint no work is wasted, so a run then takes all the time that it has.
        has_ranges = rows == 1 and any(stage.digits for stage in stages)
        pace = Pace(self.clock, plan if has_ranges and not self.checkpoint else None)
        self._coordinate(
            workload, seconds, partial(_note, pace, show), self.deadline + GRACE_SECONDS
        )
        if not workload.is_finished:
            raise pace.stopped()
        self._seconds += plan.predicted_seconds
        return workload.result()

    def _run_each_row(self, plan: TapePlan, request: Request, show: Progress) -> Answer:
        rows = len(request.findings)
        totals, beliefs = np.empty(rows), np.empty((rows, request.width))
        for row in range(rows):
            within = show and partial(_show_row, show, row, rows)
            one = request._replace(findings=request.findings[row : row + 1])
            answer = self._run(plan, one, within)
            totals[row], beliefs[row] = answer.totals[0], answer.beliefs[0]
            if within:
                within(1.0)
        return Answer(totals, beliefs, chosen=np.empty(0, np.int64), keys=np.empty(0), tables={})

    def _try_here(
        self, shares: Sequence[Subproblems[Any, Arguments, Result]], arguments: Arguments
    ) -> tuple[int, Result | None]:
        """How many subproblems the caller's thread solves in a moment, and their result."""
        monitor = Monitor(deadline=min(self.deadline, perf_counter() + _TRIAL_SECONDS))
        result = None
        with suppress(Cancelled):
            for share in shares:
                if share.working_bytes > ALWAYS_AVAILABLE:  # the caller's object would keep them
                    break
                for number in range(share.count):
                    result = solve_next(share, number, arguments, monitor, result)
        return monitor.solved, merged(shares[0], result, monitor.offered) if shares else None

    def _coordinate(
        self, workload: "Workload", seconds: float, show: Progress, deadline: float
    ) -> None:
        checkpoint, driver = self.checkpoint, cast("Driver", self._driver)
        driver.transport.in_turn = seconds < _WORTH_THREADS

        def on_tick(fraction: float) -> None:
            if show:
                show(fraction)
            if checkpoint:
                checkpoint.note(workload.ledger)

        if checkpoint:
            checkpoint.begin(workload)
        counts = None
        try:
            counts = driver.run(workload, on_tick, deadline)
        finally:
            try:
                if checkpoint:
                    checkpoint.end(workload.ledger, workload.is_finished)
            finally:
                if counts is None:
                    self.close()
        earlier = self._counts or {}
        self._counts = {name: earlier.get(name, 0) + count for name, count in counts.items()}
        self._counts["actors"] = max(earlier.get("actors", 0), counts["actors"])

    def _usable_driver(self) -> "Driver":
        if self._driver is None or not self._driver.is_usable:
            from sepset.actors.coordinator.driver import Driver

            if self._driver is not None:
                self._driver.close()
            backend, workers, address, _, _ = self.resources
            self._driver = Driver(open_transport(backend, self._limits.workers, address, workers))
        return self._driver

    def _new_machine(self, plan: TapePlan) -> Machine:
        self._machines.make_room(plan.peak_bytes)
        if self._driver is not None:
            self._driver.release()
        machine = Machine(plan.stages[0].tapes[0], self._limits.machine_workers, plan.inputs)
        self._machines.add(machine)
        return machine


def _outcome(done: ranges.Ranges, result: Result | None, count: int) -> Outcome[Result]:
    return Outcome(result, ranges.pairs(ranges.gaps(done, 0, count)))


def _make_attempts(owner: "weakref.ref[Executor]", round_: "Round") -> "tuple[Candidate, ...]":
    executor = owner()
    return executor.make_attempts(round_) if executor else round_.run_here(lambda: None)


def _note(pace: "Pace", show: Progress, fraction: float) -> None:
    pace.note(fraction)
    if show:
        show(fraction)


def _show_row(show: Callable[[float], None], row: int, rows: int, fraction: float) -> None:
    show((row + fraction) / rows)


def _open_checkpoint(path: str, budget: int) -> "Checkpoint":
    from sepset.actors.checkpoint import Checkpoint

    return Checkpoint(path, budget)
