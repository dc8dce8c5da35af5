"""The counting search's compiled half. Importing it names every entry to the compiler."""

from sepset.methods.counting.kernels import (
    cache,
    circuit,
    count,
    cubes,
    feasible,
    probe,
    repair,
    shorten,
)

__all__ = ["cache", "circuit", "count", "cubes", "feasible", "probe", "repair", "shorten"]
