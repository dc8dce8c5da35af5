"""The operations that change a table entry by entry: powers, and the update of a message."""

import math

from sepset.algebra.kernels.records import BOUNDED, LOGS, Tables
from sepset.algebra.kernels.scaling import centre, log_at, log_sum, settle_logs, size_of
from sepset.native import kernel
from sepset.native.primitives import exp2, log2

_LINEAR_BITS = 900.0
# Around a loop a message's logs can double on every turn. Stopping them here keeps zeros true.
_LEAST_LOG = -(2.0**24)


@kernel
def ratio_of(argument: int) -> float:
    return (argument >> 32) / (argument & 0xFFFFFFFF)


@kernel
def power(tables: Tables, out: int, a: int, by: float) -> None:
    """Zeros stay zero, whatever the sign of the power."""
    centre(tables, a)
    arena, first, source = tables.arena, tables.start[out], tables.start[a]
    whole = math.floor(by * tables.exponent[a])
    rest, count = by * tables.exponent[a] - whole, size_of(tables, a)
    tables.live[out], tables.exponent[out] = tables.live[a], whole
    one, other = by * log2(tables.low[a]), by * log2(max(tables.low[a], tables.high[a]))
    if tables.form[a] == LOGS or max(abs(one), abs(other)) > _LINEAR_BITS:
        for at in range(count):
            log = log_at(tables, a, source + at)
            arena[first + at] = by * log + rest if log > -math.inf else log
        tables.form[out] = LOGS
        settle_logs(tables, out)
        return
    scale = exp2(rest)
    for at in range(count):
        value = arena[source + at]
        if by == 2.0:
            value *= value
        elif by == 0.5:
            value **= 0.5
        elif value:
            value = 1 / value if by == -1.0 else exp2(by * log2(value))
        arena[first + at] = value * scale
    tables.form[out] = BOUNDED
    tables.low[out], tables.high[out] = exp2(min(one, other) - 1), exp2(max(one, other) + 2)


@kernel
def _update_logs(tables: Tables, out: int, a: int, damping: float, is_new: bool) -> float:
    arena, first, source = tables.arena, tables.start[out], tables.start[a]
    count, total, change = size_of(tables, a), -math.inf, 0.0
    for at in range(count):
        total = log_sum(total, log_at(tables, a, source + at))
    for at in range(count):
        old = -math.inf if is_new else log_at(tables, out, first + at) + tables.exponent[out]
        new = log_at(tables, a, source + at)
        if new > -math.inf:
            new = max(new - total, _LEAST_LOG)
        change = max(change, abs(exp2(new) - exp2(old)))
        if new > -math.inf:
            new = log_sum(new + log2(1.0 - damping), old + log2(damping))
        arena[first + at] = new
    tables.live[out], tables.form[out], tables.exponent[out] = tables.live[a], LOGS, 0.0
    settle_logs(tables, out)
    return change


@kernel
def update(tables: Tables, out: int, a: int, residual: int, damping: float) -> None:
    """A zero is never damped, since it is certain. Nor is a message that has gained an axis."""
    arena, first, source = tables.arena, tables.start[out], tables.start[a]
    count, is_new = size_of(tables, a), tables.live[out] != tables.live[a]
    damping = 0.0 if is_new else damping
    total, least, change = 0.0, math.inf, 0.0
    for at in range(source, source + count):
        total += arena[at]
        least = arena[at] if 0.0 < arena[at] < least else least
    if tables.form[a] == LOGS or tables.form[out] == LOGS or least < total * 2.0**-_LINEAR_BITS:
        change = _update_logs(tables, out, a, damping, is_new)
    else:
        scale = 1 / total if total else 0.0
        old_scale = exp2(tables.exponent[out]) if tables.exponent[out] else 1.0
        for at in range(count):
            new, old = arena[source + at] * scale, 0.0 if is_new else arena[first + at] * old_scale
            change = max(change, abs(new - old))
            arena[first + at] = new + damping * (old - new) if new else 0.0
        tables.live[out], tables.form[out], tables.exponent[out] = tables.live[a], BOUNDED, 0.0
        tables.low[out], tables.high[out] = min(least, total) * scale * (1 - damping), 2.0
    if change > arena[tables.start[residual]]:
        arena[tables.start[residual]] = tables.low[residual] = tables.high[residual] = change


@kernel
def is_within(tables: Tables, a: int, b: int) -> bool:
    """Whether the number in a is no more than that in b."""
    limit = log_at(tables, b, tables.start[b]) + tables.exponent[b]
    return log_at(tables, a, tables.start[a]) + tables.exponent[a] <= limit
