"""Uploaded files: their columns, their rows, and a run of them."""
