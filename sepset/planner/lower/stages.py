"""A plan as the coordinator sees it: stages, each a tape for every cluster of a team."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from sepset.algebra.tape import Tape
from sepset.planner.cutset.loops import (
    Item,
    Loop,
    inputs_of,
    is_distributed,
    nodes_of,
    straight,
    top_of,
)
from sepset.planner.lower.lowering import Lowering
from sepset.planner.lower.passes import TreePasses


class Stage(NamedTuple):
    """Work that depends only on its request, the answers of earlier stages, and a range.

    Its assignments are numbered by `digits`, the last fastest. Any ranges that cover them once
    merge to the stage's answer. A stage keeps nothing between ranges, so any may be redone.
    """

    tapes: tuple[Tape, ...]
    after: tuple[int, ...] = ()  # stages whose tables or choices it needs; all are earlier
    digits: tuple[int, ...] = ()
    maximise: bool = False
    cores: int = 1  # for each cluster; more where memory cannot hold a team for every core

    @property
    def assignments(self) -> int:
        return prod(self.digits)

    @property
    def seconds(self) -> float:
        """For all its assignments, on one core."""
        return sum(tape.seconds for tape in self.tapes)


def pieces_of(body: Loop, parent: Sequence[int]) -> list[Loop]:
    """The distributed loops, and the connected pieces between them, children before parents."""
    items = body.levels[0]
    if not any(map(is_distributed, items)):
        return [body]
    piece_of: dict[int, list[Item]] = {}
    pieces: list[list[Item]] = []
    for item in reversed(items):
        piece = piece_of.get(parent[top_of(item)])
        if piece is None or is_distributed(item) or is_distributed(piece[0]):
            pieces.append(piece := [])
        piece.append(item)
        piece_of.update(dict.fromkeys(nodes_of(item), piece))
    loops = [p[0] if is_distributed(p[0]) else straight(p[::-1]) for p in reversed(pieces)]
    return [loop for loop in loops if isinstance(loop, Loop)]


def lower(passes: TreePasses, body: Loop) -> tuple[Stage, ...]:
    """A stage for each piece's pass to its top, and then one for each pass back."""
    *below, root = pieces_of(body, passes.parent)
    schedule = [(piece, False) for piece in below] + [(root, passes.output != "total")]
    schedule += [(piece, True) for piece in reversed(below) if passes.goes_back_into(piece.top)]
    stages: list[Stage] = []
    up_stage: dict[int, int] = {}
    down_stage: dict[int, int] = {}  # of each piece's top: the stage that sends back to it
    for piece, back in schedule:
        inputs = inputs_of([piece], passes.left, passes.right) if below else []
        inputs = [node for node in inputs if node in up_stage]
        after = [up_stage[node] for node in inputs]
        if back:
            after += [down_stage[piece.top]] if piece is not root else []
            down_stage.update(dict.fromkeys(inputs, len(stages)))
        else:
            up_stage[piece.top] = len(stages)
        stages.append(
            Stage(
                tapes=_tapes(passes, piece, inputs, back),
                after=tuple(after),
                digits=tuple([int(passes.sources.cards[v]) for v in piece.variables]),
                maximise=bool(passes.rank[piece.top]),
            )
        )
    return tuple(stages)


def _tapes(passes: TreePasses, piece: Loop, inputs: list[int], back: bool) -> tuple[Tape, ...]:
    lowering = Lowering(passes, piece)
    for node in inputs:
        lowering.receive(node)
    if back:
        lowering.pass_down()
    else:
        lowering.pass_up()
    is_whole = not piece.distributed and not inputs and piece.top == len(passes.left) - 1
    if is_whole and not passes.cluster:
        return (lowering.builder.tape(passes.prunes),)
    return lowering.builder.cluster_tapes()
