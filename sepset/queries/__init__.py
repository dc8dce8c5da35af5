"""The `Engine`, each query's translation to a plan, and the types of the results."""
