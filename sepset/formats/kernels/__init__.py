"""The readers' compiled half."""
