"""The counting search's compiled half."""
