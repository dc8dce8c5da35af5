"""From a model and a task to a frozen `Plan`: simplify, search, condition, place, lower."""
