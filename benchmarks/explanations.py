"""Explanations beside toulbar2 and pgmpy: `python benchmarks/explanations.py [PART...]`.

wide      MPE from the file to the proof, on the corpus's wide models
anytime   the best assignment after 20 s, where no proof is in reach
pedigrees MPE by `auto` beside plain elimination
workers   two workers beside one, on long proofs
causes    marginal MAP over a tenth of Promedas's causes, beside plain elimination
map       MAP of three variables of a bnlearn network, given a tenth of the others, on warm engines
mmap      the competition's MMAP set, beside the assignments that the corpus lists
"""

import itertools
import logging
import math
import random
import re
import shutil
import statistics
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import harness
import numpy as np
from harness import report, timed

import sepset
from sepset.methods import METHODS, elimination, register

QUERIES = 10
SECONDS = 60
ANYTIME_SECONDS = 20
REPEATS, REPEATED_SECONDS = 3, 5.0  # the quickest of so many runs counts, unless one is this long
MEMORY = 4 << 30


def map_child(side, path):
    net, rng, times, values = sepset.read(path), random.Random(1), [], []
    engine = sepset.Engine(net)
    if side == "pgmpy":
        from pgmpy.inference import VariableElimination

        logging.disable(logging.WARNING)
        peer = VariableElimination(sepset.to_pgmpy(net))
    for case in sepset.Engine(net, seed=0).sample(QUERIES + 1).to_dict("records"):
        names = rng.sample(net.names, 3 + max(1, len(net.names) // 10))
        asked, evidence = names[:3], {name: case[name] for name in names[3:]}
        if side == "pgmpy":
            seconds, best = timed(
                lambda a=asked, e=evidence: peer.map_query(a, e, show_progress=False)
            )
        else:
            seconds, best = timed(lambda a=asked, e=evidence: engine.map(a, e).assignment)
        times.append(seconds)
        values.append(engine.probability(evidence | best).log10_pe)
    report(seconds=statistics.mean(times[1:]), values=values)


def value_of(net, states):
    entries = [
        factor.values[
            np.ravel_multi_index(*zip(*[(states[v], net.cards[v]) for v in factor.scope]))
        ]
        for factor in net.factors
    ]
    return float(np.log10(entries).sum())


@contextmanager
def with_evidence(source):
    """An uncompressed copy, with its evidence beside it."""
    evidence = Path(f"{str(source).removesuffix('.gz')}.evid")
    with harness.unpacked(source) as path:
        if evidence.exists():
            shutil.copy(evidence, f"{path}.evid")
        yield path


def read_instance(path):
    net = sepset.read(path)
    return net, sepset.read_evidence(f"{path}.evid", net) if Path(f"{path}.evid").exists() else {}


def warm_up(side):
    """Load the kernels and the search, as importing pytoulbar2 loads its solver."""
    if side == "elimination":
        register(replace(METHODS["auto"], prepare=elimination.prepare))
    for method in ("auto", "branch-and-bound"):
        sepset.Engine(spin_glass(12), method=method).mpe()


def mpe_child(side, path, anytime=False):
    def ours():
        net, evidence = read_instance(path)
        options = {"method": "branch-and-bound"} if anytime else {}
        limit = ANYTIME_SECONDS if anytime else SECONDS
        best = sepset.Engine(net, time_limit=limit, **options).mpe(evidence)
        return [net.state_index(name, state) for name, state in best.assignment.items()]

    def peer():
        problem = pytoulbar2.CFN(resolution=7, verbose=-1)
        problem.Read(path)  # which reads the evidence beside it too
        return problem.Solve(timeLimit=ANYTIME_SECONDS * anytime)[0]

    if side == "toulbar2":
        import pytoulbar2
    else:
        warm_up(side)
    runs = [timed(peer if side == "toulbar2" else ours)]
    while len(runs) < REPEATS and runs[0][0] < REPEATED_SECONDS:
        runs.append(timed(peer if side == "toulbar2" else ours))
    seconds, states = min(runs)
    report(seconds=seconds, log10=value_of(sepset.read(path), states))


def spin_glass(size):
    """Every pair is coupled, to agree or to differ."""
    rng, names = np.random.default_rng(0), [f"v{v}" for v in range(size)]
    factors = [([name], rng.random(2) + 0.5) for name in names]
    for pair in itertools.combinations(names, 2):
        factors.append((pair, np.exp(rng.normal() * np.array([[1, -1], [-1, 1]]))))
    return sepset.MarkovNetwork(dict.fromkeys(names, 2), factors)


def noisy_code(size, noise=1.15):
    """Bits, and as many parities of four of them, each seen through Gaussian noise."""
    rng, names = np.random.default_rng(0), [f"v{v}" for v in range(size)]
    seen = np.exp(np.outer(1 + noise * rng.normal(size=2 * size), [1, -1]) / noise**2)
    parity = np.indices((2,) * 4).sum(0) % 2
    factors = [([name], own) for name, own in zip(names, seen)]
    factors += [(rng.choice(names, 4, replace=False).tolist(), own[parity]) for own in seen[size:]]
    return sepset.MarkovNetwork(dict.fromkeys(names, 2), factors)


LONG_PROOFS = {"spin glass": lambda: spin_glass(46), "code": lambda: noisy_code(240)}


def workers_child(name, workers):
    warm_up("sepset")
    engine = sepset.Engine(LONG_PROOFS[name](), workers=workers, time_limit=SECONDS)
    seconds, best = timed(engine.mpe)
    report(seconds=seconds, log10=best.log10)


def causes_child(side, path):
    warm_up(side)
    started = time.perf_counter()
    net, evidence = read_instance(path)
    causes = [net.names[factor.scope[0]] for factor in net.factors if len(factor.scope) == 1]
    asked = random.Random(0).sample(causes, len(causes) // 10)
    best = sepset.Engine(net, time_limit=SECONDS).map(asked, evidence)
    report(seconds=time.perf_counter() - started, log10=best.log10)


def child(work, *arguments):
    children = {
        "map": map_child,
        "mpe": mpe_child,
        "workers": workers_child,
        "causes": causes_child,
    }
    children[work](*arguments)


def measure(*arguments):
    """What a child reports. One without an answer counts at the limit."""
    found = harness.in_child(__file__, *arguments, seconds=SECONDS + 30, memory=MEMORY)
    return {"seconds": float(SECONDS), "log10": math.nan} | found


def wide_rows(names):
    lines = (harness.CORPUS / "wide/index.tsv").read_text().splitlines()
    rows = [line.split("\t") for line in lines]
    return [(row[0], float(row[2])) for row in rows if row[1] == "mpe" and row[0].startswith(names)]


def compare_wide(names=""):
    harness.header("instance", "sepset s", "toulbar2 s", "ratio")
    families = defaultdict(dict)
    for name, expected in wide_rows(names):
        with with_evidence(harness.CORPUS / "wide" / name) as path:
            ours, peer = (measure("mpe", side, path) for side in ("sepset", "toulbar2"))
        np.testing.assert_allclose(ours["log10"], expected, atol=1e-5)
        family = "circuits" if re.search("isc|scan", name) else re.match("pdb|[A-Za-z]+", name)[0]
        families[family][name] = ratio = peer["seconds"] / ours["seconds"]
        harness.row(name, ours["seconds"], peer["seconds"], ratio)
    harness.header("family", "instances", "geometric mean", "worst")
    every = {name: ratio for ratios in families.values() for name, ratio in ratios.items()}
    for family, ratios in {**families, "all": every}.items():
        harness.row(family, len(ratios), *harness.summary(ratios))


def compare_anytime(names=("Grids_29", "wcsp_15")):
    harness.header("instance", "listed log10", "sepset log10", "toulbar2 log10")
    for path in harness.models("uai/map", names):
        found = [measure("mpe", side, path, True)["log10"] for side in ("sepset", "toulbar2")]
        known = value_of(sepset.read(path), listed(Path(f"{path}.MAP")))
        harness.row(path.stem, *[f"{log10:.6f}" for log10 in (known, *found)])


def compare_pedigrees():
    harness.header("instance", "auto s", "elimination s", "ratio")
    ratios = {}
    sources = harness.models("uai", ["linkage", "Pedigree"]) + harness.models(
        "uai/map", ["Protein"]
    )
    for source in sources + harness.models("bnlearn"):
        with with_evidence(source) as path:
            ours, plain = (measure("mpe", side, path) for side in ("sepset", "elimination"))
        ratios[name := harness.model_name(source)] = plain["seconds"] / ours["seconds"]
        harness.row(name, ours["seconds"], plain["seconds"], ratios[name])
    harness.header("geometric mean", "worst")
    harness.row(*harness.summary(ratios))


def compare_workers():
    harness.header("model", "one worker, s", "two workers, s", "ratio")
    for name in LONG_PROOFS:
        one, two = (measure("workers", name, workers) for workers in (1, 2))
        np.testing.assert_allclose(one["log10"], two["log10"])
        harness.row(name, one["seconds"], two["seconds"], one["seconds"] / two["seconds"])


def compare_causes():
    harness.header("instance", "auto log10", "s", "elimination log10", "s")
    for name, _ in wide_rows("Promedas"):
        with with_evidence(harness.CORPUS / "wide" / name) as path:
            found = [measure("causes", side, path) for side in ("sepset", "elimination")]
        harness.row(name, *[c for each in found for c in (f"{each['log10']:.6f}", each["seconds"])])


def compare_map():
    harness.header("network", "sepset ms", "pgmpy ms", "ratio")
    ratios = {}
    for source in harness.models("bnlearn"):
        name = harness.model_name(source)
        with harness.unpacked(source) as path:
            ours, peer = (
                harness.in_child(__file__, "map", side, path, seconds=SECONDS)
                for side in ("sepset", "pgmpy")
            )
        if peer:
            np.testing.assert_allclose(ours["values"], peer["values"], atol=1e-6)
            ratios[name] = peer["seconds"] / ours["seconds"]
        theirs = 1e3 * peer["seconds"] if peer else "no answer"
        harness.row(name, 1e3 * ours["seconds"], theirs, ratios.get(name, ""))
    harness.header("geometric mean", "worst network")
    harness.row(*harness.summary(ratios))


def listed(path):
    return list(map(int, path.read_text().split()[2:]))


def check_mmap():
    harness.header("instance", "listed log10", "sepset log10", "s")
    for path in harness.models("uai/mmap"):
        net = sepset.read(path)
        evidence = sepset.read_evidence(f"{path}.evid", net)
        names = sorted(sepset.read_query(f"{path}.query", net), key=int)
        engine, known = sepset.Engine(net, time_limit=SECONDS), "none"
        if Path(f"{path}.MMAP").exists():
            states = dict(zip(names, listed(Path(f"{path}.MMAP"))))
            known = f"{engine.probability(evidence | states).log10_pe:.6f}"
        try:
            seconds, best = timed(lambda e=engine, n=names, given=evidence: e.map(n, given))
            harness.row(path.stem, known, f"{best.log10:.6f}", seconds)
        except sepset.Refused as refusal:
            harness.row(path.stem, known, str(refusal).split(", which")[0], "")


PARTS = {
    "wide": compare_wide,
    "anytime": compare_anytime,
    "pedigrees": compare_pedigrees,
    "workers": compare_workers,
    "causes": compare_causes,
    "map": compare_map,
    "mmap": check_mmap,
}


def parent(*parts):
    for part in parts or PARTS:
        PARTS[part]()


if __name__ == "__main__":
    harness.main(parent, child)
