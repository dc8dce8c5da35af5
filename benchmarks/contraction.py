"""P(e) from file to answer beside cotengra: `python benchmarks/contraction.py [NAME...]`.

Both sides run in a warm process, on the UAI instances that have published marginals. cotengra gets
cotengrust, stripped exponents and 64 random-greedy tries; where that tree is costly it is
reconfigured, and where it is still costly a KaHyPar search follows. A peer that gives no answer in
time is counted at the limit.
"""

import gzip
import math
from pathlib import Path

import harness
import numpy as np
from harness import report, timed

PEER_SECONDS = 30
RECONFIGURE_FROM, SEARCH_FROM = 1e7, 2e9  # multiply-adds
LARGEST_TABLE = 2**27


def ours(path):
    import sepset

    net = sepset.read(path)
    evidence = sepset.read_evidence(path.removesuffix(".gz") + ".evid", net)
    return sepset.Engine(net).probability(evidence).log10_pe


def tensors(path):
    """The file's tables with the evidence and the one-state variables sliced out."""
    words = iter((gzip.open if path.endswith(".gz") else open)(path, "rt").read().split()[1:])
    cards = [int(next(words)) for _ in range(int(next(words)))]
    scopes = [[int(next(words)) for _ in range(int(next(words)))] for _ in range(int(next(words)))]
    pairs = list(map(int, Path(path.removesuffix(".gz") + ".evid").read_text().split()))[1:]
    fixed = {v: 0 for v, card in enumerate(cards) if card == 1} | dict(zip(pairs[::2], pairs[1::2]))
    inputs, arrays = [], []
    for scope in scopes:
        table = np.array([next(words) for _ in range(int(next(words)))], float)
        table = table.reshape([cards[v] for v in scope])
        arrays.append(np.asarray(table[tuple(fixed.get(v, slice(None)) for v in scope)]))
        inputs.append(tuple(chr(256 + v) for v in scope if v not in fixed))
    return inputs, arrays, {chr(256 + v): card for v, card in enumerate(cards)}


def peer(path):
    import cotengra

    inputs, arrays, sizes = tensors(path)
    greedy = cotengra.RandomGreedyOptimizer(max_repeats=64, seed=0, accel=True, parallel=False)
    tree = greedy.search(inputs, (), sizes)
    if tree.total_flops() > RECONFIGURE_FROM:
        tree.subtree_reconfigure_()
    if tree.total_flops() > SEARCH_FROM:
        search = cotengra.HyperOptimizer(
            methods=["kahypar"], max_time="rate:1e9", max_repeats=16, reconf_opts={}, parallel=False
        )
        tree = min(tree, search.search(inputs, (), sizes), key=lambda tree: tree.total_flops())
    if tree.max_size() > LARGEST_TABLE:
        tree.slice_(target_size=LARGEST_TABLE)
    mantissa, exponent = tree.contract(arrays, strip_exponent=True)
    return math.log10(mantissa) + exponent


def child(side, path):
    solve = {"ours": ours, "peer": peer}[side]
    solve(str(harness.CORPUS / "uai/Promedus_29.uai"))
    seconds, log10 = timed(lambda: solve(path))
    report(seconds=seconds, log10=float(log10))


def parent(*names):
    harness.header("instance", "sepset s", "cotengra s", "ratio", "log10 P(e)")
    ratios = {}
    for path in harness.models("uai", names):
        name = harness.model_name(path)
        if name.startswith("relational") or not path.with_name(f"{name}.uai.MAR").exists():
            continue
        mine = harness.in_child(__file__, "ours", path, seconds=60)
        theirs = harness.in_child(__file__, "peer", path, seconds=PEER_SECONDS + 2)
        if theirs:
            np.testing.assert_allclose(mine["log10"], theirs["log10"], atol=1e-6)
        ratios[name] = theirs.get("seconds", PEER_SECONDS) / mine["seconds"]
        seconds = theirs.get("seconds", "no answer")
        harness.row(name, mine["seconds"], seconds, ratios[name], f"{mine['log10']:.4f}")
    harness.header("geometric mean", "worst instance")
    harness.row(*harness.summary(ratios))


if __name__ == "__main__":
    harness.main(parent, child)
