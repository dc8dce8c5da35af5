"""Random influence diagrams, and their values by enumeration. Nothing here uses the engine."""

import numpy as np

import sepset
from tests.brute import log_joint


def random_diagram(seed, variables=8):
    rng = np.random.default_rng(seed)
    cards = {f"v{v}": int(rng.choice([1, 2, 2, 2, 2, 3, 3])) for v in range(variables)}
    names, tables, decisions = list(cards), {}, {}
    for place, name in enumerate(names):
        parents = rng.permutation(names[:place])[: rng.integers(0, 4)].tolist()
        if rng.random() < 0.35:
            decisions[name] = parents[:2]
            continue
        shape = [cards[v] for v in [*parents, name]]
        table = rng.random(shape) * (rng.random(shape) > (0, 0.4)[seed % 2])
        table[table.sum(-1) == 0] = 1
        tables[name] = parents, table / table.sum(-1, keepdims=True)
    utilities = {}
    for number in range(rng.integers(0, 5)):
        scope = rng.permutation(names)[: rng.choice([0, 1, 2, 2, 3])].tolist()
        values = rng.normal(size=[cards[v] for v in scope]) * 10
        utilities[f"u{number}"] = scope, np.round(values / 8) if seed % 3 == 0 else values
    declared = {name: cards[name] for name in rng.permutation(names).tolist()}
    return sepset.InfluenceDiagram(declared, tables, decisions, utilities)


def markov_process(steps, states=3, *, stationary=False, seed=0):
    """A chain of decisions, and its value by dynamic programming."""
    rng, tables, decisions, utilities = np.random.default_rng(seed), {}, {}, {}
    draws = [
        (rng.dirichlet(np.ones(states), (states, 2)), rng.normal(size=(states, 2)))
        for _ in range(1 if stationary else steps)
    ] * (steps if stationary else 1)
    tables["s0"] = [], np.full(states, 1 / states)
    for t, (moves, rewards) in enumerate(draws):
        decisions[f"a{t}"] = [f"s{t}"]
        tables[f"s{t + 1}"] = [f"s{t}", f"a{t}"], moves
        utilities[f"r{t}"] = [f"s{t}", f"a{t}"], rewards
    value = np.zeros(states)
    for moves, rewards in reversed(draws):
        value = (rewards + moves @ value).max(1)
    cards = dict.fromkeys(tables, states) | dict.fromkeys(decisions, 2)
    return sepset.InfluenceDiagram(cards, tables, decisions, utilities), value.mean()


def _weight_and_utility(net, evidence):
    chance = {n: f for n, f in (evidence or {}).items() if net.index[n] not in net.decisions}
    logs = log_joint(net, chance)
    utility = np.zeros(logs.shape)
    for factor in net.utilities.values():
        table = factor.values.reshape([net.cards[v] for v in factor.scope])
        shape = [card if v in factor.scope else 1 for v, card in enumerate(logs.shape)]
        utility = utility + table.transpose(np.argsort(factor.scope)).reshape(shape)
    return np.exp(logs), utility


def best_value(net, evidence=None):
    """Sum and maximise over whole histories, the last first. NaN if the evidence is impossible."""
    weight, utility = _weight_and_utility(net, evidence)
    for decision in net.decisions:
        name, states = net.variables[net.names[decision]]
        given = (evidence or {}).get(name, set(states))
        allowed = [
            s
            for s, state in enumerate(states)
            if state in ({given} if isinstance(given, str) else given)
        ]
        weight, utility = weight.take(allowed, decision), utility.take(allowed, decision)
    known = {v for observed, decision in net.stages for v in (*observed, decision)}
    hidden = tuple(set(range(weight.ndim)) - known)
    both = [table.sum(hidden, keepdims=True) for table in (weight * utility, weight)]
    for observed, decision in reversed(net.stages):
        both = [table.max(decision, keepdims=True).sum(observed, keepdims=True) for table in both]
    return both[0].item() / both[1].item() if both[1].item() else np.nan


def played_value(net, strategy, evidence=None):
    """The expected utility of following the listed rows of each rule, using only what is known."""
    weight, utility = _weight_and_utility(net, evidence)
    known = set()
    for observed, decision in net.stages:
        known |= {net.names[v] for v in observed}
        rule = strategy.policy[net.names[decision]]
        assert set(rule.variables) <= known
        known.add(rule.decision)
        follows = np.zeros(weight.shape, bool)
        for seen, choice in rule.items():
            index = [slice(None)] * weight.ndim
            for name, state in zip((*rule.variables, rule.decision), (*seen, choice)):
                index[net.index[name]] = net.variables[name].states.index(state)
            follows[tuple(index)] = True
        weight = weight * follows
    assert evidence or abs(weight.sum() - 1) < 1e-4  # no row that can occur was left out
    return (weight * utility).sum() / weight.sum()
