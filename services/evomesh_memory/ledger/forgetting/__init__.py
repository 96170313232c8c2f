"""Erases tasks, and what later ones repeated of them."""
