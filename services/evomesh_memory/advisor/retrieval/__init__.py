"""Finds the cases and lessons that each member of a team is shown."""
