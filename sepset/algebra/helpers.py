"""The threads that help a machine with its steps, and whether that pays.

Sharing a short step nearly halves its time between cores with a cache in common, and lengthens it
between cores without. The system moves threads as it likes, so a run keeps trying both ways. The
result is the same in either.
"""

import math
from contextlib import suppress
from time import perf_counter

import numpy as np

from sepset.algebra.kernels.helping import (
    IS_CALLED,
    SEAT,
    Board,
    Sharing,
    assist,
    share_waiting_step,
)
from sepset.algebra.kernels.records import BREATH, MAX_AXES, PANEL, Nest
from sepset.algebra.large_steps import pool
from sepset.native import Floats, ints
from sepset.native.library import use_compiled
from sepset.native.scheduler import GIVE_WAY

_LONG_PRODUCTS = 1 << 20  # a step of so many is always shared
_SPELL = BREATH // 2  # the least work that is timed
_MOST_GAIN = 0.5  # that one trial can show, as a log
_INERTIA = 0.7  # of the running average
_SPELLS_FOR_EACH_GAIN = 60  # between trials, so that they cost a sixtieth of the time


class Helpers:
    def __init__(self, threads: int) -> None:
        sharing = Sharing(least_products=_LONG_PRODUCTS)
        self.board = Board(threads, ints(threads * SEAT), sharing, GIVE_WAY)
        self._gain = 0.0  # log of the speed with short steps shared, over that without
        self._work, self._since = math.inf, 0.0  # where the spell at hand began
        self._usual_speed: float | None = None  # of the spell before, if this one is a trial
        self._spells_to_trial = 0

    def call(self, arena: Floats, nest: Nest) -> None:
        """Wake threads, and run the step that wants them. They stay for the next, until idle."""
        board, seats, sharing = self.board, self.board.seats, self.board.sharing
        sharing.unaided = 0
        for part in range(1, sharing.parts if use_compiled() else 0):
            if not seats[part * SEAT + IS_CALLED]:
                seats[part * SEAT + IS_CALLED] = 1
                with suppress(RuntimeError):  # no thread can be had, so the machine works alone
                    pool().submit(assist, arena, nest, board, part, ints(MAX_AXES), np.empty(PANEL))
        share_waiting_step(arena, nest, board)

    def note(self, work: int) -> None:
        """The run has come to a pause, after so much work in all."""
        done, now = work - self._work, perf_counter()
        if self.board.threads == 1 or 0 < done < _SPELL:
            return
        if done > 0 and now > self._since:  # otherwise another run has begun
            self._end_spell(speed=done / (now - self._since))
        self._work, self._since = work, now

    def _end_spell(self, speed: float) -> None:
        if self._usual_speed:
            lead = min(max(math.log(speed / self._usual_speed), -_MOST_GAIN), _MOST_GAIN)
            seen = -lead if self._gain > 0 else lead
            self._gain = _INERTIA * self._gain + (1 - _INERTIA) * seen
            self._spells_to_trial = 1 + int(_SPELLS_FOR_EACH_GAIN * abs(self._gain))
        is_trial = self._spells_to_trial == 0
        self._usual_speed = speed if is_trial else None
        self._spells_to_trial -= 1
        shares_short_steps = (self._gain > 0) != is_trial
        self.board.sharing.least_products = 0 if shares_short_steps else _LONG_PRODUCTS


NO_HELPERS = Helpers(1)
