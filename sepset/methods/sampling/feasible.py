"""A proposal that meets no dead end, for models in whose zeros most samples are lost."""

from time import perf_counter

from sepset.algebra.kernels import costs
from sepset.methods.counting.encoding import Encoding
from sepset.methods.counting.kernels.feasible import Cursor, Drawing, draw_feasible
from sepset.methods.counting.kernels.repair import UNDECIDED, try_literal
from sepset.methods.counting.pace import BREATH, expect_work
from sepset.methods.counting.solver import new_solver
from sepset.methods.kernels.propose import Samples
from sepset.methods.kernels.records import Guide
from sepset.native import Ints, floats, ints
from sepset.planner import Limits

_SPARED = 0.2  # of the time limit, for weighing what has been drawn


class FeasibleProposal:
    """It only moves chance from impossible states to possible ones, so no weight grows."""

    def __init__(self, encoding: Encoding, limits: Limits, seconds: float) -> None:
        """`encoding` is simplified. Drawing stops after so many seconds of counted work."""
        formula, self._ends = encoding.formula, limits.clock.deadline - _SPARED * limits.time_limit
        self._encoding, self._most_work = encoding, seconds / costs.SEARCH_WORK_SECONDS
        self._solver = new_solver(formula, limits.budget)
        for literal in formula.hard_literals(1).ravel().tolist():
            try_literal(self._solver, literal, 1 << 62)  # the witness has it, so this is quick
        self.is_spent = False

    def propose(self, guide: Guide, samples: Samples, stream: Ints) -> int:
        """Returns how many rows it filled, which is all unless it `is_spent`."""
        marks, most_states = self._solver.trail.marks, len(guide.scores)
        drawing = Drawing(
            cursor=Cursor(trail_level=marks.level, root_level=marks.level),
            first_state=self._encoding.first_state,
            state_literals=self._encoding.state_literals,
            states=ints(samples.variables),
            allowed=floats(most_states),
            mixture=floats(most_states),
            stream=stream,
        )
        expect_work(samples.rows * len(self._encoding.formula.literals))
        outcome = UNDECIDED
        while outcome == UNDECIDED and marks.work < self._most_work and perf_counter() < self._ends:
            outcome = draw_feasible(guide, self._solver, drawing, samples, marks.work + BREATH)
        self.is_spent = drawing.cursor.row < samples.rows
        return drawing.cursor.row
