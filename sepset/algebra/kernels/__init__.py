"""The algebra's compiled half."""
