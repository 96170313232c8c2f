"""Embedding tasks, and placing them in niches."""
