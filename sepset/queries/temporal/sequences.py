"""All the steps of a frame or a file, with each sequence's rows brought together."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from sepset.errors import ImpossibleEvidence, QueryError
from sepset.methods.temporal.runner import Steps
from sepset.model.states import Names
from sepset.model.wording import nearest, quoted
from sepset.native import Ints
from sepset.queries.batch.sources import CaseBlock, CaseSource, FileSource, FrameSource

_COMPARED_ROWS = 20


class Gathered(NamedTuple):
    steps: Steps
    blocks: list[CaseBlock]
    order: Ints | None  # the source's row for each step; None if they are in the same order
    labels: list[Any] | None  # of each sequence, if a column tells them apart

    def in_source_order(self, rows: np.ndarray) -> np.ndarray:
        if self.order is None:
            return rows
        restored = np.empty_like(rows)
        restored[self.order] = rows
        return restored

    def cells(self, place: int) -> np.ndarray:
        """A column as it was given."""
        return _cells(self.blocks, place)

    def place_of(self, source: CaseSource, step: int) -> str:
        """Names a step's row or line, and its sequence."""
        row = step if self.order is None else self.order[step]
        where = source.name_of(int(np.concatenate([block.origins for block in self.blocks])[row]))
        if self.labels is None:
            return where
        number = self.steps.bounds.searchsorted(step, "right") - 1
        return f"{where}, in the sequence {quoted(self.labels[number])}"


def impossible_step(where: str) -> ImpossibleEvidence:
    return ImpossibleEvidence(
        f"{where}: This step is impossible: after those before it, it has probability zero."
    )


def sequence_column(source: CaseSource, name: Any) -> int | None:
    if name is None:
        return None
    labels = [str(label).strip() for label in source.header]
    place = Names(labels).find(name) if isinstance(name, str | int) else None
    if place is None:
        raise QueryError(f"There is no column {quoted(name)} of sequences. {nearest(name, labels)}")
    if labels[place] in source.net.index:
        raise QueryError(
            f"{quoted(name)} is a variable, so it cannot tell the sequences apart too. "
            "Copy the column under another name."
        )
    return place


def step_blocks(
    source: CaseSource, observed: dict[int, int], column: int | None = None
) -> Iterator[CaseBlock]:
    """The source's blocks. `column` is the one that tells sequences apart."""
    others = [place for place in range(len(source.header)) if place not in (*observed, column)]
    for number, block in enumerate(source.blocks(observed)):
        if number == 0 and (block.codes[:, 0] < 0).all():
            for place in others:
                _refuse_units(block, place, source.header[place])
        yield block


def _refuse_units(block: CaseBlock, place: int, label: Any) -> None:
    """A row of units has no findings, so as a step it would silently delay all the others."""
    first, *rest = np.asarray(block.cells(place), object)[:_COMPARED_ROWS].tolist()
    is_word = isinstance(first, str) and first.strip() and not _is_numeric(first)
    numeric = sum(map(_is_numeric, rest))
    if is_word and numeric > len(rest) / 2:
        raise block.error(
            0,
            f"This looks like a row of units: it has no findings, and {quoted(first)} stands above "
            f"numbers in the column {quoted(label)}. Remove it, or if it is a step, number it.",
        )


def _is_numeric(cell: Any) -> bool:
    """Dates and times count too."""
    return str(cell).strip().lstrip("+-.")[:1].isdigit()


def gather(source: CaseSource, observed: dict[int, int], column: int | None) -> Gathered:
    """A sequence's rows need not be neighbours. They keep their order."""
    blocks = list(step_blocks(source, observed, column))
    if isinstance(source, FrameSource):  # which would list every row's own number
        blocks = [block._replace(origins=cast(Ints, range(len(block.origins)))) for block in blocks]
    if not blocks:
        nothing = Steps(np.empty((len(observed), 0), np.int64), np.zeros(1, np.int64))
        return Gathered(nothing, blocks, None, None if column is None else [])
    codes = np.concatenate([b.codes for b in blocks], axis=1) if blocks[1:] else blocks[0].codes
    if column is None:
        return Gathered(Steps(codes, np.array([0, codes.shape[1]])), blocks, None, None)
    numbers, labels = _numbered(source, blocks, column)
    order = None if (np.diff(numbers) >= 0).all() else numbers.argsort(kind="stable")
    bounds = np.append(0, np.bincount(numbers).cumsum())
    steps = Steps(codes if order is None else codes[:, order], bounds)
    return Gathered(steps, blocks, order, labels)


def _cells(blocks: Sequence[CaseBlock], place: int) -> np.ndarray:
    columns = [np.asarray(block.cells(place), object) for block in blocks]
    return np.concatenate([np.empty(0, object), *columns])


def _numbered(source: CaseSource, blocks: list[CaseBlock], column: int) -> tuple[Ints, list[Any]]:
    """Each row's sequence, counted as they first appear, and their labels."""
    import pandas

    is_file = isinstance(source, FileSource)
    try:
        numbers, found = pandas.factorize(
            _cells(blocks, column) if is_file else blocks[0].cells(column)
        )
    except TypeError:
        raise QueryError("A sequence's label must be text or a number.") from None
    labels = found.tolist()
    trimmed = [label.strip() if isinstance(label, str) else label for label in labels]
    is_empty = np.array([label == "" for label in trimmed] + [True])[numbers]
    for row in np.flatnonzero(is_empty)[:1].tolist():
        for block in blocks:
            if row < len(block.origins):
                raise block.error(row, "This step names no sequence. Fill in its cell.")
            row -= len(block.origins)
    if trimmed == labels:
        return numbers, labels
    places = {label: place for place, label in enumerate(dict.fromkeys(trimmed))}
    return np.array([places[label] for label in trimmed])[numbers], list(places)
