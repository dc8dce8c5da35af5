"""The algebra's compiled half. Importing it names every entry to the compiler."""

from sepset.algebra.kernels import blocks, forecast, place, run

__all__ = ["blocks", "forecast", "place", "run"]
