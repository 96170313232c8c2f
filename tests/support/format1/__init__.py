"""Homes, snapshots and an export that release 0.1 wrote."""
