"""Random models, and their answers by enumeration in log space. Nothing here uses the engine."""

import numpy as np

import sepset


def random_markov(rng, variables=8, *, zeros=0.15, spread=1.0):
    """It may have disconnected parts, one-state variables, constants and variables in no factor."""
    cards = rng.choice([1, 2, 2, 2, 3, 3, 4], variables).tolist()
    factors = []
    for _ in range(rng.integers(1, 2 * variables + 2)):
        scope = rng.permutation(variables)[: rng.choice([0, 1, 2, 2, 2, 3, 3])].tolist()
        table = _table(rng, [cards[v] for v in scope], zeros, spread)
        if scope and table.sum(-1).all() and len(factors) % 3 == 0:
            table /= table.sum(-1, keepdims=True)  # its last variable may then be barren
        factors.append(([f"v{v}" for v in scope], table))
    return sepset.MarkovNetwork({f"v{v}": card for v, card in enumerate(cards)}, factors)


def random_bayesian(rng, variables=8, *, zeros=0.15, spread=1.0):
    cards = rng.choice([1, 2, 2, 2, 3, 3, 4], variables).tolist()
    tables = {}
    for child in range(variables):
        parents = rng.permutation(child)[: rng.integers(0, 4)].tolist()
        table = _table(rng, [cards[v] for v in [*parents, child]], zeros, spread)
        table[table.sum(-1) == 0] = 1
        tables[f"v{child}"] = [f"v{v}" for v in parents], table / table.sum(-1, keepdims=True)
    return sepset.BayesianNetwork({f"v{v}": card for v, card in enumerate(cards)}, tables)


def random_model(seed, variables=8):
    """A model and evidence on it. Seeds take turns at both kinds, many zeros and extreme ranges."""
    rng = np.random.default_rng(seed)
    make = (random_bayesian, random_markov)[seed % 2]
    net = make(rng, variables, zeros=(0, 0.1, 0.25)[seed % 3], spread=(1, 1, 1, 1, 150)[seed % 5])
    return net, random_evidence(rng, net, soft=seed % 4 == 3)


def random_evidence(rng, net, *, soft=False):
    evidence = {}
    for name in rng.permutation(net.names)[: rng.integers(0, 4)].tolist():
        states, kind = net.variables[name].states, rng.integers(3) if soft else 0
        if kind == 0:
            evidence[name] = states[rng.integers(len(states))]
        elif kind == 1:
            evidence[name] = set(rng.permutation(states)[:2].tolist())
        else:
            evidence[name] = dict(zip(states, rng.random(len(states)).tolist()))
    return evidence


def _table(rng, shape, zeros, spread):
    table = np.array(10.0 ** (-spread * 2 * rng.random(shape)))
    if zeros and len(shape) == 2 and shape[0] == shape[1] and rng.random() < 0.4:
        return table * np.eye(shape[0])[rng.permutation(shape[0])]  # each determines the other
    return table * (rng.random(shape) >= zeros) if shape else table


def log_joint(net, evidence=None):
    """The natural log of every assignment's weight with the evidence, an axis for each variable."""
    joint = np.zeros(net.cards)
    tables = [(factor.scope, factor.values) for factor in net.factors]
    for name, finding in (evidence or {}).items():
        states = net.variables[name].states
        finding = {finding} if isinstance(finding, str) else finding
        weights = finding if isinstance(finding, dict) else dict.fromkeys(finding, 1.0)
        tables.append(((net.index[name],), np.array([weights.get(s, 0.0) for s in states])))
    for scope, values in tables:
        table = values.reshape([net.cards[v] for v in scope]).transpose(np.argsort(scope))
        shape = [card if v in scope else 1 for v, card in enumerate(net.cards)]
        with np.errstate(divide="ignore"):
            joint += np.log(table).reshape(shape)
    return log_sum(joint, range(len(net.names)))  # noisy nodes' own variables go


def log_sum(logs, keep=()):
    """Sum out all but the `keep` axes, which come out in that order."""
    keep = list(keep)
    moved = np.moveaxis(logs, keep, range(len(keep)))
    return np.logaddexp.reduce(moved.reshape(*moved.shape[: len(keep)], -1), axis=-1)


def log10_pe(logs):
    return float(log_sum(logs)) / np.log(10)


def posterior(logs, keep):
    return np.exp(log_sum(logs, keep) - log_sum(logs))


def log10_of(net, logs, assignment):
    """The weight of some variables' states, with the others summed out."""
    index = tuple(net.variables[name].states.index(state) for name, state in assignment.items())
    return float(log_sum(logs, [net.index[name] for name in assignment])[index]) / np.log(10)


def check_engine(engine, net, evidence):
    """Assert P(e), the marginals and the MPE."""
    logs = log_joint(net, evidence)
    np.testing.assert_allclose(engine.probability(evidence).log10_pe, log10_pe(logs), atol=1e-9)
    if logs.max() == -np.inf:
        for query in (engine.marginals, engine.mpe):
            np.testing.assert_raises(sepset.ImpossibleEvidence, query, evidence)
        return
    beliefs = engine.marginals(evidence)
    np.testing.assert_allclose(beliefs.log10_pe, log10_pe(logs), atol=1e-9)
    for axis, name in enumerate(net.names):
        expected = posterior(logs, [axis])
        np.testing.assert_allclose(np.asarray(beliefs[name]), expected, rtol=1e-8, atol=1e-300)
    best = engine.mpe(evidence)
    assert list(best.assignment) == list(net.names)
    found = [best.log10, log10_of(net, logs, best.assignment)]
    np.testing.assert_allclose(found, logs.max() / np.log(10), atol=1e-9)
