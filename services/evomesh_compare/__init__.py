"""`evomesh compare`: the same tasks through several arms, and what the differences show."""
