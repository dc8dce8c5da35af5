"""Long jobs under a width or a memory budget, for the benchmarks of workers and conditioning."""

import harness
import numpy as np

import sepset
from sepset.model.families import dense_blocks


def spin_glass(side, coupling=1.0):
    """A square grid whose edges favour agreement by e^w, with w uniform within ±`coupling`."""
    rng, names = np.random.default_rng(1), np.arange(side * side).astype(str).reshape(side, side)
    across, down = zip(names[:, :-1].flat, names[:, 1:].flat), zip(names.flat, names[1:].flat)
    fields = [([str(name)], np.exp(rng.uniform(-1, 1) * np.array([1, -1]))) for name in names.flat]
    edges = [
        (list(map(str, pair)), np.exp(rng.uniform(-coupling, coupling) * (2 * np.eye(2) - 1)))
        for pair in (*across, *down)
    ]
    return sepset.MarkovNetwork(dict.fromkeys(map(str, names.flat), 2), fields + edges), {}


def instance(name):
    (path,) = harness.models("uai", [f"{name}."])
    net = sepset.read(path)
    return net, sepset.read_evidence(str(path).removesuffix(".gz") + ".evid", net)


# By name: what makes the model and its evidence, and the engine's options.
LONG_JOBS = {
    "grid27": (lambda: spin_glass(27), {"memory": "128MiB"}),
    "grid26": (lambda: spin_glass(26), {"memory": "8MiB"}),
    "linkage_15": (lambda: instance("linkage_15"), {"memory": "32MiB"}),
    "Grids_17": (lambda: instance("Grids_17"), {"width": 5}),
    "strong24": (lambda: spin_glass(24, coupling=50), {"width": 10}),
    "complete34": (lambda: (dense_blocks(blocks=1, size=34), {}), {"width": 20}),
}


def long_jobs(names):
    """Those named, or all of them: the name with its limit, the model, evidence and options."""
    for name, (make, options) in LONG_JOBS.items():
        if not names or name in names:
            ((option, value),) = options.items()
            yield f"{name}, {option} {value}", *make(), options
