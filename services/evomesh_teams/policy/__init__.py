"""Decides what is worth its tokens: which models to ask, when to stop, and what to show them."""
