"""Grades answers, with the built-in graders or the user's own."""
