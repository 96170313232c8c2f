"""Lessons, who holds them, and how they have done."""
