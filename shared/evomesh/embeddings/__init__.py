"""Vectors, and the files of the default embedder."""
