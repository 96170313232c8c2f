"""Memory's own answer to a task with choices, and when it keeps that to itself."""
