"""`batch` beside a loop over pyAgrum: `python benchmarks/batch.py [NAME...]`.

The cases are 20,000 draws from each bnlearn network, as text, with half their cells emptied. One
variable is the target. Our time is for a new engine's first batch, planning included, and then for
a second one. The peer is the faster of its two exact engines with that target set, on as many of
the cases as it finishes in half a second, and its answers are checked against ours. Last, a million
cases of alarm go from one CSV file to another.
"""

import tempfile
import time
from pathlib import Path

import harness
import numpy as np
import pandas as pd
from harness import report, timed

import sepset

CASES, SMALL = 20_000, 100
PEERS = ("LazyPropagation", "ShaferShenoyInference")
PEER_SECONDS = 0.5


def draw_cases(net, count):
    rng, columns = np.random.default_rng(0), {}
    for name, drawn in harness.forward_samples(net, count, rng).items():
        cells = np.array([*net.variables[name].states, ""], object)
        columns[name] = cells[np.where(rng.random(count) < 0.5, drawn, -1)]
    target = net.names[len(net.names) // 2]
    return pd.DataFrame({name: columns[name] for name in net.names if name != target}), target


def peer_seconds(model, kind, cases, target, expected):
    import pyagrum

    engine, spent = getattr(pyagrum, kind)(model), 0.0
    engine.setTargets({target})
    for done, row in enumerate(cases[:5000].to_numpy(), 1):
        evidence = {name: cell for name, cell in zip(cases, row) if cell}
        started = time.perf_counter()
        engine.setEvidence(evidence)
        posterior = engine.posterior(target).toarray()
        spent += time.perf_counter() - started
        np.testing.assert_allclose(posterior, expected[done - 1], atol=1e-5)
        if spent > PEER_SECONDS:
            break
    return spent / done


def child(path, streamed=False):
    net = sepset.read(path)
    cases, target = draw_cases(net, CASES)
    if streamed:
        return stream_a_million(net, cases, target)
    sepset.Engine(net).batch(cases[:2], [target])  # loads the code
    with sepset.Engine(net) as engine:
        first, result = timed(lambda: engine.batch(cases, [target]))
        again = timed(lambda: engine.batch(cases, [target]))[0] if first < 1 else None
    report(variables=len(net.names), first=first / CASES, again=again and again / CASES)
    model, expected = sepset.to_pyagrum(net), result.to_numpy()[:, :-1]
    for kind in PEERS:
        report(**{kind: peer_seconds(model, kind, cases, target, expected)})


def stream_a_million(net, cases, target):
    with tempfile.TemporaryDirectory() as folder:
        source, rows = Path(folder, "cases.csv"), cases.to_csv(index=False, header=False)
        with source.open("w") as file:
            file.writelines([",".join(cases) + "\n", *[rows] * (1_000_000 // CASES)])
        engine, before = sepset.Engine(net), harness.peak_resident_bytes()
        seconds, count = timed(lambda: engine.batch_csv(source, Path(folder, "out.csv"), [target]))
        report(seconds=seconds, count=count, grown=harness.peak_resident_bytes() - before)


def parent(*names):
    harness.header("network", "variables", "pyAgrum µs", "first µs", "again µs", "ratio, first")
    ratios, small = {}, {}
    for path in harness.models("bnlearn", names):
        found, name = harness.in_child(__file__, path, seconds=40), harness.model_name(path)
        if "first" not in found:
            harness.row(name, "", "", "no answer", "", "")
            continue
        peer = min([found[kind] for kind in PEERS if kind in found], default=None)
        if peer:
            ratios[name] = peer / found["first"]
            if found["variables"] < SMALL:
                small[name] = ratios[name]
        times = [f"{1e6 * t:,.1f}" if t else "" for t in (peer, found["first"], found["again"])]
        harness.row(name, found["variables"], *times, ratios.get(name, "peer gives no answer"))
    harness.header("networks", "geometric mean", "worst")
    harness.row("all", *harness.summary(ratios))
    harness.row(f"under {SMALL} variables", *harness.summary(small))
    if not names:
        found = harness.in_child(__file__, *harness.models("bnlearn", ["alarm"]), True, seconds=120)
        harness.header("cases of alarm from CSV", "seconds", "growth of peak memory, MiB")
        harness.row(f"{found['count']:,}", found["seconds"], found["grown"] / 2**20)


if __name__ == "__main__":
    harness.main(parent, child)
