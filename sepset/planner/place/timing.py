"""How long a plan's stages take on the workers."""

from collections.abc import Sequence

from sepset.algebra.kernels import costs
from sepset.algebra.kernels.records import END, LOOP, SEND, WORDS
from sepset.algebra.tape import COORDINATOR, Port, Tape, seconds_between, transfers
from sepset.planner.lower.stages import Stage
from sepset.planner.place.footprint import hosts_for, teams_for, threads_for
from sepset.planner.task import Limits

DISTRIBUTED_SECONDS = 0.02  # a shorter loop gains less from more teams than its round trips cost


def predicted_seconds(stages: Sequence[Stage], limits: Limits) -> float:
    if len(stages) == len(stages[0].tapes) == 1 and not stages[0].digits:
        return stages[0].tapes[0].seconds_on(limits.machine_workers)
    return sum(_stage_seconds(stage, limits) for stage in stages)


def _stage_seconds(stage: Stage, limits: Limits) -> float:
    teams, hosts = teams_for(stage, limits.workers), hosts_for(stage, limits)
    threads, turns = threads_for(stage, limits), stage.assignments
    working = sum(tape.seconds_on(threads) for tape in stage.tapes)
    if hosts > 1 and working > DISTRIBUTED_SECONDS and not any(map(_trades_in_loops, stage.tapes)):
        path = _longest_path(stage.tapes, threads)
        working = max(path, working / min(hosts, limits.workers))
    seconds = working * (-(-turns // teams) / turns) + len(stage.tapes) * costs.CLUSTER_SECONDS
    if not limits.remote:
        return seconds + hosts * costs.STAGE_SECONDS
    # Each team's tables pass through the one coordinator.
    moved = sum(tape.port_entries + (teams - 1) * tape.result_entries for tape in stage.tapes)
    return seconds + (hosts + teams / 2) * costs.MESSAGE_SECONDS + moved * costs.TRANSFER_SECONDS


def _trades_in_loops(tape: Tape) -> bool:
    kinds = tape.listing.code[::WORDS]
    depth = (kinds == LOOP).cumsum() - (kinds == END).cumsum()
    return bool(depth[kinds >= SEND].any())


def _longest_path(tapes: Sequence[Tape], threads: int) -> float:
    """When the last cluster would finish, if each had a host of its own."""
    legs = [_legs(tape, threads) for tape in tapes]
    clocks, ready = [0.0] * len(tapes), list(range(len(tapes)))
    sent: dict[tuple[int, int], float] = {}  # by target and key
    while ready:
        cluster = ready.pop()
        while legs[cluster]:
            seconds, sends, (peer, key) = legs[cluster][-1]
            now = clocks[cluster] + seconds
            if peer != COORDINATOR and sends:
                sent[peer, key] = now
                ready.append(peer)
            elif peer != COORDINATOR and (cluster, key) not in sent:
                break
            clocks[cluster] = max(now, sent.get((cluster, key), 0) if peer != COORDINATOR else 0)
            legs[cluster].pop()
    return max(clocks)


def _legs(tape: Tape, threads: int) -> list[tuple[float, bool, Port]]:
    """The time up to each transfer of a tape that has none inside a loop, the last first."""
    listing, legs, first = tape.listing, [], 0
    end = len(listing.code) // WORDS, True, Port(COORDINATOR, 0), 0
    speed = tape.seconds_on(threads) / (tape.seconds or 1)
    for at, sends, port, _ in [*transfers(listing), end]:
        legs.append((speed * seconds_between(listing, first, at), sends, port))
        first = at
    return legs[::-1]
