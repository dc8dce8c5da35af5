"""Generated models for tests and benchmarks. The same arguments always give the same model."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations, product

import numpy as np

from sepset.errors import ModelError
from sepset.model.directed import BayesianNetwork
from sepset.model.network import MarkovNetwork, Network
from sepset.model.parts import MAX_STATES, Array, check_entries, table_size
from sepset.model.wording import quoted

MAX_TABLES = 10_000_000


def grid(*, rows: int = 10, columns: int = 10, states: int = 2, seed: int = 0) -> MarkovNetwork:
    """A Markov network with a table on each edge of a grid; its treewidth is the shorter side."""
    _check(seed, rows=rows, columns=columns, states=states)
    _check_tables(3 * rows * columns)
    cells = list(product(range(rows), range(columns)))
    names = {(row, column): f"x{row}_{column}" for row, column in cells}
    edges = [
        (names[row, column], names[neighbour])
        for row, column in cells
        for neighbour in ((row, column + 1), (row + 1, column))
        if neighbour in names
    ]
    return _pairwise("grid", list(names.values()), edges, states, seed)


def dense_blocks(
    *, blocks: int = 4, size: int = 10, overlap: int = 1, states: int = 2, seed: int = 0
) -> MarkovNetwork:
    """A chain of fully connected blocks, each sharing `overlap` variables with the next."""
    _check(seed, blocks=blocks, size=size, states=states)
    if not isinstance(overlap, int) or not 0 <= overlap < size:
        raise ModelError(f"overlap must be a whole number from 0 to {size - 1}.")
    _check_tables(blocks * size * (size + 1) // 2)
    step = size - overlap
    names = [f"x{n}" for n in range(blocks * step + overlap)]
    starts = range(0, blocks * step, step)
    edges = dict.fromkeys(
        e for start in starts for e in combinations(names[start : start + size], 2)
    )
    return _pairwise("dense_blocks", names, list(edges), states, seed)


def chain(*, variables: int = 100, states: int = 2, seed: int = 0) -> BayesianNetwork:
    """A Markov chain."""
    rng = _start(seed, variables=variables, states=states)
    return _random_tables("chain", [[n - 1] if n else [] for n in range(variables)], states, rng)


def tree(*, variables: int = 100, states: int = 2, seed: int = 0) -> BayesianNetwork:
    """A tree in which each variable's parent is drawn from those before it."""
    rng = _start(seed, variables=variables, states=states)
    parents = rng.integers(np.arange(1, variables))[:, None].tolist()
    return _random_tables("tree", [[], *parents], states, rng)


def hub(*, variables: int = 100, states: int = 2, seed: int = 0) -> BayesianNetwork:
    """A naive Bayes model: x0 is the only parent of all the others."""
    rng = _start(seed, variables=variables, states=states)
    return _random_tables("hub", [[0] if n else [] for n in range(variables)], states, rng)


def random_dag(
    *,
    variables: int = 50,
    parents: int = 2,
    window: int | None = None,
    states: int = 2,
    seed: int = 0,
) -> BayesianNetwork:
    """Each variable draws its `parents` from the `window` before it, or from all before it.

    The treewidth is at most the window.
    """
    window = variables if window is None else window
    rng = _start(seed, variables=variables, parents=parents, window=window, states=states)
    parents = min(parents, window, variables - 1)
    check_entries((variables - parents) * table_size([states] * (parents + 1), "x"))
    _check_tables(variables * parents)
    chosen = []
    for n in range(variables):
        reach = min(n, window)
        chosen.append(sorted((n - 1 - rng.choice(reach, min(parents, reach), False)).tolist()))
    return _random_tables("random_dag", chosen, states, rng)


