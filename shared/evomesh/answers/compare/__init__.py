"""Decides whether two answers are the same."""
