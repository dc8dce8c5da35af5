"""Fitting's compiled half."""
