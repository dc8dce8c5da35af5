"""The planner's compiled half."""