def pedigree(
    *, generations: int = 4, people: int = 6, loci: int = 2, alleles: int = 2, seed: int = 0
) -> BayesianNetwork:
    """Linked genes passed down `generations` of `people` who mate at random.

    At each locus a person has an allele from each parent and a genotype, the unordered pair. A
    selector says which of a parent's two alleles was passed on, and mostly repeats the selector
    at the locus before. Most tables are deterministic, as in linkage analysis.
    """
    _check(seed, generations=generations, people=people, loci=loci, alleles=alleles)
    if people < 2:
        raise ModelError("people must be at least 2.")
    _check_tables(5 * generations * people * loci)
    check_entries(generations * people * loci * (alleles**4 + 4 * alleles**3))
    rng = np.random.default_rng(seed)
    frequencies = rng.dirichlet(np.full(alleles, 5.0), loci)
    pairs = [(a, b) for a in range(alleles) for b in range(a, alleles)]
    ordered = list(product(range(alleles), repeat=2))
    genotype = np.eye(len(pairs))[[pairs.index((min(pair), max(pair))) for pair in ordered]]
    inherit = np.eye(alleles)[[pair[side] for side in (0, 1) for pair in ordered]]
    variables: dict[str, int | list[str]] = {}
    tables: dict[str, tuple[list[str], object]] = {}
    for generation, person in product(range(generations), range(people)):
        couple = rng.choice(people, 2, replace=False)
        for locus in range(loci):
            me = f"g{generation}_p{person}_l{locus}"
            for side, parent in zip(("mother", "father"), couple):
                allele, selector = f"{me}_{side}", f"{me}_{side}_selector"
                variables[allele] = alleles
                if not generation:
                    tables[allele] = ([], frequencies[locus])
                    continue
                before = f"g{generation}_p{person}_l{locus - 1}_{side}_selector"
                variables[selector] = 2
                tables[selector] = ([before], [0.9, 0.1, 0.1, 0.9]) if locus else ([], [0.5, 0.5])
                source = f"g{generation - 1}_p{parent}_l{locus}"
                tables[allele] = ([selector, f"{source}_mother", f"{source}_father"], inherit)
            variables[me] = [f"{a}_{b}" for a, b in pairs]
            tables[me] = ([f"{me}_mother", f"{me}_father"], genotype)
    return BayesianNetwork(variables, tables, name="pedigree")


FAMILIES: Mapping[str, Callable[..., Network]] = {
    family.__name__: family
    for family in (chain, dense_blocks, grid, hub, pedigree, random_dag, tree)
}


def _check(seed: int, **sizes: int) -> None:
    for name, value in {"seed": seed, **sizes}.items():
        least = int(name != "seed")
        if not isinstance(value, int | np.integer) or isinstance(value, bool) or value < least:
            raise ModelError(f"{name} must be a whole number from {least} up, not {quoted(value)}.")
    if sizes.get("states", 0) > MAX_STATES:
        raise ModelError(f"states must be at most {MAX_STATES:,}.")


def _check_tables(count: int) -> None:
    if count > MAX_TABLES:
        raise ModelError(f"A generated model has at most {MAX_TABLES:,} tables or arcs.")


def _start(seed: int, **sizes: int) -> np.random.Generator:
    _check(seed, **sizes)
    _check_tables(sizes["variables"])
    return np.random.default_rng(seed)


def _pairwise(
    name: str, names: Sequence[str], edges: Sequence[tuple[str, str]], states: int, seed: int
) -> MarkovNetwork:
    check_entries(len(names) * states + len(edges) * states**2)
    rng = np.random.default_rng(seed)
    singles = np.exp(rng.uniform(-1, 1, (len(names), states)))
    pairs = np.exp(rng.uniform(-1, 1, (len(edges), states**2)))
    factors: Iterable[tuple[Sequence[str], Array]] = [*zip(zip(names), singles), *zip(edges, pairs)]
    return MarkovNetwork(dict.fromkeys(names, states), factors, name=name)


def _random_tables(
    name: str, parents: Sequence[Sequence[int]], states: int, rng: np.random.Generator
) -> BayesianNetwork:
    counts = [states ** len(above) for above in parents]
    check_entries(sum(counts) * states)
    rows = np.split(rng.dirichlet(np.ones(states), sum(counts)), np.cumsum(counts)[:-1])
    tables = {f"x{n}": ([f"x{p}" for p in above], rows[n]) for n, above in enumerate(parents)}
    return BayesianNetwork(dict.fromkeys(tables, states), tables, name=name)
