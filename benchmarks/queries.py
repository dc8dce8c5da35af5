"""Queries on the bnlearn networks beside pyAgrum: `python benchmarks/queries.py [NAME...]`.

Each query has new evidence on a tenth of the variables, drawn from the network so that it is
possible. Both sides get the same queries and read every result out. The peer's time is that of the
faster of its two exact engines, with its default threads, and its answers are checked against ours.
Its MPE raises an error on many findings, so both sides are timed on those that it answers.
"""

import json
import random
import statistics
import subprocess
import sys
from pathlib import Path

import harness
import numpy as np
from harness import report, timed

WORKS = ("marginals", "one target", "P(e)", "MPE", "joint", "first answer", "command")
PEERS = ("LazyPropagation", "ShaferShenoyInference")
WARM_UP, QUERIES = 3, 200
SECONDS_EACH = 1.5  # a slow peer is timed on fewer queries, and we on the same ones
PEER_SCRIPT = """
import sys, pyagrum
net = pyagrum.loadBN(sys.argv[1])
engine = getattr(pyagrum, sys.argv[2])(net)
engine.setEvidence(dict(pair.split("=", 1) for pair in sys.argv[3:]))
engine.makeInference()
for name in net.names():
    print(name, engine.posterior(name).toarray().tolist())
"""


class Ours:
    def __init__(self, path):
        import sepset

        self.net = sepset.read(path)
        self.engine = sepset.Engine(self.net)

    def answer(self, work, evidence, targets):
        if work == "P(e)":
            return self.engine.probability(evidence).log10_pe
        if work == "MPE":
            return len(self.engine.mpe(evidence).assignment)
        if work == "joint":
            return np.asarray(self.engine.joint(targets, evidence)).max()
        names = targets[:1] if work == "one target" else None
        beliefs = self.engine.marginals(evidence, names)
        return {name: np.asarray(beliefs[name]) for name in beliefs}[targets[0]][0]


class Peer:
    def __init__(self, path, kind):
        import pyagrum

        self.net, self.failure = pyagrum.loadBN(path), pyagrum.FatalError
        self.names, self.engine = list(self.net.names()), getattr(pyagrum, kind)(self.net)

    def answer(self, work, evidence, targets):
        engine = self.engine
        engine.setEvidence(evidence)
        if work == "P(e)":
            return np.log10(engine.evidenceProbability())
        if work == "MPE":
            try:
                return engine.mpe().nbrDim()
            except self.failure:
                return np.nan
        if work == "joint":
            engine.eraseAllTargets()
            engine.eraseAllJointTargets()
            engine.addJointTarget(set(targets))
            return engine.jointPosterior(set(targets)).toarray().max()
        names = self.names
        if work == "one target":
            engine.setTargets({targets[0]})
            names = targets[:1]
        engine.makeInference()
        return {name: engine.posterior(name).toarray() for name in names}[targets[0]][0]


def make_queries(path):
    import sepset

    net, rng = sepset.read(path), random.Random(1)
    queries = []
    for case in sepset.Engine(net, seed=0).sample(WARM_UP + QUERIES).to_dict("records"):
        names = rng.sample(net.names, 2 + max(1, len(net.names) // 10))
        queries.append(({name: case[name] for name in names[2:]}, names[:2]))
    return queries


def child(path, side, work, count):
    """Prints the mean seconds of a query, and the answers."""
    if side == "queries":
        return report(queries=make_queries(path))
    queries = json.loads(Path(path + ".json").read_text())

    def opened():
        return Ours(path) if side == "sepset" else Peer(path, side)

    warm = None if work == "first answer" else opened()
    times, answers = [], []
    for turn, query in enumerate(queries[: WARM_UP + count]):
        seconds, answer = timed(lambda query=query: (warm or opened()).answer(work, *query))
        if turn >= WARM_UP:
            times.append(seconds)
            answers.append(float(answer))
        if side != "sepset" and len(times) >= 5 and sum(times) > SECONDS_EACH:
            break
    return report(times=times, answers=answers, resident=harness.peak_resident_bytes())


def command_seconds(command):
    def run():
        return subprocess.run(command, capture_output=True, check=True, timeout=60)

    return statistics.median(timed(run)[0] for _ in range(5))


def compare_commands(path, evidence, kinds):
    pairs = [f"{name}={state}" for name, state in evidence.items()]
    ours = [str(Path(sys.executable).with_name("sepset")), "marginals", path]
    ours += [f"-e{pair}" for pair in pairs]
    peers = [[sys.executable, "-c", PEER_SCRIPT, path, kind, *pairs] for kind in kinds]
    return command_seconds(ours), min(map(command_seconds, peers), default=None)


def compare(path, work, kinds):
    """Our mean seconds and the faster peer's, and the peers that finished."""
    peers = {k: harness.in_child(__file__, path, k, work, QUERIES, seconds=25) for k in kinds}
    peers = {k: found for k, found in peers.items() if np.isfinite(found.get("answers", [])).any()}
    best = min(peers.values(), key=lambda result: statistics.mean(result["times"]), default=None)
    count = len(best["times"]) if best else 20
    ours = harness.in_child(__file__, path, "sepset", work, count, seconds=120)
    if not best:
        print(f"{Path(path).stem}, {work}: {ours['resident'] >> 20} MiB resident", file=sys.stderr)
        return statistics.mean(ours["times"]), None, []
    answered = ~np.isnan(best["answers"])
    differences = np.subtract(ours["answers"], best["answers"])[answered]
    assert work == "MPE" or np.abs(differences).max() < 1e-3
    return *[np.array(side["times"])[answered].mean() for side in (ours, best)], list(peers)


def parent(*names):
    ratios = {work: {} for work in WORKS}
    harness.header("network: our ms (ratio)", *WORKS)
    for source in harness.models("bnlearn", names):
        name, cells, kinds = harness.model_name(source), [], PEERS
        with harness.unpacked(source) as path:
            queries = harness.in_child(__file__, path, "queries", "", 0, seconds=120)["queries"]
            Path(path + ".json").write_text(json.dumps(queries))
            for work in WORKS:
                if work == "command":
                    ours, peer = compare_commands(path, queries[0][0], kinds)
                else:
                    ours, peer, finished = compare(path, work, kinds)
                    kinds = finished if work == "marginals" else kinds
                if peer:
                    ratios[work][name] = peer / ours
                cells.append(f"{ours * 1e3:.3g} ({f'{peer / ours:.3g}' if peer else 'no peer'})")
        harness.row(name, *cells)
    harness.header("work", "geometric mean", "worst network")
    for work, by_name in ratios.items():
        harness.row(work, *harness.summary(by_name))


if __name__ == "__main__":
    harness.main(parent, child)
