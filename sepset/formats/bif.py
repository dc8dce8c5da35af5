"""The Bayesian Interchange Format: 0.1, 0.15, and as bnlearn, pgmpy and aGrUM write it."""

import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from sepset.formats.blocks import BlockReader
from sepset.formats.files import read_text
from sepset.formats.numbers import format_rows
from sepset.formats.scanner import quote
from sepset.model import DirectedNetwork, Network

_BARE = r'(?!property\Z)(?:[^\s,;|(){}\[\]"\\/]|/(?![/*]))+'


def read(path: Path) -> Network:
    """Read a BIF file, or the XMLBIF that some tools save under the same extension."""
    text = read_text(path)
    if text[:200].lstrip().startswith("<"):
        from sepset.formats import xmlbif

        return xmlbif.read(path)
    return BlockReader(text, by_number=False).read()


def write(net: Network, path: Path) -> None:
    """Write a Bayesian network, with a labelled row for each case, as bnlearn does."""
    from sepset.formats.writing import directed, save

    save({path: _lines(directed(net, "BIF", decisions=False))})


def _lines(net: DirectedNetwork) -> Iterator[str]:
    yield f"network {_word(net.name or 'unknown')} {{\n}}"
    words = {name: list(map(_word, states)) for name, states in net.variables.values()}
    for name, states in words.items():
        yield f"variable {_word(name)} {{"
        yield f"  type discrete [ {len(states)} ] {{ {', '.join(states)} }};\n}}"
    for name, states in words.items():
        parents = net.parents(name)
        rows = format_rows(net.flat_table(name), len(states), ", ")
        if parents:
            yield f"probability ( {_word(name)} | {', '.join(map(_word, parents))} ) {{"
            for labels, row in zip(product(*map(words.__getitem__, parents)), rows):
                yield f"  ({', '.join(labels)}) {row};"
        else:
            yield f"probability ( {_word(name)} ) {{\n  table {next(rows)};"
        yield "}"


def _word(name: str) -> str:
    """Quote a name only if it needs it, since not every tool reads quotes."""
    return name if name.isprintable() and re.fullmatch(_BARE, name) else quote(name)
