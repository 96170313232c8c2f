"""Grades: storing them, deriving which one holds for a case, and passing them on."""
