"""Reads the answer in a reply, and tells whether two answers are the same."""
