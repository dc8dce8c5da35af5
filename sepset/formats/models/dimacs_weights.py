"""The weights in a CNF file. The conventions differ in what an omitted weight means."""

import math
from decimal import Decimal, DecimalException
from typing import NamedTuple

from sepset.formats.numbers import is_number, whole_number
from sepset.formats.problems import LineError
from sepset.model.wording import quoted

Pairs = dict[int, tuple[float, float]]  # by variable: its weight when false, and when true


class Line(NamedTuple):
    words: list[str]
    number: int


class _Weight(NamedTuple):
    value: Decimal  # so that 1 minus it loses no digits
    line: int


def literal_weights(lines: list[Line], variables: int, *, is_wcnf: bool) -> Pairs:
    comments = [Line(words[3:], at) for words, at in lines if words[:3] == ["c", "p", "weight"]]
    plain = [Line(words[1:], at) for words, at in lines if words[0] == "w"]
    listed = [Line(words[2:], at) for words, at in lines if _lists_weights(words)]
    if listed:
        return _listed_pairs(listed[0], variables, is_alone=len(listed + comments + plain) == 1)
    if comments and plain:
        problem = "There are both `w` and `c p weight` lines. Keep one kind."
        raise LineError(problem, plain[0].number)
    given = _by_literal(comments or plain, variables)
    named = sorted(set(map(abs, given)))
    if comments:
        return {variable: _competition_pair(given, variable) for variable in named}
    if not is_wcnf and plain and min(given) > 0 and all(len(words) == 2 for words, _ in plain):
        return {v: _cachet_pair(given.get(v), v) for v in range(1, variables + 1)}
    for literal, weight in given.items():
        if not is_wcnf and -literal not in given:
            raise LineError(
                f"The weight of {-literal} is missing, and tools differ on what that means in a "
                "file like this. Give it.",
                weight.line,
            )
    one = _Weight(Decimal(1), 0)
    return {v: (_checked(given.get(-v, one)), _checked(given.get(v, one))) for v in named}


def _lists_weights(words: list[str]) -> bool:
    """As miniC2D and PySDD have them. A remark may begin with the same word."""
    return words[:2] == ["c", "weights"] and len(words) > 2 and all(map(is_number, words[2:]))


def _listed_pairs(line: Line, variables: int, *, is_alone: bool) -> Pairs:
    words, number = line
    if not is_alone or len(words) != 2 * variables:
        problem = f"Expected all {2 * variables:,} weights on one `c weights` line, and no others."
        raise LineError(problem, number)
    weights = [_checked(_Weight(_number(word, number), number)) for word in words]
    return dict(enumerate(zip(weights[1::2], weights[::2]), 1))


def _competition_pair(given: dict[int, _Weight], variable: int) -> tuple[float, float]:
    if variable in given and -variable in given:
        return _checked(given[-variable]), _checked(given[variable])
    if variable in given:
        return _with_complement(given[variable], -variable)
    return _with_complement(given[-variable], variable)[::-1]


def _cachet_pair(weight: _Weight | None, variable: int) -> tuple[float, float]:
    if weight is None:
        return 0.5, 0.5
    return (1.0, 1.0) if weight.value == -1 else _with_complement(weight, -variable)


def _with_complement(weight: _Weight, other: int) -> tuple[float, float]:
    if weight.value > 1:
        problem = f"This weight is above 1, so {other} cannot take the rest. Give both weights."
        raise LineError(problem, weight.line)
    own = _checked(weight)
    return float(1 - weight.value), own


def _checked(weight: _Weight) -> float:
    if weight.value < 0:
        raise LineError("A Markov network cannot have a negative weight.", weight.line)
    value = float(weight.value)
    if weight.value and not 0 < value < math.inf:
        raise LineError("This weight is beyond the range of a float. Rescale it.", weight.line)
    return value


def _by_literal(lines: list[Line], variables: int) -> dict[int, _Weight]:
    given: dict[int, _Weight] = {}
    for words, line in lines:
        is_shaped = len(words) >= 2 and words[2:] in ([], ["0"])
        if not is_shaped or not whole_number(words[0].removeprefix("-"), variables + 1):
            raise LineError(f"Expected a literal from 1 to {variables:,}, and its weight.", line)
        weight = _Weight(_number(words[1], line), line)
        if given.setdefault(int(words[0]), weight).value != weight.value:
            raise LineError(f"The literal {words[0]} already has another weight.", line)
    return given


def _number(word: str, line: int) -> Decimal:
    """A decimal or a fraction."""
    above, slash, below = word.partition("/")
    try:
        if is_number(above) and (not slash or is_number(below)):
            value = Decimal(above) / Decimal(below) if slash else Decimal(above)
            if value.is_finite():
                return value
    except DecimalException:
        pass
    raise LineError(f"Expected a weight, but found {quoted(word)}.", line)
