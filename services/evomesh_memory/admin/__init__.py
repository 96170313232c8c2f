"""Freezes, snapshots, rollbacks, `forget`, exports and imports."""
