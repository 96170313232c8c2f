"""Exports, rollbacks and erasure."""
