"""Connects memory's functions to the bus."""
