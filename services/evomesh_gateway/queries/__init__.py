"""Read-only views of the pool."""
