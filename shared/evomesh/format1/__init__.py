"""Reads what release 0.1 learned: the tables of its exports, its snapshots and its home."""
