"""Placing tasks in niches."""
