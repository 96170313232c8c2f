"""Snapshots, rollbacks and `forget`."""
