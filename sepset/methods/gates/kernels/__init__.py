"""The rewritings' compiled half."""
