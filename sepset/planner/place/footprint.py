"""Seating a stage's clusters on hosts and machines, and what each of those then holds.

A host is one worker: a thread, a process or a Ray actor. A team is the hosts that run one copy of
a stage's clusters.
"""

from collections.abc import Sequence

from sepset.algebra.tape import COORDINATOR, Deferred, Tape, transfers
from sepset.hardware import ALWAYS_AVAILABLE
from sepset.planner.lower.stages import Stage
from sepset.planner.task import Limits

MODEL_ALLOWANCE = 16 << 20  # bytes: smaller copies of the model's own tables are not counted
_FEW_CLUSTERS = 4  # so many get a process each, however few the cores
_WORTH_A_TEAM = 0.01  # seconds
_ENTRIES_FOR_A_THREAD = 1 << 15  # in a plan's largest tables; most of its steps are smaller
_MERGE_COPIES = 4  # of one table, while two partial sums of it are added


def hosts_for(stage: Stage, limits: Limits) -> int:
    """How many hosts a team has."""
    clusters = len(stage.tapes)
    few = limits.remote and clusters <= _FEW_CLUSTERS
    return clusters if few else min(clusters, limits.workers)


def teams_for(stage: Stage, workers: int) -> int:
    """How many copies of a stage's clusters run at once on so many cores."""
    if not stage.digits:
        return 1
    worthwhile, team_cores = max(2, stage.seconds / _WORTH_A_TEAM), len(stage.tapes) * stage.cores
    return int(max(1, min(stage.assignments, workers // team_cores, worthwhile)))


def threads_for(stage: Stage, limits: Limits) -> int:
    """The cores that each cluster may use for its large steps."""
    at_work = teams_for(stage, limits.workers) * len(stage.tapes)
    return max(stage.cores, limits.machine_workers // at_work)


def fills_the_cores(limits: Limits, table_entries: float) -> bool:
    """Whether one team with tables of this size can keep a machine's cores at work.

    One worker is taken for two, so that both plan alike.
    """
    has_large_steps = table_entries >= _ENTRIES_FOR_A_THREAD * max(limits.machine_workers, 2)
    return has_large_steps and limits.width is None


def with_fitting_teams(
    stages: tuple[Stage, ...], limits: Limits, model_copy: int
) -> tuple[tuple[Stage, ...], int]:
    """The stages with as many teams as fit in the budget, and at least one; and their peak."""
    peak, teams = peak_bytes(stages, limits, model_copy), limits.machine_workers
    if teams == 1 or peak <= (limits.memory or ALWAYS_AVAILABLE) or not _has_teams(stages):
        return stages, peak
    budget = limits.budget
    while peak > budget and (teams := teams // 2):
        cores = limits.machine_workers // teams
        stages = tuple([stage._replace(cores=cores) if stage.digits else stage for stage in stages])
        peak = peak_bytes(stages, limits, model_copy)
    return stages, peak


def _has_teams(stages: Sequence[Stage]) -> bool:
    return any(stage.digits for stage in stages)


def seats(stage: Stage, hosts: int) -> list[list[int]]:
    """The clusters of each host, in even shares. Hosts that trade the most come side by side."""
    order, shares = _by_traffic(stage.tapes), list[list[int]]()
    left, load = stage.seconds, 0.0
    for place, cluster in enumerate(order):
        seconds, unopened = stage.tapes[cluster].seconds, hosts - len(shares)
        is_full = load + seconds / 2 > (left + load) / (unopened + 1)
        if not shares or (unopened and (is_full or len(order) - place == unopened)):
            shares.append([])
            load = 0.0
        shares[-1].append(cluster)
        left, load = left - seconds, load + seconds
    return shares


def _by_traffic(tapes: Sequence[Tape]) -> list[int]:
    """The clusters in a row, made by joining rows along the heaviest edges first."""
    edges = [
        (entries, cluster, port.peer)
        for cluster, tape in enumerate(tapes if len(tapes) > 2 else ())
        for _, sends, port, entries in transfers(tape.listing)
        if sends and port.peer != COORDINATOR
    ]
    chain = [(0, 0, cluster) for cluster in range(len(tapes))]
    row_of = [[cluster] for cluster in range(len(tapes))]
    for _, one, other in sorted(edges, reverse=True) + chain:
        left, right = row_of[one], row_of[other]
        if left is not right:
            if 2 * left.index(one) < len(left) - 1:
                left.reverse()
            left += right if 2 * right.index(other) < len(right) else right[::-1]
            for cluster in right:
                row_of[cluster] = left
    return row_of[0]


def cluster_bytes(tape: Tape, remote: bool) -> int:
    """What a running cluster takes on its machine."""
    return _working_bytes(tape, remote) + (1 + remote) * tape.listing.values.nbytes


def _working_bytes(tape: Tape, remote: bool) -> int:
    """Its arena less the model's tables, its inbox, and its results on their way."""
    entries = tape.entries - len(tape.listing.values) + tape.port_entries
    return 8 * (entries + remote * tape.result_entries)


def hosts_per_machine(stage: Stage, limits: Limits) -> int:
    """As many as it has cores, unless a team must be spread more thinly for its memory."""
    hosts = hosts_for(stage, limits)
    if limits.machines == 1:
        return hosts * teams_for(stage, limits.workers)
    count, fewest = limits.machine_workers // stage.cores, -(-hosts // limits.machines)
    if hosts > 1:
        loads = _by_host(stage, hosts, [cluster_bytes(tape, True) for tape in stage.tapes])
        while count > fewest and _heaviest(stage, limits, loads, count) > limits.budget:
            count -= 1
    return max(count, fewest)


def _by_host(stage: Stage, hosts: int, by_cluster: Sequence[int]) -> list[int]:
    return [sum(by_cluster[cluster] for cluster in share) for share in seats(stage, hosts)]


def _heaviest(stage: Stage, limits: Limits, loads: Sequence[int], count: int) -> int:
    """The largest load on a machine that runs `count` hosts."""
    if count >= len(loads):
        return min(count // len(loads), teams_for(stage, limits.workers)) * sum(loads)
    return max(sum(loads[first : first + count]) for first in range(len(loads)))


def machine_bytes(stage: Stage, limits: Limits, by_cluster: Sequence[int]) -> int:
    """The most that one machine's hosts hold of a stage, given what each cluster does."""
    if limits.machines == 1:
        return teams_for(stage, limits.workers) * sum(by_cluster)
    loads = _by_host(stage, hosts_for(stage, limits), by_cluster)
    return _heaviest(stage, limits, loads, hosts_per_machine(stage, limits))


def coordinator_bytes(stages: Sequence[Stage], remote: bool) -> int:
    """The tables between stages, with the copies that are being sent or merged."""
    results = [sum(tape.result_entries for tape in stage.tapes) for stage in stages]
    merged = max([n for n, stage in zip(results, stages) if stage.digits], default=0)
    held = (1 + remote) * sum(results) if len(stages) > 1 else merged
    return 8 * (held + _MERGE_COPIES * merged)


def peak_bytes(stages: Sequence[Stage], limits: Limits, model_copy: int = 0) -> int:
    """The most that one machine holds, if the coordinator shares it.

    `model_copy` is the bytes of numbers that the stages read and that are not a network's own.
    """
    working, sources, remote = 0, [], limits.remote
    for stage in stages:
        each = [_working_bytes(tape, remote) for tape in stage.tapes]
        working = max(working, machine_bytes(stage, limits, each))
        sources.append(machine_bytes(stage, limits, [t.listing.values.nbytes for t in stage.tapes]))
    copies = max(sources) + remote * sum(sources)  # a remote host keeps what it was sent
    own = [tape.listing.values for stage in stages for tape in stage.tapes]
    copies += model_copy + sum(each.nbytes for each in own if not isinstance(each, Deferred))
    return working + coordinator_bytes(stages, remote) + max(0, copies - MODEL_ALLOWANCE)
