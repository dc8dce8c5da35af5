"""Marginal MAP beside pgmpy, and MPE beside toulbar2: `python benchmarks/explanations.py`.

MAP asks for three variables of a bnlearn network, given a tenth of the others, on warm engines.
MPE goes from the file to the answer on the competition's MAP set. Those answers, and the MMAP
set's, are set beside the assignments that the corpus lists.
"""

import gzip
import logging
import random
import statistics
import tempfile
from pathlib import Path

import harness
import numpy as np
from harness import report, timed

import sepset

QUERIES = 10
SECONDS = 30


def map_child(side, path):
    net, rng, times, values = sepset.read(path), random.Random(1), [], []
    engine = sepset.Engine(net)
    if side == "pgmpy":
        from pgmpy.inference import VariableElimination

        logging.disable(logging.WARNING)
        peer = VariableElimination(sepset.to_pgmpy(net))
    for case in sepset.Engine(net).sample(QUERIES + 1).to_dict("records"):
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


def mpe_child(side, path):
    def ours():
        net = sepset.read(path)
        evidence = sepset.read_evidence(path + ".evid", net)
        best = sepset.Engine(net, time_limit=SECONDS).mpe(evidence)
        return [int(state) for state in best.assignment.values()]

    def peer():
        problem = pytoulbar2.CFN(resolution=7, verbose=-1)
        problem.Read(path)  # which reads the evidence beside it too
        return problem.Solve()[0]

    if side == "toulbar2":
        import pytoulbar2
    sepset.Engine(sepset.read(harness.ROOT / "examples/asia.bif")).mpe()
    try:
        seconds, states = timed(ours if side == "sepset" else peer)
    except sepset.Refused as refusal:
        return report(refusal=str(refusal).split(", which")[0])
    return report(seconds=seconds, log10=value_of(sepset.read(path), states))


def child(work, side, path):
    {"map": map_child, "mpe": mpe_child}[work](side, path)


def compare_map():
    harness.header("network", "sepset ms", "pgmpy ms", "ratio")
    ratios = {}
    for source in harness.models("bnlearn"):
        name, data = harness.model_name(source), source.read_bytes()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.bif")
            path.write_bytes(gzip.decompress(data) if source.suffix == ".gz" else data)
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


def compare_mpe():
    harness.header("instance", "listed log10", "sepset log10", "s", "toulbar2 log10", "s")
    for path in harness.models("uai/map"):
        cells = []
        for side in ("sepset", "toulbar2"):
            found = harness.in_child(__file__, "mpe", side, path, seconds=2 * SECONDS)
            missing = found.get("refusal", "no answer"), ""
            cells += (f"{found['log10']:.6f}", found["seconds"]) if "log10" in found else missing
        known = value_of(sepset.read(path), listed(Path(f"{path}.MAP")))
        harness.row(path.stem, f"{known:.6f}", *cells)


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


def parent():
    compare_map()
    compare_mpe()
    check_mmap()


if __name__ == "__main__":
    harness.main(parent, child)
