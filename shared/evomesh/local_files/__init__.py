"""Atomic writes, the cache folder and downloads."""
