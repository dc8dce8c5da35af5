"""A seeded random stream that is the same compiled and interpreted."""

from sepset.native import Ints, kernel
from sepset.native.primitives import wrapped_product


@kernel
def random_bits(stream: Ints) -> int:
    """63 random bits: a counter in `stream[0]`, scrambled by shifts and odd multipliers."""
    stream[0] += 1
    bits = wrapped_product(stream[0], 0x1E3779B97F4A7C15)
    bits = wrapped_product(bits ^ (bits >> 30), 0x3F58476D1CE4E5B9)
    bits = wrapped_product(bits ^ (bits >> 27), 0x14D049BB133111EB)
    return bits ^ (bits >> 31)


@kernel
def uniform(stream: Ints) -> float:
    """A draw from (0, 1]."""
    return ((random_bits(stream) >> 10) + 1) * 2.0**-53
