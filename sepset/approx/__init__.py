"""Approximations, and the search for an MPE. Each writes tapes for the one algebra."""
