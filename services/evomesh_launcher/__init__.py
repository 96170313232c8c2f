"""Sets up a home and runs the pool as local processes."""
