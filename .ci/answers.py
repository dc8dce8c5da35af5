"""Check compiled kernels against brute force, wherever this is run."""

import platform

import numpy as np

import sepset
from sepset.native import library
from sepset.native.cache import packages
from tests import oracle
from tests.actors.models import check_magnet, magnet

library.load_kernels()
assert library.use_compiled()

for seed in range(4):
    rng = np.random.default_rng(seed)
    build = oracle.random_markov if seed % 2 else oracle.random_bayesian
    net = build(rng, spread=200.0 if seed == 3 else 1.0)  # the last needs logarithms
    evidence = oracle.random_evidence(rng, net)
    for options in ({}, {"width": 1}, {"method": "cte"}):
        oracle.check_engine(sepset.Engine(net, **options), net, evidence)
    logs = oracle.log_joint(net, {})
    counted = sepset.Engine(net, method="counting").probability()
    np.testing.assert_allclose(counted.log10_pe, oracle.log10_pe(logs), atol=1e-9)
    best = sepset.Engine(net, method="branch-and-bound").mpe()
    np.testing.assert_allclose(best.log10, logs.max() / np.log(10), atol=1e-9)
check_magnet(sepset.Engine(magnet(16), width=10, workers=2).marginals(), 16)

# Lauritzen and Spiegelhalter (1988) give the prior probability of dyspnoea as 0.436.
asia = sepset.Engine(sepset.read("examples/asia.bif"))
assert round(10 ** asia.probability({"dysp": "yes"}).log10_pe, 3) == 0.436

for package in packages():
    for entry in library.entries_of(package):
        library.address_of(entry)  # those that no query above has used must at least link
print(f"right answers on {platform.machine()}, Python {platform.python_version()}")
