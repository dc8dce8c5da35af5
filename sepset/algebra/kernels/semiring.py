"""The one operation in which sum-product and max-product differ."""

from sepset.native import inlined
from sepset.native.primitives import Lanes, larger, plus


@inlined
def merge(x: float, y: float, maximise: bool) -> float:
    return (x if x > y else y) if maximise else x + y


@inlined
def merge_lanes(x: Lanes, y: Lanes, maximise: bool) -> Lanes:
    return larger(x, y) if maximise else plus(x, y)
