"""Time the readers: BIF beside pyAgrum on the bnlearn networks, then every format at two sizes.

python benchmarks/reading.py [FOLDER_OF_BIF_FILES]
"""

import gzip
import sys
import tempfile
import time
import warnings
from itertools import product
from pathlib import Path
from statistics import geometric_mean

import sepset
from sepset.model.families import random_dag

BNLEARN = Path(__file__).resolve().parents[2] / "shared" / "corpus" / "bnlearn"
USUAL_VARIABLES = 1000


def best_seconds(read, path, budget=0.3):
    """Give the best of at least three runs, and of more while the budget lasts."""
    times = []
    while len(times) < 3 or sum(times) < budget:
        start = time.perf_counter()
        read(str(path))
        times.append(time.perf_counter() - start)
    return min(times)


def beside_pyagrum(sources, folder):
    import pyagrum

    print("| network | KiB | sepset ms | pyAgrum ms | ratio |\n|---|--:|--:|--:|--:|")
    ratios = []
    for source in sources:
        path = folder / source.name.removesuffix(".gz")  # pyAgrum does not unpack
        data = source.read_bytes()
        path.write_bytes(gzip.decompress(data) if source.suffix == ".gz" else data)
        ours = best_seconds(sepset.read, path)
        row = f"| {path.stem} | {path.stat().st_size / 1024:,.0f} | {ours * 1e3:.2f} |"
        try:
            theirs = best_seconds(pyagrum.loadBN, path)
        except pyagrum.GumException:
            print(row, "cannot read it | |")
            continue
        ratios.append(theirs / ours)
        print(row, f"{theirs * 1e3:.2f} | {ratios[-1]:.1f} |")
    print(f"\nGeometric mean: {geometric_mean(ratios):.1f} times pyAgrum's speed (target: 2).\n")


def rows_of(net, name):
    return [", ".join(map(repr, row)) for row in net.flat_table(name).reshape(-1, 3).tolist()]


def write_dsc(net, path):
    lines = ['belief network "generated"']
    lines += [
        f'node {name} {{ type : discrete [ 3 ] = {{ "a", "b", "c" }}; }}' for name in net.names
    ]
    for name in net.names:
        parents = net.parents(name)
        lines.append(f"probability ( {name} {'| ' * bool(parents)}{', '.join(parents)} ) {{")
        for labels, row in zip(product("012", repeat=len(parents)), rows_of(net, name)):
            lines.append(f"  ({', '.join(labels)}) : {row};" if parents else f"  {row};")
        lines.append("}")
    path.write_text("\n".join(lines))


def write_dne(net, path):
    lines = ["// ~->[DNET-1]->~", "bnet generated {"]
    for name in net.names:
        lines.append(f"node {name} {{\n kind = NATURE;\n discrete = TRUE;\n states = (a, b, c);")
        lines.append(f" parents = ({', '.join(net.parents(name))});")
        lines.append(" probs = (" + ",  // a row\n".join(rows_of(net, name)) + ");\n};")
    path.write_text("\n".join([*lines, "};"]))


def every_format(folder):
    sizes = (USUAL_VARIABLES, 10 * USUAL_VARIABLES)
    nets = [random_dag(variables=size, parents=2, states=3, seed=1) for size in sizes]
    writers = dict.fromkeys(["bif", "xml", "net", "xdsl", "uai"], sepset.write)
    print(f"| format | ms for {sizes[0]:,} variables | ms for {sizes[1]:,} | growth | MB/s |")
    print("|---|--:|--:|--:|--:|")
    for extension, write in {**writers, "dne": write_dne, "dsc": write_dsc}.items():
        path, seconds = folder / f"generated.{extension}", []
        for net in nets:
            write(net, path)
            seconds.append(best_seconds(sepset.read, path))
        small, large = seconds
        speed = path.stat().st_size / large / 1e6
        print(f"| {extension} | {small * 1e3:.0f} | {large * 1e3:.0f} |", end=" ")
        print(f"{large / small:.1f} | {speed:.0f} |")


def main():
    warnings.simplefilter("ignore", sepset.FormatWarning)
    source = Path(sys.argv[1]) if len(sys.argv) > 1 else BNLEARN
    files = sorted(source.glob("*.bif*"))
    with tempfile.TemporaryDirectory() as folder:
        if files:
            beside_pyagrum(files, Path(folder))
        else:
            print(f"No BIF files in {source}, so the comparison with pyAgrum is left out.\n")
        every_format(Path(folder))
    print(f"\nnumba imported: {'yes' if 'numba' in sys.modules else 'no'}.")


if __name__ == "__main__":
    main()
