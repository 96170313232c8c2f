"""Runs a file of tasks through the pool."""
