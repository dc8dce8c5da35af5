"""Growth from 10,000 to 100,000 variables, and 100,000 queries: `python benchmarks/growth.py`.

Linear growth gives a ratio of 10.
"""

import random
import tempfile

import harness
import psutil
from harness import report, timed

import sepset
from sepset.model import families

WORKS = ("read", "plan", "marginals", "P(e)", "MPE", "sample", "map", "joint", "k_best", "MiB")


def child(path):
    sepset.Engine(families.grid()).sample(1)
    idle = harness.peak_resident_bytes()
    seconds, net = timed(lambda: sepset.read(path))
    evidence = {name: net.variables[name].states[0] for name in net.names[5::10]}
    works = {
        "plan": lambda engine: engine.plan(evidence),
        "marginals": lambda engine: engine.marginals(evidence),
        "P(e)": lambda engine: engine.probability(evidence),
        "MPE": lambda engine: engine.mpe(evidence),
        "sample": lambda engine: engine.sample(10, evidence),
        "map": lambda engine: engine.map(net.names[:3], evidence),
        "joint": lambda engine: engine.joint([net.names[0], net.names[-1]], evidence),
        "k_best": lambda engine: engine.k_best(3, evidence),
    }
    times = {name: timed(lambda w=work: w(sepset.Engine(net)))[0] for name, work in works.items()}
    report(read=seconds, **times, MiB=(harness.peak_resident_bytes() - idle) / 2**20)


def leak():
    net, rng = families.random_dag(variables=60, seed=1), random.Random(0)
    engine, resident = sepset.Engine(net), []
    for turn in range(100_001):
        first, second, *seen = rng.sample(net.names, 8)
        evidence = {name: net.variables[name].states[0] for name in seen}
        if turn % 4 == 0:
            engine.marginals(evidence, [first, second])
        else:
            (engine.marginals, engine.probability, engine.mpe)[turn % 4 - 1](evidence)
        if turn % 25_000 == 0:
            resident.append(psutil.Process().memory_info().rss / 2**20)
    harness.header("resident MiB after", *[f"{25_000 * n:,} queries" for n in range(1, 5)])
    harness.row("one engine", *[f"{size:.1f}" for size in resident[1:]])


def parent():
    harness.header("s at 100,000 (times that at 10,000)", *WORKS)
    for family in (families.chain, families.tree, families.hub):
        runs = []
        for count in (10_000, 100_000):
            with tempfile.TemporaryDirectory() as folder:
                sepset.write(family(variables=count), f"{folder}/model.bif")
                runs.append(harness.in_child(__file__, f"{folder}/model.bif", seconds=300))
        small, large = runs
        harness.row(
            family.__name__, *[f"{large[w]:.3g} ({large[w] / small[w]:.1f})" for w in WORKS]
        )
    leak()


if __name__ == "__main__":
    harness.main(parent, child)
