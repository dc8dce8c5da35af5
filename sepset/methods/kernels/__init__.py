"""The approximations' compiled half."""
