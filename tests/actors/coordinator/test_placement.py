import threading

import numpy as np
import psutil
import pytest

import sepset
from sepset.actors.coordinator.pool import Pool
from sepset.model import families
from sepset.planner.flat import flatten
from sepset.planner.place import footprint
from sepset.planner.planning import make_plan
from sepset.planner.task import Limits, Task
from tests.actors.models import check_magnet, magnet
from tests.actors.programs import program, until


def plan_for(net, machines, cores, **options):
    limits = Limits(
        workers=machines * cores,
        machine_workers=cores,
        machines=machines,
        remote=True,
        most_effort=0.05,
        **options,
    )
    return make_plan(flatten(net.cards, net.factors), net.names, Task("beliefs"), limits), limits


def test_one_dominant_cluster_is_conditioned_for_many_machines():
    alone, _ = plan_for(magnet(35), 1, 1, memory=1 << 40)
    spread, _ = plan_for(magnet(35), 16, 2, memory=1 << 40)
    assert not alone.cutset
    assert spread.subproblems >= 32 and spread.predicted_seconds < alone.predicted_seconds / 4


def test_clusters_too_large_for_one_machine_are_spread_over_several():
    net = families.dense_blocks(blocks=3, size=24)
    whole, _ = plan_for(net, 1, 4, clusters=3, memory=1 << 40)
    spread, limits = plan_for(net, 3, 4, clusters=3, memory=int(0.7 * whole.peak_bytes))
    assert not spread.cutset and spread.peak_bytes <= limits.memory
    assert footprint.hosts_per_machine(spread.stages[0], limits) < 3


def test_under_tight_memory_each_machine_has_one_team_with_all_its_cores():
    net, memory = families.grid(rows=25, columns=25), 16 << 20
    one, _ = plan_for(net, 1, 1, memory=memory)
    spread, limits = plan_for(net, 4, 2, memory=memory)
    longest = max(spread.stages, key=lambda stage: stage.seconds)
    assert spread.peak_bytes <= memory and spread.predicted_seconds < one.predicted_seconds / 2
    assert footprint.teams_for(longest, limits.workers) == 4
    assert footprint.threads_for(longest, limits) == 2
    assert footprint.hosts_per_machine(longest, limits) == 1


@pytest.mark.parametrize("backend", ["inline", "process"])
def test_cores_for_which_memory_has_no_team_join_another(backend, tmp_path):
    options = {"memory": "24MiB", "backend": backend}
    plan = sepset.Engine(magnet(28), workers=1, checkpoint=tmp_path / "run", **options).plan()
    with sepset.Engine(magnet(28), workers=4, plan=plan, **options) as engine:
        beliefs = engine.marginals()
    check_magnet(beliefs, 28)
    assert beliefs.plan.peak_bytes <= 24 << 20
    assert max(stage.cores for stage in beliefs.plan.stages) > 1


def test_neighbours_with_large_messages_sit_together():
    wide, narrow = 300, 2
    cards = dict(zip("abcde", [narrow, wide, narrow, wide, narrow]))
    rng = np.random.default_rng(0)
    pairs = ["ab", "bc", "cd", "de"]
    net = sepset.MarkovNetwork(cards, [(list(p), rng.random([cards[v] for v in p])) for p in pairs])
    plan, _ = plan_for(net, 2, 2, clusters="cliques", memory=1 << 30)
    row = [cluster for (cluster,) in footprint.seats(plan.stages[0], plan.clusters)]
    place = {clique: row.index(cluster) for clique, cluster in plan.tree.nodes(data="cluster")}
    heavy = [(x, y) for x, y, shared in plan.tree.edges(data="separator") if shared & {"b", "d"}]
    assert heavy and all(abs(place[x] - place[y]) == 1 for x, y in heavy)


def test_a_team_takes_as_few_nodes_as_its_memory_allows():
    pool = Pool()
    for host in range(6):
        pool.add(host, "abc"[host % 3])
    assert pool.take([4, 4], capacity=10) == [0, 3]
    assert pool.take([8, 8, 8], capacity=10) is None
    assert pool.take([8, 8], capacity=10) == [1, 2]
    assert pool.take([4], capacity=10) is None
    pool.give_back(1)
    assert pool.take([4], capacity=10) == [1]


def test_workers_import_nothing_heavy():
    text = """
import sys, sepset.actors.transports.process.worker, sepset.actors.transports.ray.actor
print(*{"ray", "numba", "pandas", "networkx"} & set(sys.modules))
"""
    with program(text) as child:
        assert child.stdout.read() == "\n"


@pytest.mark.parametrize("backend", ["process", pytest.param("ray", marks=pytest.mark.cluster)])
def test_all_the_processes_stay_within_the_budget(backend):
    budget, over, sizes = 250 << 20, threading.Event(), []
    text = f"""
from sepset.model.families import grid
engine = sepset.Engine(grid(rows=22, columns=22), backend={backend!r}, workers=2, memory={budget})
from sepset.native import load_kernels
load_kernels()
driver_of(engine).start()
print(engine.plan().peak_bytes), input()
engine.marginals()
print("done"), input()
"""
    with program(text, stdin=-1) as child:
        peak, driver = int(child.stdout.readline()), psutil.Process(child.pid)
        family = [driver, *driver.children(recursive=True)]

        def watch():
            while not over.wait(0.02):
                sizes.append(sum(process.memory_info().rss for process in family))

        watcher = threading.Thread(target=watch)
        watcher.start()
        until(lambda: sizes)
        print(file=child.stdin, flush=True)
        verdict = child.stdout.readline()
        over.set()
        watcher.join()
    assert verdict == "done\n" and peak <= budget
    assert peak / 4 < max(sizes) - sizes[0] < 1.1 * peak + (64 << 20)
