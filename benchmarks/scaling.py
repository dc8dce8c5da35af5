"""What more workers and more clusters gain on this machine: `python benchmarks/scaling.py [SIZE]`.

The conditioned job is a complete graph of SIZE binary variables; each one more doubles its time.
Two independent processes that each run all of it show what two cores can give at best.
"""

import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
import numpy as np
from harness import header, row, timed

import sepset
from sepset.actors import ray_session
from sepset.model.families import dense_blocks

WIDTH = 20
BRANCH = 29  # variables in each of the two heavy branches


def warm_engine(size, plan, **options):
    engine = sepset.Engine(dense_blocks(blocks=1, size=size), plan=plan, **options)
    engine.marginals({f"x{n}": "0" for n in range(0, size, 3)})
    engine.plan()
    return engine


def child(size, plan):
    result = warm_engine(size, plan, backend="inline", workers=1).marginals()
    harness.report(seconds=result.run.run_seconds, log10=result.log10_pe)


def independent(count, size, plan):
    with ThreadPoolExecutor(count) as pool:
        runs = [
            pool.submit(harness.in_child, __file__, size, plan, seconds=600) for _ in range(count)
        ]
    return statistics.mean(run.result()["seconds"] for run in runs), runs[0].result()["log10"]


def conditioned(size, plan):
    net = dense_blocks(blocks=1, size=size)
    sepset.save_plan(sepset.Engine(net, backend="process", workers=2, width=WIDTH).plan(), plan)
    (alone, log10), (pair, _) = independent(1, size, plan), independent(2, size, plan)
    seconds = {"two independent processes": pair / 2}
    for backend in ("process", "ray"):
        with warm_engine(size, plan, backend=backend, workers=2) as engine:
            result = engine.marginals()
        assert np.isclose(result.log10_pe, log10, rtol=1e-12)
        seconds[f"{backend}, 2 workers"] = result.run.run_seconds
    header(
        f"{result.plan.subproblems:,} subproblems", "seconds", "speed-up", "share of the best gain"
    )
    row("one worker", alone, 1.0, "")
    for name, each in seconds.items():
        row(name, each, alone / each, f"{pair / 2 / each:.0%}")
    ratio = seconds["ray, 2 workers"] / seconds["process, 2 workers"]
    print(f"\nWarm Ray takes {ratio:.2f} times the time of process.")


def median_seconds(net, repeats, **options):
    with sepset.Engine(net, **options) as engine:
        engine.marginals()
        return statistics.median(timed(engine.marginals)[0] for _ in range(repeats))


def branches():
    net = dense_blocks(blocks=2, size=BRANCH)
    assert not sepset.Engine(net, backend="process", workers=2, clusters=2).plan().cutset
    header(
        "two heavy branches, no cutset", "one actor, one thread (s)", "two actors (s)", "speed-up"
    )
    for backend in ("process", "ray"):
        one, two = (median_seconds(net, 3, backend=backend, workers=n, clusters=n) for n in (1, 2))
        row(backend, one, two, one / two)


def overheads():
    net = sepset.read(harness.ROOT / "examples/asia.bif")
    header("a warm query on asia", "one cluster (ms)", "two clusters (ms)")
    for backend in ("inline", "process", "ray"):
        row(backend, *[1e3 * median_seconds(net, 100, backend=backend, clusters=n) for n in (1, 2)])


def parent(size=35):
    with ray_session(), tempfile.TemporaryDirectory() as folder:
        conditioned(int(size), str(Path(folder) / "plan"))
        branches()
        overheads()


if __name__ == "__main__":
    harness.main(parent, child)
