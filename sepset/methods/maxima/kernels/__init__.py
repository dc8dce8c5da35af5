"""The compiled half of the search for maxima."""
