"""Sharing steps too short to wake a thread for, with helpers that stay awake between them.

A step is posted as parts, one for each thread, so that a core meets the entries that it wrote last.
A thread that ends its own part takes pieces of the others. So the machine never waits for a helper
to come, and the result is the same whether any does.
"""

from typing import NamedTuple

from sepset.algebra.kernels.contract import contract_outer, count_repeats, count_tiles
from sepset.algebra.kernels.records import Nest
from sepset.native import Bound, Floats, Ints, Registers, entry, kernel, registers
from sepset.native.primitives import atomic_add, atomic_read, atomic_write, invoke

# Each thread has a seat of words on cache lines of their own.
SEAT = 16
_UNCLAIMED, _UNFINISHED, _PARTS = 0, 1, 2  # pieces of its part, and the parts of the step
IS_CALLED = 8  # the helper is awake or on its way; clearing this sends it away

_PIECES = 4  # in a part
_LOOKS = 1 << 11  # after which a waiting thread offers its core to any other; about a microsecond
_IDLE_LOOKS = 256 * _LOOKS  # after which a helper leaves
_WORTH_CALLING = 1 << 20  # products that lacked a helper


@registers
class Sharing(Registers):
    least_products: int  # of a step that is posted
    unaided: int  # products in steps that lacked a helper, since the last call
    parts: int  # of the step at hand


class Board(NamedTuple):
    threads: int
    seats: Ints
    sharing: Sharing
    give_way: Bound


@kernel
def _take_pieces(
    arena: Floats, nest: Nest, seats: Ints, part: int, digits: Ints, panel: Floats
) -> None:
    """The nest is read only under a claim, which keeps the machine from going on to the next."""
    seat = part * SEAT
    while atomic_read(seats, seat + _UNCLAIMED) > 0:
        unclaimed = atomic_add(seats, seat + _UNCLAIMED, -1)
        if unclaimed > 0:
            repeats, pieces = count_repeats(nest), seats[seat + _PARTS] * _PIECES
            entries, piece = count_tiles(nest) // repeats, (part + 1) * _PIECES - unclaimed
            first, stop = entries * piece // pieces, entries * (piece + 1) // pieces
            if first < stop:
                contract_outer(arena, nest, digits, panel, first * repeats, stop * repeats)
            atomic_add(seats, seat + _UNFINISHED, -1)


@kernel
def _look_again(board: Board, looks: int) -> int:
    if (looks + 1) % _LOOKS == 0:
        invoke(board.give_way)
    return looks + 1


@kernel
def share_step(arena: Floats, nest: Nest, board: Board) -> None:
    """Run an arranged nest, with whichever helpers are there."""
    seats, parts, looks = board.seats, board.sharing.parts, 0
    for part in range(parts - 1, -1, -1):
        seats[part * SEAT + _UNFINISHED], seats[part * SEAT + _PARTS] = _PIECES, parts
        atomic_write(seats, part * SEAT + _UNCLAIMED, _PIECES)
    for part in range(parts):
        _take_pieces(arena, nest, seats, part, nest.digits, nest.panel)
    for part in range(parts):
        while atomic_read(seats, part * SEAT + _UNFINISHED):
            looks = _look_again(board, looks)


@entry
def share_waiting_step(arena: Floats, nest: Nest, board: Board) -> None:
    share_step(arena, nest, board)


@kernel
def wants_helpers(board: Board, products: int) -> bool:
    """Whether to call some before the step at hand."""
    sharing = board.sharing
    for part in range(1, sharing.parts):
        if not atomic_read(board.seats, part * SEAT + IS_CALLED):
            sharing.unaided += products
            break
    return sharing.unaided >= _WORTH_CALLING


@kernel
def dismiss_helpers(board: Board) -> None:
    for part in range(1, board.threads):
        atomic_write(board.seats, part * SEAT + IS_CALLED, 0)


@entry
def assist(arena: Floats, nest: Nest, board: Board, part: int, digits: Ints, panel: Floats) -> None:
    """Work on each step that is posted, until none comes for a while."""
    seats, seat, looks = board.seats, part * SEAT, 0
    while looks < _IDLE_LOOKS and atomic_read(seats, seat + IS_CALLED):
        looks = _look_again(board, looks)
        if atomic_read(seats, seat + _UNCLAIMED) > 0:
            parts, looks = atomic_read(seats, seat + _PARTS), 0
            for other in range(part, part + parts):
                _take_pieces(arena, nest, seats, other % parts, digits, panel)
    atomic_write(seats, seat + IS_CALLED, 0)
