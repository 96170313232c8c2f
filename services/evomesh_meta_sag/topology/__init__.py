"""The graph, and requests to change it."""
