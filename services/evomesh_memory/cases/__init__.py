"""Graded cases as their owner sees them: loading, listing and relabelling."""
