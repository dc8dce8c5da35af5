"""The planner's compiled half. Importing it names every entry to the compiler."""

from sepset.planner.kernels import anneal, buckets, minfill, restrict, scopes, support

__all__ = ["anneal", "buckets", "minfill", "restrict", "scopes", "support"]
