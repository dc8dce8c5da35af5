"""Single machine operations that Python has no syntax for, as the interpreter runs them.

`lowering.py` gives each one's instruction. `Lanes` is one SIMD value of `LANES` floats.
"""

import math
from typing import TypeAlias

from sepset.native.datatypes import Bound, Floats, Ints

LANES = 8
Lanes: TypeAlias = list[float]


def load(values: Floats, start: int, count: int) -> Lanes:
    """Up to `count` values, in lanes that are otherwise zero."""
    return [values[start + lane] if lane < count else 0.0 for lane in range(LANES)]


def store(values: Floats, start: int, count: int, lanes: Lanes) -> None:
    for lane in range(min(count, LANES)):
        values[start + lane] = lanes[lane]


def spread(value: float) -> Lanes:
    return [value] * LANES


def times(a: Lanes, b: Lanes) -> Lanes:
    return [x * y for x, y in zip(a, b)]


def plus(a: Lanes, b: Lanes) -> Lanes:
    return [x + y for x, y in zip(a, b)]


def minus(a: Lanes, b: Lanes) -> Lanes:
    return [x - y for x, y in zip(a, b)]


def first_lanes(lanes: Lanes, count: int, otherwise: float) -> Lanes:
    return [value if lane < count else otherwise for lane, value in enumerate(lanes)]


def exp2_each(powers: Lanes) -> Lanes:
    """For powers up to 1023. One too low for a full float gives zero."""
    return [math.exp2(power) if power >= -1021 else 0.0 for power in powers]


def log2_each(values: Lanes) -> Lanes:
    return list(map(log2, values))


def exponent_each(values: Lanes) -> Lanes:
    """The whole part of each log2, for full floats and for zero."""
    return [math.frexp(value)[1] - 1.0 if value else -math.inf for value in values]


def mantissa_each(values: Lanes) -> Lanes:
    """What the exponent leaves: from 1 to 2."""
    return [2 * math.frexp(value)[0] or 1.0 for value in values]


def larger(a: Lanes, b: Lanes) -> Lanes:
    return list(map(max, a, b))


def unless_zero(a: Lanes, otherwise: Lanes) -> Lanes:
    return [x or y for x, y in zip(a, otherwise)]


def unless_infinite(a: Lanes, otherwise: Lanes) -> Lanes:
    return [x if x < math.inf else y for x, y in zip(a, otherwise)]


def sum_of(lanes: Lanes) -> float:
    return sum(lanes)


def largest_of(lanes: Lanes) -> float:
    return max(lanes)


def count_bits(word: int) -> int:
    """The set bits of a word that is not negative."""
    return word.bit_count()


def wrapped_product(a: int, b: int) -> int:
    """The product modulo 2**63."""
    return a * b & (1 << 63) - 1


def log2(value: float) -> float:
    """As C has it: minus infinity at zero."""
    return math.log2(value) if value else -math.inf


def exp2(power: float) -> float:
    """As C has it: infinity on overflow."""
    return math.exp2(power) if power < 1024 else math.inf


def atomic_read(words: Ints, at: int) -> int:
    """A thread that reads what another wrote atomically also sees all that it wrote before.

    The interpreter runs a kernel on one thread only.
    """
    return words[at]


def atomic_write(words: Ints, at: int, value: int) -> None:
    words[at] = value


def atomic_add(words: Ints, at: int, change: int) -> int:
    """Returns the value from before."""
    words[at] += change
    return words[at] - change


def invoke(call: Bound) -> int:
    """Run an entry of any package, which is then not compiled again into this one."""
    return call()
