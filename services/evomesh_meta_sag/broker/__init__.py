"""Makes a single broker or a cluster enforce the graph."""
