"""The queries that only sum: P(e), marginals, joints and sensitivities."""

import math
from collections.abc import Sequence

import numpy as np

from sepset.errors import QueryError
from sepset.hardware import ALWAYS_AVAILABLE
from sepset.model import Findings, Network
from sepset.model.parts import MAX_AXES
from sepset.native import Floats
from sepset.planner.lowering import down_key, up_key
from sepset.planner.planning import refuse_large_result
from sepset.planner.task import Task
from sepset.queries.results import Joint, Marginals, Probability, Sensitivity, Spans
from sepset.queries.solver import LOG10_2, Question, Solution, Solver, impossible

TOTAL = Question(Task("total"))
BELIEFS = Question(Task("beliefs"))
GRADIENTS = Question(Task("gradients"))


def probability(solver: Solver, findings: Findings) -> Probability:
    solution = solver.solve(TOTAL, findings, ())
    return Probability(solution.log10, solution.translation.plan, solution.run)


def marginals(
    solver: Solver, findings: Findings, targets: tuple[int, ...] | None, spans: Spans
) -> Marginals:
    translation, _, run = solution = solver.solve(BELIEFS, findings, targets)
    values = translation.readout(targets).beliefs(solution.possible_answer().beliefs)
    return Marginals(spans, values[0], solution.log10, translation.plan, run)


def joint_question(variables: Sequence[int]) -> Question:
    return Question(Task("total", kept=tuple(sorted(variables))))


def joint(solver: Solver, net: Network, findings: Findings, variables: Sequence[int]) -> Joint:
    entries = math.prod(float(net.cards[variable]) for variable in variables)
    if 8 * entries > (solver.runner.options.memory or ALWAYS_AVAILABLE):
        refuse_large_result(entries, solver.runner.limits().budget)
    if len(variables) > MAX_AXES:
        raise QueryError(f"A joint has an axis for each variable, so at most {MAX_AXES} of them.")
    translation, answer, run = solver.solve(joint_question(variables), findings, ())
    if answer is None:
        raise impossible()
    table = answer.tables[up_key(translation.plan.contraction.root)]
    values, exponent = table.values, table.exponent
    if table.in_logs:
        exponent += (peak := max(values.max(), -1e300))
        values = np.exp2(values - peak)
    total = values.sum()
    if not total:
        raise impossible()
    values /= total
    return Joint(
        [net.variables[net.names[variable]] for variable in variables],
        translation.expand(values, table, variables, 0.0),
        (math.log2(total) + exponent) * LOG10_2,
        translation.plan,
        run,
    )


def sensitivity(
    solver: Solver, net: Network, findings: Findings, variable: int, state: int
) -> Sensitivity:
    """The quotient rule on P(q, e) / P(e). Each is linear in every entry, so a pass back gives its
    derivatives."""
    whole = solver.solve(GRADIENTS, findings)
    log_total = whole.possible_answer().totals.item()
    by_whole, log_part, run = _log_gradients(whole, net), -math.inf, whole.run
    by_part = {name: np.full_like(table, -np.inf) for name, table in by_whole.items()}
    if findings.hard.get(variable, state) == state:
        part = solver.solve(GRADIENTS, findings._replace(hard={**findings.hard, variable: state}))
        by_part, log_part, run = _log_gradients(part, net), part.log10 / LOG10_2, run.then(part.run)
    derivatives = {}
    for name, place in net.tables.items():
        gain, loss = by_part[name] - log_total, by_whole[name] + log_part - 2 * log_total
        shape = [net.cards[axis] for axis in net.factors[place].scope]
        difference = _difference_of_powers(gain, loss)
        derivatives[name] = difference.reshape(shape) if len(shape) <= MAX_AXES else difference
    return Sensitivity(derivatives, 2 ** (log_part - log_total), whole.translation.plan, run)


def _log_gradients(solution: Solution, net: Network) -> dict[str, Floats]:
    assert solution.answer  # without shortcuts, nothing is impossible on its face
    gradients = {}
    for name, place in net.tables.items():
        table, scope = solution.answer.tables[down_key(place + 1)], net.factors[place].scope
        gradients[name] = solution.translation.expand(table.log2(), table, scope, -np.inf)
    return gradients


def _difference_of_powers(x: Floats, y: Floats) -> Floats:
    """2**x - 2**y, where either alone may overflow."""
    larger = np.maximum(np.maximum(x, y), -1e300)
    with np.errstate(over="ignore", divide="ignore"):
        difference = np.exp2(x - larger) - np.exp2(y - larger)
        return np.sign(difference) * np.exp2(np.log2(np.abs(difference)) + larger)
