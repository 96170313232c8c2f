"""Reads a file of tasks, in whatever form it was saved. `reading.py` is the way in."""
